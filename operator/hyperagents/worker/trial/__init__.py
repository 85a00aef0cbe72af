"""The Job that runs one agent on some tasks, a trial for each."""
