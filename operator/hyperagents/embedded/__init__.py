"""The embedded engine: the same run on one machine."""
