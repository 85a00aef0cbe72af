"""Real servers in Pods, with logins and with certificates from an authority of the test's own."""

import base64
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from support.command import HYPERAGENTS
from support.container_tasks import DOUBLE, domain, obedient, write_task
from support.kube import TESTBED, call, condition, needs_testbed
from support.manifests import ROOT, SOLVE, agent_files, config_map, documents, secret

pytestmark = [pytest.mark.timeout(1800), needs_testbed]
SERVERS, PORT = "localhost/hyperagents-test/servers:1", 8443
CA_BUNDLE = {"name": "authorities", "key": "bundle.pem"}
REGISTRY = f"""
htpasswd -Bbn team password >/tmp/logins
echo '{{version: 0.1, storage: {{filesystem: {{rootdirectory: /tmp/images}}}},
  auth: {{htpasswd: {{realm: test, path: /tmp/logins}}}},
  http: {{addr: ":{PORT}", tls: {{certificate: /tls/tls.crt, key: /tls/tls.key}}}}}}' >/tmp/config.yaml
exec docker-registry serve /tmp/config.yaml
"""
# The store listens on loopback alone, so only the proxy beside it can reach it.
STORE_BEHIND_A_PROXY = f"""
export AWS_ACCESS_KEY_ID=team AWS_SECRET_ACCESS_KEY=password
weed server -dir=/tmp -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none -master.volumeSizeLimitMB=64 -volume.max=0 &
weed filer -master=127.0.0.1:9333.19333 -defaultStoreDir=/tmp -ip=127.0.0.1 -ip.bind=127.0.0.1 \\
  -s3 -s3.ip.bind=127.0.0.1 -s3.port=443 -s3.port.grpc=18333 -s3.port.iceberg=0 \\
  -s3.cert.file=/tls/tls.crt -s3.key.file=/tls/tls.key &
until echo s3.bucket.list | weed shell | grep -qw runs; do echo s3.bucket.create -name runs | weed shell; sleep 1; done
printf 'Port {PORT}\\nLogLevel Connect\\n' >/tmp/proxy.conf
exec tinyproxy -d -c /tmp/proxy.conf
"""


class Site:
    """A namespace with one server in it."""

    def __init__(self, namespace, folder):
        store = yaml.safe_load((ROOT / "charts/hyperagents/values.yaml").read_text())["storage"]["bundled"]["image"]
        file = Path(__file__).with_name("servers.Dockerfile")
        call(TESTBED, "build", SERVERS, "--build-arg", f"STORE={store}", "--file", file, file.parent)
        self.namespace, self.folder, self.authority = namespace, folder, folder / "authority.crt"
        namespace.allow("baseline")
        namespace.apply([self._head("Service") | {"spec": {"selector": {"app": "site"}, "ports": [{"port": PORT}]}}])
        self.ip = namespace.get("service", "site")["spec"]["clusterIP"]  # the node knows no Service by name

    def serve(self, script, name=None):
        container = {
            "name": "site",
            "image": SERVERS,
            "command": ["sh", "-c", script],
            "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1},
            "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
        }
        pod = {
            "containers": [container],
            "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}],
            "hostAliases": [{"ip": "127.0.0.1", "hostnames": [name]}] if name else [],
            "terminationGracePeriodSeconds": 0,
        }
        files = self._certificate(f"DNS:{name}" if name else f"IP:{self.ip}")
        self.namespace.apply([secret("tls", **files), self._head("Pod") | {"spec": pod}])
        self.namespace.kubectl("wait", "pod/site", "--for=condition=Ready", "--timeout=300s")

    def trusted(self):
        return config_map(CA_BUNDLE["name"], {CA_BUNDLE["key"]: self.authority.read_text()})

    def _certificate(self, subject):
        def make(name, *flags):
            files = ["-keyout", self.folder / f"{name}.key", "-out", self.folder / f"{name}.crt"]
            call("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", *files, *flags)

        make("authority", "-addext", "keyUsage=keyCertSign")
        signed = ["-CA", self.authority, "-CAkey", self.folder / "authority.key"]
        make("tls", *signed, "-addext", f"subjectAltName={subject}", "-addext", "basicConstraints=CA:FALSE")
        return {name: (self.folder / name).read_text() for name in ("tls.crt", "tls.key")}

    @staticmethod
    def _head(kind):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "site", "labels": {"app": "site"}}}


