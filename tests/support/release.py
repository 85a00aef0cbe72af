"""A release of its own for each test, with teams as the test wants them."""

import contextlib
import json
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from hyperagents.client.cluster.kubectl import port_forward
from support.installed import RELEASE, upgrade
from support.kube import Namespace, call


class Release:
    def __init__(self, name):
        self.system, self.teams, self.values = Namespace(name), [], {}

    def name_of(self, team):
        return f"{self.system.name}-{team}"

    def team(self, name):
        self.teams.append(team := Namespace(self.name_of(name)))
        team.delete()
        team.create()
        return team

    def install(self, **values):
        self.values |= values
        flags = [f"--set-json={name}={json.dumps(value)}" for name, value in self.values.items()]
        return upgrade(*flags, release=self.system.name)

    def uninstall(self, check=True):
        call("helm", "uninstall", self.system.name, "-n", self.system.name, "--wait", check=check)

    def leader(self):
        return self.system.get("lease", "hyperagents-operator")["spec"].get("holderIdentity")

    @contextlib.contextmanager
    def metrics(self):
        def value(name, **labels):
            text = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
            samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
            return next((s.value for s in samples if s.name == f"hyperagents_{name}" and s.labels == labels), None)

        with port_forward(self.system.name, f"pod/{self.leader()}", 9090) as port:
            yield value


@pytest.fixture
def release(request):
    made = Release(f"{RELEASE}-{request.node.name.split('_')[-1]}")
    made.system.delete()
    made.system.create()
    yield made
    call("helm", "uninstall", made.system.name, "-n", made.system.name, "--no-hooks", check=False)
    names = [each.name for each in (made.system, *made.teams)]
    call("kubectl", "delete", "namespace", *names, "--wait=false", "--ignore-not-found")
