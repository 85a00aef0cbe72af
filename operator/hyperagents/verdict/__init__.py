"""Whether a gain is real, free of I/O: intervals, and statistics over repeated runs."""
