"""Drafts, checks and loads what users supply."""
