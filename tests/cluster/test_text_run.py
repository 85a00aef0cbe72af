"""A text agent's run on a real cluster."""

import json

import pytest

from support.manifests import config_map, documents

pytestmark = pytest.mark.timeout(1200)
NAME = "text-run"
TABLE = "text,label,split\n" + "".join(
    f"{word} {n},{label},{split}\n"
    for n, split in enumerate(("train", "validation", "test"))
    for word, label in (("invoice", "billing"), ("parcel", "shipping"))
)


def test_a_prompt_evolves_in_jobs_without_a_sandbox(cluster):
    search = {"metaAgent": {"method": "Reflection"}}
    # No Pod that had a sandbox could start with this image, so the run would never end.
    sandbox = {"image": "127.0.0.1:1/no-such-image"}
    cluster.apply(documents(NAME, {"prompt.md": "Route the ticket."}, TABLE, search=search, sandbox=sandbox))
    status = cluster.wait(NAME, "Succeeded", 900)
    assert status["prepared"]["isText"]
    assert cluster.objects(NAME).scores == [0, 1]
    assert (status["verdict"]["seedScore"], status["verdict"]["bestScore"]) == (0, 1)


@pytest.mark.thorough
def test_an_editor_is_compared_with_the_seeds(cluster, workplace):
    name, seed = "text-editor", {"prompt.md": "Route the ticket.", "editor.md": "Improve it."}
    mine = {"name": "mine", "parent": 0, "source": {"configMap": {"name": f"{name}-mine"}}}
    spec = {"search": {"metaAgent": {"method": "Reflection"}, "drafts": {}}, "steering": {"add": [mine]}}
    run = documents(name, seed, TABLE, generations=0, agent_spec={"editorPaths": ["editor.md"]}, **spec)
    cluster.apply([config_map(f"{name}-mine", seed | {"editor.md": "Be bold."}), *run])
    cluster.wait(name, "Succeeded", 900)
    said = workplace.command("eval", name, "1", "-n", cluster.name, "--editor", "--children", "3", "-o", "json")
    found = json.loads(said[said.index("{") :])
    gains = [[child["gain"] for child in found[editor]["children"]] for editor in ("editor", "seedEditor")]
    assert (gains, found["result"]) == ([[1, 1, 1]] * 2, "Inconclusive")
