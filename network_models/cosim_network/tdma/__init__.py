"""Field devices that share their access point's time slots."""
