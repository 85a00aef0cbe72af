"""Sends a request to a model, and works out what it cost."""
