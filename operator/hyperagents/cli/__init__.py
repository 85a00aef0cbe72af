"""The hyperagents command."""
