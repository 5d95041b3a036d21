"""Running a sweep: its jobs, the workers that do them, and the folder that keeps their results."""
