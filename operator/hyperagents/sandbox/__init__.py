"""The protocol between a worker and the place where agent code runs."""
