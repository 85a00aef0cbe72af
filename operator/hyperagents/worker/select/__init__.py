"""The select Job: an agent of the archive chooses a parent."""
