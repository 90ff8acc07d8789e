"""Running a program of ops with NumPy."""
