"""The user's cluster, through kubectl, so that every way of logging in works."""

import base64
import contextlib
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from hyperagents.api.base import BadInput, Json
from hyperagents.archive.store import Bucket
from hyperagents.archive.store_environment import PROVIDER_PREFIXES
from hyperagents.runtime.settings import STORAGE_CONFIG_MAP, STORAGE_HOME_ENTRY, STORAGE_SECRET_ENTRY


class KubectlFailed(BadInput):
    pass


@dataclass(frozen=True)
class Submitted:
    """A run that the cluster has accepted."""

    name: str
    namespace: str | None
    kubectl_output: str


@dataclass(frozen=True)
class Kubectl:
    namespace: str | None

    def call(self, *arguments: str, stdin: str | None = None) -> str:
        command = ["kubectl", *arguments, *(["-n", self.namespace] if self.namespace else [])]
        try:
            return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout
        except FileNotFoundError:
            raise KubectlFailed("kubectl is not installed; install it") from None
        except subprocess.CalledProcessError as error:
            lines = [line for line in error.stderr.splitlines() if not re.match(r"[EW]\d{4} ", line)]
            raise KubectlFailed("\n".join(lines).strip() or "kubectl failed") from None

    def get(self, *what: str) -> Json:
        return dict(json.loads(self.call("get", *what, "-o", "json")))

    def send(self, verb: str, documents: Sequence[Json], *flags: str) -> str:
        listed = {"apiVersion": "v1", "kind": "List", "items": documents}
        return self.call(verb, "-f", "-", *flags, stdin=json.dumps(listed))

    def storage_settings(self) -> dict[str, str]:
        try:
            return dict(self.get("configmap", STORAGE_CONFIG_MAP)["data"])
        except KubectlFailed as error:
            fix = "use a namespace in the chart's `namespaces`, with -n, and have the role hyperagents-edit there"
            raise KubectlFailed(f"the operator's storage settings cannot be read ({error}); {fix}") from None

    def _settings_and_key(self) -> dict[str, str]:
        """The store's settings and its Secret. For the bundled store, the Secret also names the namespace's folder."""
        settings = self.storage_settings()
        if secret := settings.get(STORAGE_SECRET_ENTRY):
            entries = self.get("secret", secret)["data"]
            settings |= {key: base64.b64decode(text).decode() for key, text in entries.items()}
        return settings

    def home(self) -> str:
        """Where this namespace's archives are."""
        return self._settings_and_key()[STORAGE_HOME_ENTRY]

    @contextlib.contextmanager
    def store(self) -> Iterator[Callable[[str], Bucket]]:
        """Yields a function that opens a location with this namespace's credentials."""
        with self.store_variables() as variables:
            yield lambda location: Bucket(location, variables)

    @contextlib.contextmanager
    def store_variables(self) -> Iterator[dict[str, str]]:
        settings = {
            name: value for name, value in self._settings_and_key().items() if name.startswith(PROVIDER_PREFIXES)
        }
        with _reachable(settings.get("AWS_ENDPOINT_URL")) as endpoint:
            yield settings | ({"AWS_ENDPOINT_URL": endpoint} if endpoint else {})


@contextlib.contextmanager
def _reachable(endpoint: str | None) -> Iterator[str | None]:
    """A store inside the cluster is reached through a port-forward."""
    url = urlsplit(endpoint or "")
    if not (service := re.fullmatch(r"(\w[-\w]*)\.(\w[-\w]*)\.svc(\..*)?", url.hostname or "")):
        yield endpoint
        return
    with port_forward(service[2], f"service/{service[1]}", url.port or 80) as port:
        yield f"{url.scheme}://127.0.0.1:{port}"


@contextlib.contextmanager
def port_forward(namespace: str, target: str, port: int) -> Iterator[int]:
    command = ["kubectl", "port-forward", "-n", namespace, target, f":{port}"]
    # kubectl prints a line for each connection, and would block on a pipe that nobody reads.
    with tempfile.TemporaryFile("a+") as log, subprocess.Popen(command, stdout=log, stderr=log) as forward:
        try:
            while True:
                ended = forward.poll() is not None
                log.seek(0)
                if local := re.search(r"127\.0\.0\.1:(\d+) ", said := log.read()):
                    break
                if ended:
                    raise KubectlFailed(f"{target} in {namespace} cannot be reached: {said.strip()}")
                time.sleep(0.05)
            yield int(local[1])
        finally:
            forward.terminate()
