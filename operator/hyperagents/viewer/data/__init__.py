"""Reads from a run what the page shows. It knows nothing of HTML."""
