"""A run that continues an earlier one."""

import json

import pytest

from support.manifests import agent_files, documents

pytestmark = [pytest.mark.in_process, pytest.mark.usefixtures("sandboxed")]


def test_first(workplace):
    workplace.run(documents(agent=agent_files(), generations=1), out="a")
    run = documents(generations=0)
    run[0]["spec"]["continues"] = {"archive": "a"}
    status = workplace.run(run, out="b").status
    assert (
        status["prepared"]["inheritance"]["seed"]["run"]
        == json.loads((workplace.folder / "b/line.json").read_text())["runs"][0]["name"]
    )
