"""Any table of inputs and a label."""
