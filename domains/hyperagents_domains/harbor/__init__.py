"""Tasks in the format of Harbor, which Terminal-Bench uses."""
