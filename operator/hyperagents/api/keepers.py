"""Tools that recreate a deleted object. Each is recognised by a label or annotation that it sets."""

from collections.abc import Mapping

KEEPERS = {
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "meta.helm.sh/release-name": "Helm",
    "app.kubernetes.io/instance": "Argo CD or Helm",  # Argo CD's only mark before its version 3
}


def keeper_of(marks: Mapping[str, str]) -> str | None:
    """`marks` are an object's labels and annotations."""
    return next((tool for mark, tool in KEEPERS.items() if mark in marks), None)