def test_images_are_built_pushed_and_pulled_with_a_login_to_a_registry(release, workplace, plain_image, tmp_path):
    team, site = release.team("team"), Site(release.team("site"), tmp_path)
    site.serve(REGISTRY)
    host = f"{site.ip}:{PORT}"
    logins = json.dumps({"auths": {host: {"auth": base64.b64encode(b"team:password").decode()}}})
    (tmp_path / "logins.json").write_text(logins)

    task = write_task(workplace.folder / "tasks/double", None, instruction=DOUBLE)
    shutil.copytree(plain_image.layout.with_name("root"), task / "environment/root", symlinks=True)
    (task / "environment/Dockerfile").write_text("FROM scratch\nCOPY root /\nCOPY n /app/\nWORKDIR /app\n")
    workplace.write(obedient("pulled", [domain("harbor", {"path": "tasks"}, options={"registry": f"{host}/tasks"})]))
    workplace.program = [TESTBED, "exec", HYPERAGENTS]
    workplace.environment |= {"SSL_CERT_FILE": str(site.authority), "no_proxy": "*", "NO_PROXY": "*"}
    assert "authentication required" in workplace.command("domain", "build", "run.yaml", code=1)
    workplace.environment["REGISTRY_AUTH_FILE"] = str(tmp_path / "logins.json")
    assert f"{host}/tasks:" in workplace.command("domain", "build", "run.yaml")

    team.allow("baseline")
    for namespace in (release.system, team):
        namespace.apply([site.trusted()])
    values = {"egress.caBundle": CA_BUNDLE, "image.pullSecrets": ["login"], "taskContainers.enabled": True}
    release.install(namespaces=[team.name], **values)
    workplace.program = [HYPERAGENTS]
    workplace.command("submit", "run.yaml", "-n", team.name)
    stall = condition(team.wait("pulled", "Stalled"), "Stalled")
    assert stall["reason"] == "SourceUnreadable"
    assert re.search("the chart's image.pullSecrets.*authentication required", stall["message"])

    team.apply([secret("login", **{".dockerconfigjson": logins}) | {"type": "kubernetes.io/dockerconfigjson"}])
    team.patch("pulled", maxJobs=2)  # or it is read again only after some minutes
    team.wait("pulled", "Succeeded")
    assert team.objects("pulled").scores == [1]
    pulls = [event["message"] for event in team.get("events", "--field-selector=reason=Pulled")["items"]]
    assert any(f'Successfully pulled image "{host}/tasks@sha256:' in message for message in pulls)


def test_a_bucket_of_ones_own_is_reached_with_a_private_authority_and_a_proxy(release, tmp_path):
    team, site = release.team("team"), Site(release.team("site"), tmp_path)
    site.serve(STORE_BEHIND_A_PROXY, "s3.company.invalid")
    for namespace in (release.system, team):
        namespace.apply([site.trusted(), secret("s3", AWS_ACCESS_KEY_ID="team", AWS_SECRET_ACCESS_KEY="password")])
    storage = {"bucket": "runs", "endpoint": "https://s3.company.invalid", "existingSecret": "s3"}
    values = {f"storage.{name}": value for name, value in storage.items()}
    release.install(namespaces=[team.name], **values, **{"egress.proxy": f"http://{site.ip}:{PORT}"})
    team.apply(documents("outside", agent=agent_files(SOLVE)))
    waiting = team.wait("outside", lambda status: condition(status, "Waiting") or condition(status, "Stalled"))
    assert re.search("certificate is not trusted.*egress.caBundle", waiting["message"])

    release.install(**{"egress.caBundle": CA_BUNDLE})
    status = team.wait("outside", "Succeeded")
    assert (status["archive"].startswith(f"s3://runs/{team.name}/"), status["verdict"]["seedScore"]) == (True, 1)
