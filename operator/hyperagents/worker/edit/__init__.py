"""The edit Job: from a parent to a child."""
