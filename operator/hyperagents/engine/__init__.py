"""What both engines share: observing a run and carrying out the reconcilers' actions."""
