"""Accept or reject a machine-learning paper, as its conference did."""
