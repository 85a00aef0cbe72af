"""The operator: the engine that runs on Kubernetes."""
