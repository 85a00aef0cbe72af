"""Which agents are text agents, and which of a run's Jobs get a sandbox."""

import pytest

import hyperagents
from hyperagents.agents.python_agent import PythonAgent
from hyperagents.agents.roles import agent_of, grader_of
from hyperagents.agents.text_agent import TextAgent
from hyperagents.api.controls import ControlRun
from hyperagents.api.progress import Blocked
from hyperagents.api.run import EvolutionRun, Prepared, PreparedAgent, PreparedDomain
from hyperagents.archive.tree import text_files
from hyperagents.cluster.claims import check_claim, claim_of
from hyperagents.cluster.job_manifest import job_manifest
from hyperagents.cluster.pod_options import job_with_options
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.records.orders import EditOrder, EvaluateOrder, Order
from hyperagents.sandbox.host.absent import AbsentSandbox
from support.manifests import TABLE, agent_files, documents, run_document

pytestmark = pytest.mark.in_process
REFLECTION = {"metaAgent": {"method": "Reflection"}}
PROMPT = {"prompt.md": "Even or odd?"}
SETTINGS = OperatorSettings(
    namespaces=["default"],
    storage="s3://b",
    images={"registry": "r", "tag": "t"},
    worker_resources={"requests": {"cpu": "50m"}},
)
DOMAIN = PreparedDomain(
    name="parity",
    digest="d",
    sizes={"train": 1, "validation": 1, "test": 1},
    stages=[],
    concurrency=1,
    task_timeout_seconds=1,
    task_limits={},
    sandbox_image="sandbox-default",
    worker_image="worker",
)
CODE, TEXT = "c" * 40, "e" * 40
BASELINES = [
    PreparedAgent(name="code", request="", commit=CODE, tree=""),
    PreparedAgent(name="text", request="", commit=TEXT, tree="", is_text=True),
]
EDIT = EditOrder(index=1, parent=0, lineage=["0"], iterations_left=0, agents=[], shown={})


def scoring(**control):
    fields = {"agent": 0, "lineage": ["0"], "domain": "parity", "positions": {}, "round": "search", "totals": {}}
    return EvaluateOrder(**fields, purpose="search", control=ControlRun(name="c", **control) if control else None)


def a_run(search=None, **prepared):
    gpu = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
    run = EvolutionRun.model_validate(run_document(search=REFLECTION | (search or {}), sandbox=gpu))
    found = Prepared(seed_commit="0", domains=[DOMAIN], is_text=True).but(**prepared)
    return run.but(status=run.status.but(prepared=found))


def pod_of(run, work):
    order = Order(spec=run.spec, prepared=run.status.prepared, work=work)
    return job_with_options(job_manifest(run, "job", order, "10.0.0.1", SETTINGS), SETTINGS)["spec"]["template"]


@pytest.mark.parametrize(
    ("run", "work", "has_sandbox"),
    [
        (a_run(), EDIT, False),
        (a_run(), scoring(), False),
        (a_run(), scoring(type="FewShot"), False),
        (a_run(controls=BASELINES), scoring(), False),
        (a_run(controls=BASELINES), scoring(type="Agent", commit=TEXT), False),
        (a_run(controls=BASELINES), scoring(type="Agent", commit=CODE), True),
        (a_run(controls=BASELINES), scoring(type="Agent", commit=TEXT, command=["sh"]), True),
        (a_run(domains=[DOMAIN.but(grader=["0"])]), scoring(), True),
        (a_run({"metaAgent": {}}), EDIT, True),
        (a_run({"parentSelection": {"type": "Agent"}}), EDIT, True),
        (a_run({"ensemble": {}}), scoring(), True),
        (a_run(is_text=None), EDIT, True),
        (a_run(is_text=None), scoring(), True),
    ],
)
def test_a_job_has_a_sandbox_if_it_runs_code(run, work, has_sandbox):
    pod = pod_of(run, work)
    assert [each["name"] for each in pod["spec"].get("initContainers", ())] == ["sandbox"] * has_sandbox
    assert (pod["metadata"]["labels"]["hyperagents.dev/role"], pod["spec"]["dnsPolicy"]) == ("sandboxed", "None")


