"""Every decision, as pure functions from observed state to actions."""
