"""Manifests with huge numbers, huge structures, and documents that play no part."""

import tracemalloc

import pytest
import yaml
from typer.testing import CliRunner

from hyperagents.api.base import API_VERSION, BadInput
from hyperagents.cli.main import app
from hyperagents.client.cluster.kubectl import Kubectl
from hyperagents.inputs.manifest import load_manifest
from support.manifests import documents, run_document

pytestmark = pytest.mark.in_process


def load(tmp_path, text):
    (tmp_path / "run.yaml").write_text(text)
    return load_manifest(tmp_path / "run.yaml")


@pytest.mark.parametrize("number", [str(2**63), str(-(2**63) - 1), str(10**400), "9" * 5000], ids=len)
@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"budget": {"tokens": "NUMBER"}}, "spec.budget.tokens"),
        ({"budget": {"usd": "NUMBER"}}, "spec.budget.usd"),
        ({"domain": {"options": {"sizes": [1, "NUMBER"]}}}, "spec.domains[0].options.sizes[1]"),
    ],
)
def test_an_integer_beyond_64_bits_is_refused_by_its_field(tmp_path, spec, field, number):
    with pytest.raises(BadInput) as raised:
        load(tmp_path, yaml.safe_dump(run_document(**spec)).replace("NUMBER", number))
    assert str(raised.value).startswith(f"{field}: this number does not fit in 64 bits")


def test_the_largest_integer_and_a_larger_float_are_taken(tmp_path):
    budget = load(tmp_path, yaml.safe_dump(run_document(budget={"tokens": 2**63 - 1, "usd": 1e30}))).run.spec.budget
    assert (budget.tokens, budget.usd) == (2**63 - 1, 1e30)


def test_a_million_values_are_refused_before_they_are_built(tmp_path):
    text = "a: [" + "1," * 10**6 + "]"
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match="over the limit of 400,000 keys and values"):
            load(tmp_path, text)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20 * 2**20


MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40))
REPEATED_TEXT = f"a: &a {'x' * 2**20}\nb: [{'*a,' * 1000}]"
NESTED = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize("text", [MERGES, REPEATED_TEXT, NESTED], ids=["merges", "repeated text", "nested"])
def test_an_alias_counts_as_what_it_stands_for(tmp_path, text):
    with pytest.raises(BadInput, match="over the limit"):
        load(tmp_path, text)


def test_one_large_config_map_entry_loads(tmp_path):
    rows = 2**20 - 100
    table = "kind: ConfigMap\nmetadata: {name: big}\ndata:\n  table.csv: |\n" + "    sixteen,odd\n" * rows
    manifest = load(tmp_path, f"{yaml.safe_dump(run_document())}---\n{table}")
    assert manifest.config_maps["big"]["table.csv"].count(b"\n") == rows


@pytest.fixture
def with_other_kinds(tmp_path):
    generation = {"apiVersion": API_VERSION, "kind": "Generation", "metadata": {"name": "mine"}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
    (tmp_path / "run.yaml").write_text(yaml.safe_dump_all([*documents(generations=0), generation, generation, claim]))
    return str(tmp_path / "run.yaml")


@pytest.mark.parametrize("command", [["validate"], ["domain", "check"], ["run", "--out", "out"]], ids=" ".join)
def test_a_command_says_which_documents_it_ignores(with_other_kinds, workplace, command):
    output = workplace.command(*command, with_other_kinds)
    assert "2 Generation documents are ignored: a run makes its own agents" in output
    assert "1 PersistentVolumeClaim document is ignored" in output


def test_submit_applies_other_kinds_but_no_generation(with_other_kinds, monkeypatch):
    monkeypatch.setattr(Kubectl, "send", lambda _, verb, documents: " ".join(each["kind"] for each in documents))
    notice, applied, _ = CliRunner().invoke(app, ["submit", with_other_kinds]).output.splitlines()
    assert notice.startswith("2 Generation documents are ignored")
    assert applied == "EvolutionRun ConfigMap PersistentVolumeClaim"


def test_the_output_of_get_runs_again_in_a_new_folder(workplace):
    run, table = documents(generations=0)
    first = workplace.run([run, table])
    listed = yaml.safe_load(workplace.command("get", "out", "-o", "yaml"))
    assert workplace.run([listed, table], out="again").scores == first.scores
    assert "1 Generation document is ignored" in workplace.output
    assert f"{len(first.evaluations)} Evaluation documents are ignored" in workplace.output
