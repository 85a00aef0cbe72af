"""Starts an agent, and carries its requests to the gateway."""
