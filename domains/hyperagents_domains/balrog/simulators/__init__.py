"""Adapters to the real games. Only interface.py may be imported in the worker's own process."""
