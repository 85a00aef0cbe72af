"""kubectl and helm, against the current kubeconfig."""

import functools
import json
import os
import subprocess

import pytest
import yaml

from hyperagents.api.base import GROUP, VERSION
from support.command import Objects, until
from support.manifests import ROOT, config_map

REGISTRY = os.environ.get("REGISTRY", "localhost/hyperagents")
TAG = os.environ.get("TAG") or yaml.safe_load((ROOT / "charts/hyperagents/Chart.yaml").read_text())["appVersion"]
SANDBOX_IMAGE = f"{REGISTRY}/sandbox-default:{TAG}"
TESTBED = ROOT / "hack/testbed/cluster"
needs_testbed = pytest.mark.skipif(
    "hyperagents-testbed" not in os.environ.get("KUBECONFIG", ""), reason="needs the Docker-less test node"
)


def call(*command, stdin=None, check=True):
    result = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True, check=False)
    assert not check or result.returncode == 0, result.stderr
    return result


def texts(folder, *patterns):
    return {str(file.relative_to(folder)): file.read_text() for pattern in patterns for file in folder.glob(pattern)}


@functools.cache
def _api():
    """For polling, since a kubectl each second takes a tenth of a core."""
    from kubernetes import client, config

    return client.CustomObjectsApi(config.new_client_from_config())


class Namespace:
    def __init__(self, name):
        self.name = name

    def create(self):
        call("kubectl", "create", "namespace", self.name)
        self.allow("restricted")

    def allow(self, level):
        call("kubectl", "label", "namespace", self.name, f"pod-security.kubernetes.io/enforce={level}", "--overwrite")

    def delete(self):
        call("kubectl", "delete", "namespace", self.name, "--ignore-not-found", "--timeout=300s")

    def kubectl(self, *arguments, **options):
        return call("kubectl", "-n", self.name, *arguments, **options)

    def apply(self, documents, *flags, check=True):
        return self.kubectl("apply", "-f", "-", *flags, stdin=yaml.safe_dump_all(documents), check=check)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json").stdout)

    def names(self, kinds, run):
        return self.kubectl("get", kinds, "-l", f"hyperagents.dev/run={run}", "-o", "name").stdout.split()

    def patch(self, run, **spec):
        self.kubectl("patch", "evolutionrun", run, "--type=merge", "-p", json.dumps({"spec": spec}))

    def wait(self, run, condition, seconds=500):
        """For a status that reflects the latest spec and meets the condition, which may be a phase."""
        stalls = [0]

        def reached():
            found = _api().get_namespaced_custom_object(GROUP, VERSION, self.name, "evolutionruns", run)
            self.last = found["status"]
            stalls.append(stalls[-1] + 1 if self.last["phase"] == "Stalled" else 0)
            assert stalls[-1] < 600, f"{run} stays Stalled"
            met = self.last["phase"] == condition if isinstance(condition, str) else condition(self.last)
            return met and self.last["observedGeneration"] == found["metadata"]["generation"]

        try:
            until(reached, f"{run} to be {condition}", seconds, pause=0.25)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.last}\n{self.kubectl('get', 'pods,generations').stdout}") from None
        return self.last

    def objects(self, run):
        children = self.get("generations,evaluations", "-l", f"hyperagents.dev/run={run}")["items"]
        children.sort(key=lambda item: item["spec"].get("index", 0))
        return Objects({"items": [self.get("evolutionrun", run), *children]})

    def serve(self, name, files, *arguments):
        """A Python program in a Pod, with a Service on port 8000. `files` are texts by their paths."""
        keys = {path: path.replace("/", "-") for path in files}
        security = {"runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        container = {
            "name": name,
            "image": SANDBOX_IMAGE,
            "command": ["python3", *arguments],
            "workingDir": "/files",
            "securityContext": security | {"seccompProfile": {"type": "RuntimeDefault"}},
            "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1},
            "volumeMounts": [{"name": "files", "mountPath": "/files"}],
        }
        items = [{"key": key, "path": path} for path, key in keys.items()]
        volumes = [{"name": "files", "configMap": {"name": name, "items": items}}]
        head = {"apiVersion": "v1", "metadata": {"name": name, "labels": {"app": name}}}
        pod = {
            "kind": "Pod",
            "spec": {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 0},
        }
        service = {"kind": "Service", "spec": {"selector": {"app": name}, "ports": [{"port": 8000}]}}
        self.apply([config_map(name, {keys[path]: text for path, text in files.items()}), head | pod, head | service])
        self.kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=120s")

    def start_provider(self, name, **settings):
        """The scripted model server, in a Pod. Returns what makes a model's spec from a script's name."""
        files = texts(ROOT / "tests", "support/provider.py", "support/wire.py") | {"settings": json.dumps(settings)}
        self.serve(name, files, "-m", "support.provider", "settings")
        return lambda script, **fields: {"name": f"openai/{script}", "apiBase": f"http://{name}:8000/v1", **fields}

    def fill_claim(self, name, script):
        """Makes a volume claim, and runs a script in it."""
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
        container = {
            "name": "filler",
            "image": SANDBOX_IMAGE,
            "command": ["sh", "-c", f"cd /claim && {script}"],
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "claim", "mountPath": "/claim"}],
        }
        pod = {
            "containers": [container],
            "restartPolicy": "Never",
            "securityContext": {"runAsNonRoot": True, "fsGroup": 65533, "seccompProfile": {"type": "RuntimeDefault"}},
            "volumes": [{"name": "claim", "persistentVolumeClaim": {"claimName": name}}],
        }
        head = {"apiVersion": "v1", "metadata": {"name": name}}
        self.apply([head | {"kind": "PersistentVolumeClaim", "spec": claim}, head | {"kind": "Pod", "spec": pod}])
        self.kubectl("wait", f"pod/{name}", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=120s")

    def _ask_provider(self, name, *request):
        reply = f"u.urlopen(u.Request('http://127.0.0.1:8000', *{request!r})).read().decode()"
        script = f"import urllib.request as u; print({reply})"
        return json.loads(self.kubectl("exec", name, "--", "python3", "-c", script).stdout)

    def provider_calls(self, name):
        return self._ask_provider(name)["calls"]

    def provider_answers(self, name):
        """Every reply that it gave, to probes too."""
        seen = self._ask_provider(name)
        return seen["calls"] + seen["probes"]

    def provider_requests(self, name):
        return self._ask_provider(name)["requests"]

    def tell_provider(self, name, **settings):
        self._ask_provider(name, json.dumps(settings).encode(), {}, None, False, "PUT")


def quota(hard):
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}}


def condition(status, type):
    return next((c for c in status.get("conditions", []) if c["type"] == type and c["status"] == "True"), {})
