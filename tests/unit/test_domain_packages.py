import os
import subprocess
import sys
from functools import partial
from importlib import metadata

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.spec import DomainSpec
from hyperagents.domain.described import described
from hyperagents.domain.traits import takes_prompt
from hyperagents.inputs import domain_packages, own_process
from hyperagents.runtime.settings import SourceSettings
from hyperagents_domains.tau2.domain import Tau2, Tau2Options
from support.command import git
from support.manifests import wheel

BACKEND = """
import shutil

def build_wheel(folder, *_, **__):
    shutil.copy(name := "built-1.0-py3-none-any.whl", folder)
    return name
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("HYPERAGENTS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "wheels").mkdir()

    def install(*requirements):
        spec = DomainSpec(name="own", requirements=requirements, wheels={"path": "wheels"})
        settings = SourceSettings(mounts=tmp_path / "mounts", manifest_folder=tmp_path)
        return domain_packages.install_cached(spec, "spec.domains[0]", settings, tmp_path)

    return install


def test_what_the_worker_has_is_not_installed_again_and_hyperagents_does_not_bring_its_litellm(install, tmp_path):
    wheel(tmp_path / "wheels", "plugin", "", ["pydantic>=2", "hyperagents", "litellm<1"])
    wheel(tmp_path / "wheels", "litellm", "", version="0.1")
    names = sorted(path.name for path in install("plugin").glob("*.dist-info"))
    assert names == ["litellm-0.1.dist-info", "plugin-1.0.dist-info"]


def test_the_cache_is_used_until_a_wheel_changes(install, tmp_path):
    wheel(tmp_path / "wheels", "plugin", "first")
    (install("plugin") / "mark").touch()
    assert (install("plugin") / "mark").exists()
    wheel(tmp_path / "wheels", "plugin", "second")
    assert (install("plugin") / "plugin.py").read_text() == "second"


def test_a_git_address_is_built(install, tmp_path):
    wheel(source := tmp_path / "source", "built", "from source")
    (source / "backend.py").write_text(BACKEND)
    (source / "pyproject.toml").write_text(PYPROJECT)
    git(source, "init", "-q")
    git(source, "add", ".")
    git(source, "-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "first")
    assert (install(f"built @ git+{source.as_uri()}") / "built.py").read_text() == "from source"


@pytest.mark.parametrize(
    ("needs", "said"),
    [
        ({"requires": ["pydantic<2"]}, f"The worker itself runs on pydantic {metadata.version('pydantic')}"),
        ({"python": ">=3.99"}, "They need Python 3.99 or later.*Install hyperagents under that"),
        ({"requires": ["absent"]}, "set the domain's wheels or packageIndex.*absent"),
    ],
)
def test_what_cannot_be_had_is_refused_with_the_fix(install, tmp_path, needs, said):
    wheel(tmp_path / "wheels", "plugin", "", **needs)
    wheel(tmp_path / "wheels", "pydantic", "")
    with pytest.raises(Blocked, match=rf"spec.domains\[0\].requirements cannot be installed.*{said}"):
        install("plugin")
    assert not list((tmp_path / "cache/packages").iterdir())


def test_another_version_of_a_loaded_package_is_refused(install, tmp_path):
    wheel(tmp_path / "wheels", "pytest", "")
    with pytest.raises(Blocked, match=f"requires pytest 1.0, and the worker has loaded {pytest.__version__}"):
        domain_packages.activate(install("pytest"))


def test_a_worker_loads_only_packages_whose_versions_the_installer_holds_to():
    """Otherwise a conflict would be found only after the run has begun."""
    script = (
        "import sys; before = set(sys.modules); import hyperagents.embedded.preload, hyperagents.inputs.own_process;"
        "print(*{name.partition('.')[0] for name in sys.modules.keys() - before})"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    owners = metadata.packages_distributions()
    loaded = {name.lower().replace("_", "-") for module in modules for name in owners.get(module, ())}
    assert "pydantic" in loaded
    assert loaded <= domain_packages.shared_with_the_worker().keys()


def test_the_stand_in_for_a_domain_has_its_settings():
    domain = Tau2(Tau2Options(domain="retail"))
    domain.tool_seconds, domain.worker_image = 0.5, "other"
    found = described(domain)
    assert (found.usual_calls, found.tool_seconds, found.worker_image) == (15, 0.5, "other")
    assert (found.judges, found.has_user, takes_prompt(found)) == (["judge"], True, True)


def test_a_process_that_dies_is_reported(tmp_path):
    with pytest.raises(BadInput, match="ended with code 7"):
        own_process.call(tmp_path, partial(os._exit, 7))
