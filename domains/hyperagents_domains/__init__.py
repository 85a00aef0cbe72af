"""The domains that ship with HyperAgents. The core finds them as it finds any other: by entry point."""
