"""A run's folder: writing its tables as the run goes, reading them back, and exporting them."""
