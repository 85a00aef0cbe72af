"""What the platform engineer relies on: metrics, ceilings, a proxy, and upgrading or removing the chart in mid-run."""

import contextlib
import json
import math
import shutil
import socket
import subprocess
import urllib.parse
import urllib.request

import pytest
import yaml

from hyperagents.client.cluster.kubectl import port_forward
from support.command import until
from support.kube import call, condition
from support.manifests import ASK_THE_MODEL, OFFLINE, ROOT, SOLVE, agent_files, documents

pytestmark = pytest.mark.timeout(1200)
MONITORING = ROOT / "charts/hyperagents/monitoring"


@contextlib.contextmanager
def prometheus(folder, ports):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    job = {"job_name": "all", "honor_labels": True, "static_configs": [{"targets": [f"127.0.0.1:{p}" for p in ports]}]}
    config = {
        "global": {"scrape_interval": "2s"},
        "scrape_configs": [job],
        "rule_files": [str(MONITORING / "rules.yaml")],
    }
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))

    def query(expression):
        with contextlib.suppress(OSError):
            reply = urllib.request.urlopen(
                f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
            )
            values = [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]
            return [value for value in values if not math.isnan(value)]

    flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with subprocess.Popen(["prometheus", *flags], cwd=folder, stderr=subprocess.DEVNULL) as server:
        try:
            yield query
        finally:
            server.kill()


@pytest.mark.skipif(not shutil.which("prometheus"), reason="prometheus is not installed")
@pytest.mark.thorough
def test_prometheus_answers_every_dashboard_query_for_a_live_run(cluster, system, tmp_path):
    task = cluster.start_provider("metered", seconds=1, faults=[{"status": 500}])("plain")
    task["price"] = {"inputPerMillion": 1, "outputPerMillion": 1}
    spec = {"generations": 1000, "budget": {"usd": 1}, "models": {"meta": OFFLINE, "task": task}}
    cluster.apply(documents("metered", agent=agent_files(ASK_THE_MODEL + SOLVE), **spec))
    cluster.wait("metered", lambda status: "best" in status)
    gateway = cluster.get("pods", "-l", "hyperagents.dev/run=metered,hyperagents.dev/role=gateway")["items"][0][
        "metadata"
    ]["name"]
    with (
        port_forward(system.name, "deployment/hyperagents-operator", 9090) as operator_port,
        port_forward(cluster.name, f"pod/{gateway}", 9090) as gateway_port,
        prometheus(tmp_path, [operator_port, gateway_port]) as query,
    ):
        for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
            expression = panel["targets"][0]["expr"].replace("$namespace", cluster.name).replace("$run", "metered")
            until(lambda expression=expression: query(expression), panel["title"], 120, pause=1)
        assert query('hyperagents_run_best_score{run="metered"}') == [1]
        assert query('hyperagents_model_errors_total{role="task", cause="outage"}') == [1]
        assert query('hyperagents_model_spend{role="meta", unit="tokens"}') == [0]
    for logs in (system.kubectl("logs", "deployment/hyperagents-operator"), cluster.kubectl("logs", gateway)):
        assert {"message", "severity"} <= set.intersection(
            *(set(json.loads(line)) for line in logs.stdout.splitlines())
        )


@pytest.mark.thorough
def test_a_run_lasts_through_an_upgrade_and_an_uninstall_and_obeys_the_new_values(cluster, system, helm):
    cluster.start_provider("proxy", seconds=0.5)
    model = {"name": "openai/plain", "apiBase": "http://proxy:8000/v1"}
    spec = {"generations": 3, "parallelism": 2, "budget": {"tokens": 10**7}, "models": {"meta": OFFLINE, "task": model}}
    cluster.apply(documents("lasting", agent=agent_files(ASK_THE_MODEL + SOLVE), **spec))
    cluster.wait("lasting", lambda status: status["children"])

    values = ("--set", "ceilings.tokens=5000000,ceilings.jobs=1,egress.proxy=http://proxy:8000")
    helm(*values)
    assert "allows a run 5,000,000 at most" in condition(cluster.wait("lasting", "Stalled"), "Stalled")["message"]
    call("helm", "uninstall", system.name, "-n", system.name, "--wait")
    until(lambda: not cluster.names("jobs,statefulsets,pods", "lasting"), "the run's work to stop", pause=1)
    assert cluster.kubectl("get", "roles,rolebindings", "-l", "app.kubernetes.io/part-of=hyperagents").stdout == ""

    # No such host exists, so only the proxy can answer for it.
    cluster.patch("lasting", budget={"tokens": 10**6}, models={"task": {"apiBase": "http://models.invalid/v1"}})
    calls, at_once = len(cluster.provider_calls("proxy")), set()
    helm(*values)

    def is_done():
        at_once.add(sum(job["status"].get("ready", 0) for job in cluster.get("jobs")["items"]))
        return cluster.wait("lasting", lambda status: True)["phase"] == "Succeeded"

    try:
        until(is_done, "the run to go on", 400, pause=0.5)
        assert (cluster.objects("lasting").scores, max(at_once)) == ([1] * 4, 1)
        assert len(cluster.provider_calls("proxy")) > calls
        assert "Phase:          Succeeded" in call("helm", "test", system.name, "-n", system.name).stdout
    finally:
        helm()
