"""The account of each trial or edit: its key, its limits and the record of its calls."""
