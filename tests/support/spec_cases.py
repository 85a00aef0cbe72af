"""Specs and edits on which the API server and the embedded engine must agree."""

import copy

from support.manifests import OFFLINE, run_document

REFUSED_SPECS = [
    ({"generatons": 3}, "generatons"),
    ({"generations": -1}, "spec.generations"),
    ({"generations": "3"}, "spec.generations"),
    ({"models": {"meta": OFFLINE}}, "needs both meta and task"),
    ({"models": {"meta": OFFLINE, "task": {"name": "openai/x"}}}, "set budget.usd or budget.tokens"),
    ({"budget": {"usd": 0}}, "spec.budget.usd"),
    ({"domains": []}, "spec.domains"),
    ({"domains": [{"name": "a"}, {"name": "a"}]}, "same name|Duplicate"),
    ({"domain": {"data": {}}}, "set exactly one of"),
    ({"domain": {"data": {"path": "a", "url": "https://example.org/a"}}}, "set exactly one of"),
    ({"domain": {"data": {"git": {"url": "--upload-pack=x"}}}}, "git.url"),
    ({"domain": {"stages": [{"scoreAbove": 0, "minScore": 0}]}}, "not both"),
    ({"search": {"parentSelection": {"type": "Luck"}}}, "parentSelection.type"),
    ({"search": {"metaAgent": {"diagnosis": "why?"}}}, "diagnosis goes with type DGM"),
    ({"search": {"ensemble": {"fromRun": {}}}}, "exactly one of run and archive"),
    ({"agent": {"fromRun": {"run": "a", "generation": 1, "choose": "Best"}}}, "generation or choose"),
    ({"agent": {"fromRun": {"run": "a"}, "source": {"path": "a"}}}, "source or fromRun"),
    ({"continues": {"run": "a"}, "agent": {"fromRun": {"run": "a"}}}, "each name the seed"),
    ({"continues": {}}, "exactly one of run and archive"),
    ({"agent": {"requirements": ["mine @ git+https://example.org/mine"]}}, "agent.requirements"),
    ({"agent": {"requirements": ["--no-binary=:all:"]}}, "agent.requirements"),
    ({"agent": {"pythonVersion": "3.12"}}, "serve requirements"),
    ({"domain": {"model": "strong"}}, "must be a key of models"),
    ({"domain": {"testOnly": True}}, "every domain is testOnly"),
]
# Only the API server refuses these. The embedded engine gives out no devices.
FRACTIONS_OF_DEVICES = [
    ("sandbox", "limits", "nvidia.com/gpu", "500m"),
    ("sandbox", "limits", "nvidia.com/gpu", 0.5),
    ("sandbox", "requests", "amd.com/gpu", "1.5"),
    ("domains.0.sandbox", "limits", "nvidia.com/gpu", 2.25),
    ("domains.0.sandbox", "requests", "example.org/fpga", "1001m"),
]
WHOLE_AMOUNTS = [0, 1, 2.0, "1", "2.0", "1000m", "29000m", "1k", "0.5Ki"]
ALLOWED_EDITS = [
    ("generations", 2),
    ("parallelism", 2),
    ("budget", {"tokens": 10**9}),
    ("models.task.apiBase", "http://models.example:8000/v1"),
    ("models.task.price", {"inputPerMillion": 1, "outputPerMillion": 1.5}),
    ("models.task.maxConcurrent", 2),
    ("sandbox", {"resources": {"limits": {"memory": "1Gi", "cpu": 1}}, "nodeSelector": {"a": "b"}}),
    ("domains.0.sandbox", {"priorityClassName": "low"}),
    ("preflight", "Strict"),
    ("sandbox", {"image": "other"}),
    ("domains.0.sandbox", {"image": "other"}),
    ("domains.0.workerImage", "other"),
    ("domains.0.code", {"configMap": {"name": "grader"}}),
]
REFUSED_EDITS = [
    ("randomSeed", 1),
    ("continues", {"run": "another"}),
    ("agent", {"instructions": "be brief"}),
    ("search", {"metaAgent": {"timeoutSeconds": 5}}),
    ("models.task.parameters", {"temperature": 1}),
    ("models.judge", OFFLINE),
    ("domains.0.options", {"label": "text"}),
    ("domains.0.stages", [{"tasks": 2}]),
    ("domains.0.data.subPath", "table.csv"),
]


def edited(path, value, name="trial"):
    models = {"meta": {**OFFLINE}, "task": OFFLINE | {"parameters": {"temperature": 0}}}
    document = copy.deepcopy(run_document(name, models=models, domain={"options": {"label": "label"}}))
    *parents, last = path.split(".")
    place = document["spec"]
    for part in parents:
        place = place[int(part) if part.isdigit() else part]
    place[last] = value
    return document
