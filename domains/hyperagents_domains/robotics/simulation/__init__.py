"""Runs in the sandbox, where the domain puts these files. Only `settings` is imported by the worker too."""
