apiVersion: v2
name: hyperagents
description: A Kubernetes operator for self-improving agents
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
