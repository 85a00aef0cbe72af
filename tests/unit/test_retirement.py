import re
from datetime import date, timedelta
from pathlib import Path

import pytest

from hyperagents.gateway.providers.pricing import load_litellm
from hyperagents.gateway.providers.retirement import retirement_date, retirement_warning
from hyperagents.inputs.manifest import load_manifest
from hyperagents.inputs.validate import validate

ROOT = Path(__file__).parents[2]
ENDS = date(2026, 10, 23)


@pytest.fixture
def listed(monkeypatch):
    """litellm drops retired models from its list in time, so this one is put there."""
    entry = load_litellm().model_cost["gpt-5.4"] | {"deprecation_date": ENDS.isoformat()}
    monkeypatch.setitem(load_litellm().model_cost, "gpt-5.4", entry)


@pytest.mark.parametrize("name", ["gpt-5.4", "openai/gpt-5.4", "openai/responses/gpt-5.4"])
def test_a_model_is_warned_of_from_ninety_days_before_its_end(listed, name):
    assert retirement_warning(name, ENDS - timedelta(days=91)) is None
    assert f"{name} retires on 2026-10-23" in retirement_warning(name, ENDS - timedelta(days=90))
    assert f"{name} was retired on 2026-10-23" in retirement_warning(name, ENDS)


def test_validate_names_the_field_of_a_retired_model(listed):
    (warning,) = validate(load_manifest(ROOT / "manifests/paper/dgm.yaml"), fetch=False).warnings
    assert warning.startswith("spec.models.task.name: openai/gpt-5.4 was retired")


def test_an_unknown_model_has_no_date():
    assert [retirement_date(name) for name in ("offline", "openai/my-model", "nonsense")] == [None] * 3


def test_no_sample_names_a_model_whose_end_is_announced():
    """It goes by the pinned litellm and not by the date, so only `make pin` can make it fail."""
    files = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "manifests").rglob("*.yaml")]
    pattern = r"\b(?:anthropic|openai|gemini|bedrock|vertex_ai|azure)/[\w.:-]*\w"
    names = {name for file in files for name in re.findall(pattern, file.read_text())}
    assert len(names) > 3
    assert [name for name in names if retirement_date(name)] == []
