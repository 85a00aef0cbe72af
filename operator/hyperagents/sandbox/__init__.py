"""Isolates agent code."""
