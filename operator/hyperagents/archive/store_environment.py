"""The variables from which a bucket's client is built."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

PROVIDER_PREFIXES = ("AWS_", "GOOGLE_", "AZURE_")
ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT")
CREDENTIAL_SUFFIXES = (
    "_ACCESS_KEY",
    "_ACCOUNT_KEY",
    "_MASTER_KEY",
    "_CLIENT_SECRET",
    "_SAS_KEY",
    "_SAS_TOKEN",
    "_STORAGE_TOKEN",
    "_BEARER_TOKEN",
)
_ENVIRONMENT_LOCK = threading.Lock()


@contextmanager
def store_environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Puts a store's settings in the environment for a moment, as its Pods have them, over the user's own.

    obstore fills every gap in its configuration from the environment, and has no switch to stop that.
    """
    with _ENVIRONMENT_LOCK:
        hidden = {name: os.environ.pop(name) for name in _overruled_by(settings)}
        os.environ.update(settings)
        try:
            yield
        finally:
            for name in settings:
                del os.environ[name]
            os.environ.update(hidden)


def _overruled_by(settings: Mapping[str, str]) -> list[str]:
    if any(name.endswith(CREDENTIAL_SUFFIXES) for name in settings):
        return [name for name in os.environ if name in settings or name.startswith(PROVIDER_PREFIXES)]
    # Under workload identity the store has no credentials to lend, so the user's own must serve.
    overruled = set(settings)
    if overruled.intersection(ENDPOINTS):
        overruled.update(ENDPOINTS)
    return [name for name in os.environ if name in overruled]


def allows_http() -> bool:
    if any(os.environ.get(name, "").startswith("http://") for name in ENDPOINTS):
        return True
    return any(os.environ.get(f"{prefix}ALLOW_HTTP", "").lower() in ("true", "1") for prefix in PROVIDER_PREFIXES)
