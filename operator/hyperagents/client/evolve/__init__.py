"""`hyperagents.evolve`: from Python objects to an ordinary run."""
