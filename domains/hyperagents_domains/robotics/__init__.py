"""Reward design for a simulated quadruped."""
