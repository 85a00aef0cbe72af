"""Search policies, which choose what to make and score next. They do no I/O. `policy.py` has their interface."""
