"""Every decision, as pure functions from observed state to actions, and the driver that carries them out."""
