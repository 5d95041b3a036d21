"""Publishing an analysis: its tables, and the files that it leaves in the folder."""
