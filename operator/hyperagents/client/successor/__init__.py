"""Makes the run that continues an earlier one, for `continue` and for `evolve(run, ...)`."""
