"""The ways of searching, free of I/O. Each is a policy; `policy.py` has the protocol."""
