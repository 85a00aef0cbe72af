"""A text agent's run on a real cluster."""

import pytest

from support.manifests import documents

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
