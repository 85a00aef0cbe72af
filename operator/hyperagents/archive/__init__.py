"""The bucket's layout, and the git history kept in it."""
