"""The one place that decides whose fault a failure is, free of I/O. Others gather the evidence, and act on it."""
