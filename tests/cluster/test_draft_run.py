"""`try-draft` on a real cluster."""

import pytest

from support.manifests import TRAIN_ONLY, agent_files, documents

pytestmark = pytest.mark.timeout(1200)
NAME = "draft-run"
# A login shell, as coding tools use. The edit changes nothing unless its draft beat the parent.
EDIT = """
cp task_agent.py /tmp/before.py
sed -i 's/"even", \\[\\]/("even", "odd")[int(inputs["text"][-1]) % 2], []/' task_agent.py
sh -lc 'try-draft --count 2' | grep 'scores 1.000 on 2 train tasks, where the parent scores 0.500' ||
  cp /tmp/before.py task_agent.py
"""


def test_a_draft_gets_a_job_in_the_place_of_its_edit(cluster):
    agent = {"task_agent.py": agent_files()["task_agent.py"], "edit.sh": EDIT}
    spec = {"agent_spec": {"metaCommand": ["sh", "edit.sh"]}, "search": {"drafts": {"trials": 2}}, "maxJobs": 1}
    cluster.apply(documents(NAME, agent, TRAIN_ONLY, **spec))
    cluster.wait(NAME, "Succeeded", 900)
    objects = cluster.objects(NAME)
    assert (objects.outcomes, objects.scores) == (["Scored", "Scored"], [0.5, 1]), objects.messages
    (draft,) = (each for each in objects.evaluations.values() if "draft" in each["spec"])
    assert (draft["metadata"]["labels"]["hyperagents.dev/purpose"], draft["status"]["phase"]) == ("draft", "Succeeded")
