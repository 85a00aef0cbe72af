"""Credentials, from the Secrets that the spec names."""

from collections.abc import Callable, Mapping

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import Model

ReadSecret = Callable[[str], Mapping[str, bytes]]
"""All the entries of a Secret, or none if it is missing."""


def from_secrets(role: str, model: Model, entries: Callable[[str, str | None], Mapping[str, bytes]]) -> dict[str, str]:
    """A model's credentials. `entries(name, key)` reads one entry of a Secret, or all of them if `key` is None."""
    found: dict[str, bytes] = {}
    if secret := model.credentials_from:
        found = {name.lower(): value for name, value in entries(secret.name, None).items()}
        if not found:
            raise Blocked(Reason.KEY_MISSING, f"spec.models.{role}.credentialsFrom: create Secret {secret.name!r}")
    if key := model.api_key_from:
        found["api_key"] = entries(key.name, key.key).get(key.key, b"")
        if not found["api_key"].strip():
            fix = f"create Secret {key.name!r} with the entry {key.key!r}"
            raise Blocked(Reason.KEY_MISSING, f"spec.models.{role}.apiKeyFrom: {fix}")
    return {name: value.decode(errors="replace").strip() for name, value in found.items()}
