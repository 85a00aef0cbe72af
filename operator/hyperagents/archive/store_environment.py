"""The variables from which a bucket's client is built."""

import os
import re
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
YES = ("true", "1", "yes", "y", "on")  # as obstore spells it
ENVIRONMENT_LOCK = threading.Lock()


class BadSetting(Exception):
    """The message names the setting and never its value, which may be a secret."""


@contextmanager
def store_environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Temporarily puts a store's settings in the environment, overriding the user's own variables.

    obstore fills every gap in its configuration from the environment, and has no switch to stop that.
    """
    with ENVIRONMENT_LOCK:
        hidden = {name: os.environ[name] for name in _overruled_by(settings)}
        kept = {name: value for name, value in os.environ.items() if name not in hidden}
        padded = {name: v for name, v in kept.items() if name.startswith(PROVIDER_PREFIXES) and v != v.strip()}
        # A Secret that was made from a file ends in a line break, at which obstore panics.
        wanted = {name: value.strip() for name, value in {**padded, **settings}.items()}
        _check(kept | wanted)
        try:
            for name in hidden:
                del os.environ[name]
            os.environ.update(wanted)
            yield
        finally:
            for name in wanted:
                os.environ.pop(name, None)
            os.environ.update(hidden | padded)


def _check(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        if "=" in name or "\0" in name + value:
            raise BadSetting(f"{name!r} cannot be an environment variable; remove it from the store's settings")
        if name in ENDPOINTS and value and not re.fullmatch(r"(?i)https?://[!-~]+", value):
            raise BadSetting(f"{name} is not an address; write it as https://host or http://host:port")


def _overruled_by(settings: Mapping[str, str]) -> list[str]:
    if any(name.endswith(CREDENTIAL_SUFFIXES) for name in settings):
        return [name for name in os.environ if name in settings or name.startswith(PROVIDER_PREFIXES)]
    # Under workload identity the store's settings have no credentials, so the user's own are kept.
    overruled = set(settings)
    if overruled.intersection(ENDPOINTS):
        overruled.update(ENDPOINTS)
    return [name for name in os.environ if name in overruled]


def allows_http() -> bool:
    if any(os.environ.get(name, "").lower().startswith("http://") for name in ENDPOINTS):
        return True
    return any(os.environ.get(f"{prefix}ALLOW_HTTP", "").lower() in YES for prefix in PROVIDER_PREFIXES)
