"""Holds a trial's conversation: its tools, its simulated user and its record. All of them stay outside the sandbox."""
