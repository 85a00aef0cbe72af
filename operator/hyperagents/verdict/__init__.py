"""Decides whether a gain is real, with intervals and statistics over repeated runs. It does no I/O."""
