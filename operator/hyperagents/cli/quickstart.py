"""The quick start's manifest, with a synthetic table of support tickets from a seeded generator."""

import csv
import io
import random

import yaml

from hyperagents.api.base import API_VERSION, Json

TICKETS = 180
MISLABELLED = 0.05
TOPICS = {
    "billing": ["invoice", "refund", "receipt", "discount", "payment"],
    "shipping": ["parcel", "courier", "delivery", "tracking", "pallet"],
    "accounts": ["password", "login", "username", "profile", "passkey"],
    "hardware": ["battery", "screen", "keyboard", "charger", "speaker"],
}
OPENINGS = ["Hello.", "Good morning.", "Quick question.", "Sorry to write again.", ""]
COMPLAINTS = [
    "Something is wrong with my {}.",
    "Can you check the {}?",
    "I need help with the {}.",
    "My {} is overdue for a look.",
]
CLOSINGS = ["Thanks.", "It is urgent.", "Please call me.", ""]
HEADER = """\
# The tickets below are synthetic: a seeded generator made them, and gave one in twenty a random team.
# The `offline` model needs no key. It is a keyword-rule learner, not a language model.
"""


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def tickets(seed: int = 0) -> str:
    generator, text, teams = random.Random(seed), io.StringIO(), list(TOPICS)
    rows: dict[str, str] = {}
    while len(rows) < TICKETS:
        team = teams[len(rows) % len(teams)]
        complaint = generator.choice(COMPLAINTS).format(generator.choice(TOPICS[team]))
        ticket = f"{generator.choice(OPENINGS)} {complaint} {generator.choice(CLOSINGS)}".strip()
        rows.setdefault(ticket, generator.choice(teams) if generator.random() < MISLABELLED else team)
    csv.writer(text, lineterminator="\n").writerows([("text", "team"), *rows.items()])
    return text.getvalue()


def manifest(model: Json | None = None, budget: Json | None = None, generations: int = 8) -> str:
    model = model or {"name": "offline"}
    domain = {
        "name": "tickets",
        "type": "labels",
        "data": {"configMap": {"name": "quickstart-tickets", "key": "tickets.csv"}},
        "options": {"inputs": ["text"], "label": "team", "showLabels": True},
    }
    spec = {
        "generations": generations,
        "parallelism": 2,
        "preflight": "Strict",
        **({"budget": budget} if budget else {}),
    }
    spec |= {"models": {"meta": model, "task": model}, "domains": [domain]}
    spec["verdict"] = {"controls": [{"type": "FewShot"}, {"type": "Vote"}]}
    run = {"apiVersion": API_VERSION, "kind": "EvolutionRun", "metadata": {"name": "quickstart"}, "spec": spec}
    table = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "quickstart-tickets"}}
    return HEADER + yaml.dump_all([run, table | {"data": {"tickets.csv": tickets()}}], Dumper=_Dumper, sort_keys=False)
