"""The gateway: a run's only route to its models and its archive. It also keeps the run's ledger."""
