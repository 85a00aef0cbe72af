"""Decides which files may leave a user's folder. `selection.select` decides, and the rest detect private content."""
