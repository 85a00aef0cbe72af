"""examples/anthropic-sdk on the cluster, with its two models, its service and its mount."""

import dataclasses
import json

import pytest

from agents.cases import EXAMPLES, PROVIDER_KEY, SERVICE_TOKEN, SPLITS, TOOLS
from support.kube import SANDBOX_IMAGE, condition
from support.manifests import ROOT, config_map, secret

pytestmark = pytest.mark.timeout(1200)


def serve(cluster, name, files, *arguments):
    """A Pod and a Service on port 8000. `files` are texts by their paths."""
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
    volume = {"name": "files", "configMap": {"name": name, "items": [{"key": k, "path": p} for p, k in keys.items()]}}
    head = {"apiVersion": "v1", "metadata": {"name": name, "labels": {"app": name}}}
    pod = {"kind": "Pod", "spec": {"containers": [container], "volumes": [volume], "terminationGracePeriodSeconds": 0}}
    service = {"kind": "Service", "spec": {"selector": {"app": name}, "ports": [{"port": 8000}]}}
    cluster.apply([config_map(name, {keys[path]: text for path, text in files.items()}), head | pod, head | service])


def texts(folder, *patterns):
    return {str(file.relative_to(folder)): file.read_text() for pattern in patterns for file in folder.glob(pattern)}


def test_the_anthropic_sdk_example_evolves_a_child(cluster, helm, workplace):
    assert (TOOLS / "wheels/.ready").exists(), "run `make .tools/agents/wheels/.ready` first"
    example, folder = EXAMPLES["anthropic-sdk"], workplace.folder
    documents = example.copy_to(folder)
    spec = documents[0]["spec"]
    settings = dataclasses.asdict(example.script(folder, spec))
    del settings["spoken"]
    files = texts(ROOT / "tests", "support/provider.py", "support/wire.py", "agents/script.py")
    serve(cluster, "claude", files | {"script": json.dumps(settings)}, "-m", "agents.script", "script", PROVIDER_KEY)
    serve(cluster, "search", texts(folder, "*.py", "articles/*"), "search_service.py", "0.0.0.0", "8000")
    for model in spec["models"].values():
        model["apiBase"] = "http://claude:8000"
    spec["agent"]["services"][0]["url"] = "http://search:8000"
    spec["agent"]["wheels"] = {"path": str(TOOLS / "wheels")}
    cluster.apply([secret("llm-keys", anthropic=PROVIDER_KEY)])
    cluster.kubectl("wait", "pod/claude", "pod/search", "--for=condition=Ready", "--timeout=120s")
    workplace.write(documents)
    workplace.command("submit", "run.yaml", "-n", cluster.name)

    assert "services.allowHosts" in condition(cluster.wait(example.name, "Stalled"), "Stalled")["message"]
    assert "GET" not in cluster.kubectl("logs", "search").stdout
    helm("--set", "services.allowHosts={search}")
    status = cluster.wait(example.name, "Succeeded")
    assert cluster.objects(example.name).scores == [0, 1]
    assert (status["verdict"]["seedScore"], status["verdict"]["bestScore"]) == (0, 1)

    answers, trials = cluster.provider_answers("claude"), 2 * len(SPLITS)
    assert status["spend"]["tokens"] == sum(answer["usage"]["total_tokens"] for answer in answers)
    models = [call["model"] for call in cluster.provider_calls("claude")]
    assert models.count("claude-haiku-4-5") == models.count("claude-sonnet-5-5") == trials
    assert cluster.kubectl("logs", "search").stdout.count('"GET /query?q=warranty HTTP/1.1" 200') == trials
    variables = json.dumps([answer["last"] for answer in answers])
    assert "ANTHROPIC_API_KEY" in variables
    assert PROVIDER_KEY not in variables
    assert SERVICE_TOKEN not in variables
