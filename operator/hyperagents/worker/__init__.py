"""Carries out one order. It is the trusted main process of each Job."""
