"""`validate` says who will be sent the data's text."""

import pytest

from hyperagents.api.run import EvolutionRun
from hyperagents.domain import Options
from hyperagents.inputs.recipients import recipients
from support.conversations import Counter
from support.manifests import BUDGET, OFFLINE, TABLE, config_map, run_document

OWN = {"name": "openai/own", "apiBase": "http://ann:tiger@127.0.0.1:9/v1"}


def spec_of(**fields):
    return EvolutionRun.model_validate(run_document(budget=BUDGET, **fields)).spec


@pytest.mark.in_process
def test_validate_names_each_provider_with_its_roles(workplace):
    models = {"meta": {"name": "anthropic/claude-sonnet-4-5"}, "task": OWN, "judge": OWN}
    workplace.write([run_document(models=models, budget=BUDGET), config_map("trial-data", {"rows.csv": TABLE})])
    said = " ".join(workplace.command("validate", "run.yaml").split())
    assert "text will be sent to 127.0.0.1:9 (task, judge); anthropic (meta: train tasks only)." in said


def test_the_task_model_also_plays_a_simulated_user():
    spec = spec_of(models={"meta": OFFLINE, "task": OWN})
    assert recipients(spec, [Counter(Options())]) == {"127.0.0.1:9": ["task", "user"]}


def test_a_meta_model_that_agents_may_call_gets_more_than_train():
    spec = spec_of(models={"meta": OWN, "task": OFFLINE}, agent={"models": ["meta"]})
    assert recipients(spec, []) == {"127.0.0.1:9": ["meta"]}
