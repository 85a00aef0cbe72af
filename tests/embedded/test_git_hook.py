"""The commands under the variables that git sets for a hook."""

import pytest

from support.command import git
from support.manifests import documents, skilled


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.usefixtures("sandboxed")
def test_no_command_touches_the_repository_that_the_environment_names(workplace):
    (own := workplace.folder / "own").mkdir()
    for name, text in skilled(1, 4).items():
        (own / name).write_text(text)
    git(own, "init", "-b", "main")
    git(own, "add", ".")
    git(own, "-c", "user.name=me", "-c", "user.email=me@example.invalid", "commit", "-m", "mine")
    before = files_in(own)
    workplace.environment |= {
        "GIT_DIR": f"{own}/.git",
        "GIT_COMMON_DIR": f"{own}/.git",
        "GIT_WORK_TREE": str(own),
        "GIT_INDEX_FILE": f"{own}/.git/index",
        "GIT_OBJECT_DIRECTORY": f"{own}/.git/objects",
        "GIT_QUARANTINE_PATH": f"{own}/.git/objects",
        "GIT_NAMESPACE": "other",
        "GIT_CONFIG_PARAMETERS": f"'core.worktree'='{own}'",
    }
    run = documents()
    run[0]["spec"]["agent"] = {"source": {"git": {"url": own.as_uri(), "ref": "main"}}}

    assert workplace.run(run).scores == [0.25, 1]
    assert "is whole" in workplace.command("verify", "out")
    assert "+4" in workplace.command("diff", "out", "best")
    workplace.command("export", "out", "--git", "agents", "--folder", "records", "--patch", "best.diff")
    assert git(workplace.folder / "agents", "show", "best:skill") == "4"
    assert files_in(own) == before
