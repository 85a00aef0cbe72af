"""A domain's own packages, through the real commands."""

import shutil
import sys

import pytest

from support.manifests import run_document, wheel

pytestmark = pytest.mark.in_process

# It scores 1 only with the litellm that its options name, which is never ours.
DOMAIN = """
import litellm
from hyperagents.domain import Dataset, Domain, Grade, Options, Task

class Wanted(Options):
    version: str

class Versions(Domain):
    options_type = Wanted

    def load(self, data, seed):
        tasks = [Task(f"{n}{data and data.name}", {"n": n, "in": str(data)}, "right") for n in range(2)]
        return Dataset({"train": tasks}, notes=[f"loaded with litellm {litellm.VERSION}"])

    async def grade(self, task, answer, handle):
        return Grade(float(answer != "" and litellm.VERSION == self.options.version))
"""


@pytest.fixture
def two_domains(workplace):
    """They need different versions of one package."""
    workplace.environment["HYPERAGENTS_CACHE"] = str(workplace.folder / "cache")
    (workplace.folder / "versions.py").write_text(DOMAIN)
    (workplace.folder / "agent").mkdir()
    (workplace.folder / "agent/prompt.md").write_text("Say something.")
    domains = []
    for name, version in {"old": "0.1", "new": "0.2"}.items():
        wheel(workplace.folder / "wheels", "litellm", f"VERSION = {version!r}", ["pydantic"], version=version)
        own = {"requirements": [f"litellm=={version}"], "wheels": {"path": "wheels"}, "options": {"version": version}}
        domains.append({"name": name, "code": {"path": "versions.py"}} | own)
    search = {"metaAgent": {"method": "Reflection"}}
    return [run_document("own", domains=domains, generations=0, agent={"source": {"path": "agent"}}, search=search)]


def test_each_domain_of_a_run_has_its_own_versions_from_the_archive(workplace, two_domains):
    objects = workplace.run(two_domains)
    assert objects.scores == [1]
    prepared = objects.status["prepared"]["domains"]
    assert [each["packages"]["installed"] for each in prepared] == [["litellm==0.1"], ["litellm==0.2"]]

    shutil.rmtree(workplace.folder / "wheels")
    (workplace.folder / "more.txt").touch()
    assert "litellm 0.2" in workplace.command("eval", "out", "0", "--data", "more.txt", "--domain", "new")
    (workplace.folder / "versions.py").write_text(DOMAIN.replace("Grade(float(", "Grade(0.5 * float("))
    assert workplace.run(two_domains).scores == [0.5]
    assert not hasattr(sys.modules.get("litellm"), "VERSION")
    assert not (workplace.folder / "cache/packages").exists()

    shutil.rmtree(next(workplace.out.rglob(prepared[0]["packages"]["digest"])))
    assert "the packages do not have the digest" in workplace.command("verify", "out", code=1)


def test_validate_and_domain_check_install_once_and_leave_this_process_alone(workplace, two_domains):
    workplace.write(two_domains)
    said = workplace.command("validate", "run.yaml")
    assert "litellm 0.1" in said
    assert "litellm 0.2" in said
    cached = {each: each.stat().st_ino for each in (workplace.folder / "cache/packages").iterdir()}
    assert len(cached) == 2

    assert "old: 2 of 2 reference answers get full" in workplace.command(
        "domain", "check", "run.yaml", "--domain", "old"
    )
    assert {each: each.stat().st_ino for each in (workplace.folder / "cache/packages").iterdir()} == cached
    assert not hasattr(sys.modules.get("litellm"), "VERSION")
