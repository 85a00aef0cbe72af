"""Grading by a model, for any domain."""
