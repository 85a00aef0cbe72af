"""What engines, workers and gateways leave for each other in the archive, and whose fault a failure is."""
