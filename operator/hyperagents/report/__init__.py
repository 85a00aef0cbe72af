"""Reading a run back, for people and for other programs."""
