"""Traffic sources."""
