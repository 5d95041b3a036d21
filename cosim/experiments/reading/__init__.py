"""Reading a sweep: its file, its grids, and the check that every name in it refers to something."""
