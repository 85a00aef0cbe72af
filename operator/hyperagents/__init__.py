"""HyperAgents: a Kubernetes operator for self-improving agents."""
