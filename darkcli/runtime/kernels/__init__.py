"""Array routines. They know nothing of cfgs or layers, and keep their input's float type."""
