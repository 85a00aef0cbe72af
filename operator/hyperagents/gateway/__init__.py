"""A run's one door to its models and its archive, and the keeper of its ledger."""
