"""A user's AWS profile as a login to a bucket. obstore itself reads only variables, and never ~/.aws."""

import functools
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from hyperagents.archive.store_environment import ENDPOINTS, ENVIRONMENT_LOCK, YES, BadSetting

if TYPE_CHECKING:
    from obstore.store import S3Credential

PROFILE_VARIABLES = ("AWS_PROFILE", "AWS_DEFAULT_PROFILE")
PROFILE_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
# obstore asks again five minutes before keys expire, and boto3 renews keys that have less than ten minutes left.
KEYS_LAST = timedelta(minutes=6)


class AwsLogin:
    """The credentials that boto3 gets from the profile: keys, SSO, a role or a credential process."""

    def __init__(self) -> None:
        with _failures():
            import boto3  # the operator's image has neither boto3 nor a profile

            session = boto3.Session()
            if not (credentials := session.get_credentials()):
                raise ValueError(f"the profile {session.profile_name} has no credentials")
            self._credentials, self._region = credentials, session.region_name
            self._endpoint = session.client("s3").meta.endpoint_url

    def defaults(self, settings: Mapping[str, str]) -> dict[str, str]:
        """The profile's region and endpoint, where neither the store's settings nor the user's variables name one."""
        named, found = {*settings, *os.environ}, {}
        if self._region and named.isdisjoint(("AWS_REGION", "AWS_DEFAULT_REGION")):
            found["AWS_REGION"] = self._region
        # boto3's default endpoint is for the profile's region, which may not be the bucket's.
        if named.isdisjoint(ENDPOINTS) and not self._endpoint.endswith((".amazonaws.com", ".amazonaws.com.cn")):
            found["AWS_ENDPOINT_URL"] = self._endpoint
        return found

    def __call__(self) -> "S3Credential":
        # Takes the lock, or boto3 could see another store's settings and send the user's SSO token to its endpoint.
        with ENVIRONMENT_LOCK, _failures():
            keys = self._credentials.get_frozen_credentials()
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            "expires_at": datetime.now(UTC) + KEYS_LAST,
        }


def aws_login(location: str, settings: Mapping[str, str]) -> AwsLogin | None:
    """The login from the user's AWS profile. None if variables hold the keys, or if there is no profile.

    obstore then uses the variables, or the identity of the Pod or machine.
    """
    with ENVIRONMENT_LOCK:
        variables = {**os.environ, **settings}
        has_keys = variables.get("AWS_ACCESS_KEY_ID") or variables.get("AWS_SKIP_SIGNATURE", "").lower() in YES
        if has_keys or not location.startswith(("s3://", "s3a://")):
            return None
        files = [os.path.expanduser(os.environ.get(name, usual)) for name, usual in PROFILE_FILES.items()]
        versions = tuple((file, Path(file).stat().st_mtime_ns) for file in files if os.path.isfile(file))
        if not versions and not any(map(os.environ.get, PROFILE_VARIABLES)):
            return None
        return _login(versions, frozenset(each for each in os.environ.items() if each[0].startswith("AWS_")))


@functools.lru_cache(maxsize=1)
def _login(*_what_it_depends_on: object) -> AwsLogin:
    """A command opens a bucket many times, and must not log in or ask for an MFA code each time."""
    return AwsLogin()


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # boto3's ways to log in raise errors with no common base
        _login.cache_clear()  # the cached login would keep an expired SSO token after the user logs in again
        fix = "log in again, as with `aws sso login`, name another profile in AWS_PROFILE, or set AWS_ACCESS_KEY_ID"
        raise BadSetting(f"your AWS login does not work ({error}); {fix} and AWS_SECRET_ACCESS_KEY") from None
