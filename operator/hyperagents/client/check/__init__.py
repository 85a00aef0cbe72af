"""`hyperagents check`: scores the agent on disk against a git revision of it, on validation."""
