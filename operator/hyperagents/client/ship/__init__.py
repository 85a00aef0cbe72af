"""Puts an agent on a new branch of the user's repository, with its verdict as the message."""