def test_a_text_run_claims_only_its_worker():
    text, with_baseline = (claim_of(run, SETTINGS) for run in (a_run(), a_run(controls=BASELINES)))
    assert (text.job, text.held["gpus"]) == ({"requests.cpu": 0.05, "pods": 1}, 0)
    assert (with_baseline.job["requests.cpu"], with_baseline.held["gpus"]) == (pytest.approx(0.15), 1)
    check_claim(a_run(), SETTINGS)


@pytest.mark.parametrize("code", ["task_agent.py", "task_agent/__init__.py"])
async def test_code_beside_a_prompt_stays_code_and_cannot_start_without_a_sandbox(code):
    tree, spec = text_files(PROMPT | {code: ""}), a_run().spec
    assert isinstance(agent_of(spec, text_files(PROMPT), "task_agent"), TextAgent)
    for agent in (agent_of(spec, tree, "task_agent"), grader_of(tree, None)):
        assert isinstance(agent, PythonAgent)
        with pytest.raises(Blocked, match="have no sandbox"):
            await agent.why_broken(await AbsentSandbox().fresh())


EPISODES = """
from hyperagents_domains.labels.domain import Labels
class Twice(Labels):
    async def attempt(self, task, handle):
        return [await handle.ask(task.inputs) for _ in range(2)]
"""


@pytest.mark.parametrize(
    ("files", "settings", "said"),
    [
        ({"agent.py": ""}, {}, "it has code (agent.py)"),
        ({"meta_reflection.py": ""}, {}, "it has code (meta_reflection.py)"),
        ({"run.sh": ""}, {"search": {}}, "it has code (run.sh)"),
        ({"examples.json": "{}"}, {}, "examples.json is not a list"),
        ({"prompt.md": "Is {txet} odd?"}, {}, "write {text}"),
        ({"notes.md": ""}, {"agent_spec": {"editablePaths": ["notes.md"]}}, "list prompt.md in"),
        ({}, {"agent_spec": {"requirements": ["openai"]}}, "spec.agent.requirements: the agent is a prompt"),
        ({}, {"agent_spec": {"env": {"A": "b"}}}, "spec.agent.env: the agent is a prompt"),
        ({}, {"domain": {"type": "Twice", "code": {"path": "twice.py"}}}, "a prompt gives one answer"),
    ],
)
def test_what_a_prompt_cannot_do_is_refused(workplace, files, settings, said):
    (workplace.folder / "twice.py").write_text(EPISODES)
    workplace.write(documents(agent=PROMPT | files, **{"search": REFLECTION} | settings))
    assert said in " ".join(workplace.command("validate", "run.yaml", code=2).split())


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        (agent_files(), {"agent_spec": {"editablePaths": ["prompt.md"]}}),
        ({}, {"agent_spec": {"command": ["cat", "prompt.md"]}}),
        ({}, {"search": {}}),
        ({}, {"agent_spec": {"editablePaths": ["prompt.md", "meta_reflection.py"]}}),
        ({}, {"agent_spec": {"editablePaths": ["**"]}}),
        ({}, {"search": REFLECTION | {"parentSelection": {"type": "Agent"}}}),
        ({}, {"search": REFLECTION | {"ensemble": {}}}),
    ],
)
def test_a_run_with_any_code_is_refused_where_bubblewrap_fails(tmp_path, monkeypatch, files, settings):
    monkeypatch.setattr("hyperagents.sandbox.host.bubblewrap.obstacle", lambda: "bubblewrap fails here")
    with pytest.raises(hyperagents.BadInput, match="would run code that nobody has read"):
        hyperagents.run(documents(agent=PROMPT | files, **{"search": REFLECTION} | settings), tmp_path / "out")


def test_init_takes_a_folder_with_just_a_prompt_for_a_text_agent(workplace):
    (workplace.folder / "prompt.md").write_text("Is it even or odd, {reader}?")
    (workplace.folder / "tasks.csv").write_text(TABLE)
    said = " ".join(workplace.command("init").split())
    for shown in ("Agent: the prompt in prompt.md", "the preset prompt", 'user: "number 00', "gets {reader} as it is"):
        assert shown in said
