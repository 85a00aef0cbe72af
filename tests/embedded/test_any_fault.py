"""Whatever faults a provider has, in whatever words, a deterministic agent ends with the scores of a clean run."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from hyperagents.client.embedded import run_manifest
from hyperagents.embedded.isolation import SandboxFlags
from hyperagents.inputs.manifest import load_manifest
from hyperagents.reconcile import attempts
from hyperagents.records import call_faults
from support.command import Workplace
from support.manifests import ANSWERS, BUDGET, TRAIN_ONLY, documents
from support.provider import replying

pytestmark = pytest.mark.usefixtures("sandboxed")
TABLE = TRAIN_ONLY + "number 008,even,test\nnumber 009,odd,test\n"
# A full context is left out: by its nature it is about one request, and the agent is told of it.
WORDINGS = st.text(max_size=30) | st.sampled_from(
    ["Your credit balance is too low", "You have reached your specified API usage limits", "Overloaded", "Bad request"]
)
STATUSES = st.sampled_from([400, 401, 402, 403, 404, 408, 409, 413, 418, 422, 429, 500, 502, 503, 504, 529])
FAULTS = st.one_of(
    st.fixed_dictionaries({"status": STATUSES, "message": WORDINGS}),
    st.fixed_dictionaries({"status": STATUSES | st.just(200), "body": WORDINGS}),
    st.fixed_dictionaries({"error": st.fixed_dictionaries({"message": WORDINGS, "code": STATUSES})}),
    st.sampled_from([replying("error", "hal"), replying("aborted", "hal")]),
    st.just({"silent": 0}),
)
# So many requests go well, and then so many fail. Probes meet them too.
SPELLS = st.lists(st.tuples(st.integers(0, 5), FAULTS, st.integers(1, 12)), min_size=2, max_size=5)


@pytest.mark.thorough
def test_faults_change_no_score(provider, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(call_faults, "LONGEST_PAUSE", 0.01)
    monkeypatch.setattr(attempts, "LONGEST_OUTAGE_PAUSE", 0)
    provider.answers, provider.faults_hit_probes = ANSWERS | {"number 001": "even"}, True
    models = {"meta": provider.model("shell"), "task": provider.model("lookup")}
    run = documents(table=TABLE, budget=BUDGET, models=models, preflight="Strict")
    run[0]["spec"]["agent"] = {"instructions": "<<<echo USE ANSWERS >> prompt.md>>>"}

    def scores(faults):
        """A run that stalls is started again, as its user would once the provider is back."""
        workplace, provider.faults = Workplace(tmp_path_factory.mktemp("run")), list(faults)
        workplace.write(run)
        for _ in range(len(faults) + 1):
            manifest = load_manifest(workplace.folder / "run.yaml")
            ended = run_manifest(manifest, workplace.out, SandboxFlags(), print, lambda _: None)
            if ended.status.phase != "Stalled":
                break
        assert ended.status.phase == "Succeeded"
        return ended.agents().select(["outcome", "score"]), ended.trials().select(
            ["agent", "task", "answer", "score", "fault"]
        )

    clean = scores([])
    assert clean[0]["score"].to_pylist() == [0, 0.75]

    @settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(SPELLS)
    def holds(spells):
        assert scores([each for good, fault, bad in spells for each in [{}] * good + [fault] * bad]) == clean

    holds()
