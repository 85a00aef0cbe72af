import pytest
import yaml

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.run import EvolutionRun, Prepared
from hyperagents.inputs.manifest import load_manifest
from hyperagents.inputs.validate import validate
from hyperagents.reconcile.driver import check_unchanged
from support.manifests import ROOT, run_document
from support.spec_cases import ALLOWED_EDITS, REFUSED_EDITS, REFUSED_SPECS, edited


def load(tmp_path, text):
    (tmp_path / "run.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_manifest(tmp_path / "run.yaml")


@pytest.mark.parametrize(("spec", "said"), REFUSED_SPECS)
def test_a_bad_spec_is_refused(tmp_path, spec, said):
    with pytest.raises(BadInput, match=said):
        load(tmp_path, yaml.safe_dump(run_document(**spec)))


def test_an_unknown_field_gets_its_path_and_a_suggestion(tmp_path):
    with pytest.raises(BadInput) as raised:
        load(tmp_path, yaml.safe_dump(run_document(domain={"split_seed": 1})))
    assert str(raised.value) == "spec.domains[0].split_seed: unknown field; did you mean 'splitSeed'?"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "0 documents of kind EvolutionRun"),
        ("- a list", "has no kind"),
        ("kind: a\nkind: b", "line 2: 'kind' is given twice"),
        ("spec:\n\tgenerations: 1", "line 2: .* indent with spaces"),
        ("```yaml\nkind: a\n```", "line 1: .* remove the lines with ```"),
        ("apiVersion:\xa0v1\nkind: a", "line 1 has a no-break space"),
        ("apiVersion: hyperagents.dev/v1alpha1\nkind: Evolutionrun", "did you mean 'EvolutionRun'"),
        (b"\xff\xff", "save it as UTF-8"),
        (BOMB, "over the limit"),
        ("a: &a [*a]", "over the limit"),
        ("[" * 5000, "over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused(tmp_path, text, said):
    with pytest.raises(BadInput, match=said):
        load(tmp_path, text)


def test_numbers_and_blanks_are_read_as_kubectl_reads_them(tmp_path):
    text = yaml.safe_dump(run_document(budget={"tokens": 123}, agent=None)).replace("123", "2e7")
    assert load(tmp_path, text.encode("utf-16")).run.spec.budget.tokens == 20_000_000


SCHEDULES = [ROOT / "manifests/weekly.yaml", ROOT / "manifests/weekly-ship.yaml"]


@pytest.mark.parametrize("path", SCHEDULES, ids=lambda p: p.name)
def test_a_sample_schedule_names_the_image_that_the_chart_runs(path):
    chart, values = (yaml.safe_load((ROOT / f"charts/hyperagents/{n}.yaml").read_text()) for n in ("Chart", "values"))
    assert f"image: {values['image']['registry']}/worker:{chart['appVersion']} " in path.read_text()


@pytest.mark.parametrize("path", sorted({*(ROOT / "manifests").rglob("*.yaml")} - {*SCHEDULES}), ids=lambda p: p.name)
def test_validate_accepts_each_sample_manifest(path):
    manifest = load_manifest(path)
    if any(source.path for source in manifest.run.spec.sources().values()):
        with pytest.raises(Blocked, match="there is no file"):  # one that the user downloads
            validate(manifest, fetch=False)
        return
    findings = validate(manifest, fetch=False)
    assert findings.domains or findings.unread


def check_edit(path, value):
    before = EvolutionRun.model_validate(edited("generations", 1))
    begun = before.but(status=before.status.but(prepared=Prepared(seed_commit="0", domains=[]), children=1))
    after = EvolutionRun.model_validate(edited(path, value))
    assert after != before
    check_unchanged(before, after)
    check_unchanged(begun, after)


@pytest.mark.parametrize(("path", "value"), ALLOWED_EDITS)
def test_some_fields_may_change_in_mid_run(path, value):
    check_edit(path, value)


@pytest.mark.parametrize(("path", "value"), REFUSED_EDITS)
def test_the_others_may_not(path, value):
    with pytest.raises(BadInput, match=f"spec.{path.split('.')[0]}.* cannot change"):
        check_edit(path, value)
