"""Finds, reads and starts runs. It knows nothing of terminals or HTML."""
