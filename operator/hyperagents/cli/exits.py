"""The command's exit codes."""

SUCCEEDED = 0
FAILED = 1
BAD_INPUT = 2
STALLED = 3
INTERRUPTED = 130
