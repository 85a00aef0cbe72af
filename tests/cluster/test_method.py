"""The options that need Jobs of their own, or another run, on a real cluster."""

import base64

import pytest

from support.kube import REGISTRY, TAG, condition
from support.manifests import SOLVE, TRAIN_ONLY, agent_files, config_map, documents, skilled, wheel

pytestmark = pytest.mark.timeout(1200)


@pytest.mark.thorough
def test_agents_choose_parents_and_a_waiting_run_takes_the_best_of_them(cluster):
    agent = skilled(1, 4, 2)
    agent["meta_agent.py"] += '        Path("select_next_parent.py").write_text("select_next_parent = lambda *_: 7")\n'
    search = {"parentSelection": {"type": "Agent"}}
    source = documents("source", agent=agent, table=TRAIN_ONLY, generations=2, search=search)
    source[-1]["data"]["select_next_parent.py"] = "def select_next_parent(archive, *_): return archive[0]"
    heir = documents("heir", generations=0)
    heir[0]["spec"]["agent"] = {"fromRun": {"run": "source"}}
    cluster.apply([*source, *heir])
    cluster.wait(
        "heir", lambda status: "wait until it has succeeded" in condition(status, "Stalled").get("message", "")
    )

    status, objects = cluster.wait("source", "Succeeded"), cluster.objects("source")
    # The paper's rule would all but surely make the second child from the first.
    assert [(g["spec"].get("parent"), g["spec"].get("selector")) for g in objects.generations][1:] == [(0, 0), (0, 0)]
    assert status["selection"]["lastFailure"] == "agent 1: it chose 7, which is not a scored agent"
    status = cluster.wait("heir", "Succeeded")
    assert status["prepared"]["agentSource"] == objects.generations[1]["status"]["commit"]
    assert status["verdict"]["seedScore"] == 1


def test_requirements_reach_the_sandbox(cluster, tmp_path):
    packed = wheel(tmp_path, "words", "ODD = 'odd'", compiled=True)
    wheels = config_map("wheels", {}) | {"binaryData": {packed.name: base64.b64encode(packed.read_bytes()).decode()}}
    spec = {"requirements": ["words"], "wheels": {"configMap": {"name": "wheels"}}}
    agent = agent_files("import words; return words.ODD, []")
    cluster.apply([wheels, *documents("needs", agent=agent, agent_spec=spec, table=TRAIN_ONLY, generations=0)])
    assert cluster.wait("needs", "Succeeded")["best"]["score"] == 0.5


def test_a_child_is_checked_in_its_domains_image_where_it_has_a_user_and_a_host(cluster):
    """The worker's image has a library that the edits' sandbox lacks, and no user with the sandbox's id."""
    task = f'import getpass, socket; getpass.getuser(); socket.gethostbyname("localhost")\n{SOLVE}'
    agent = agent_files(task, 'open("task_agent.py", "a").write(("import absent\\n", "# fine\\n")[iterations_left])')
    agent["task_agent.py"] += "import yaml\n"
    domain = {"sandbox": {"image": f"{REGISTRY}/worker:{TAG}"}}
    cluster.apply(documents("own-image", agent=agent, table=TRAIN_ONLY, generations=2, domain=domain))
    cluster.wait("own-image", "Succeeded")
    objects = cluster.objects("own-image")
    assert (objects.outcomes, objects.scores) == (["Scored", "Scored", "Broken"], [1, 1, None])
    assert "No module named 'absent'" in objects.messages[2]


def test_a_seed_that_is_fixed_in_its_config_map_is_taken_up(cluster):
    def run(task):
        return documents("fixed", agent=agent_files(task), table=TRAIN_ONLY, generations=0, preflight="Strict")

    cluster.apply(run("import no_such_library"))
    stall = condition(cluster.wait("fixed", "Stalled"), "Stalled")
    assert (stall["reason"], "no_such_library" in stall["message"]) == ("SeedFailing", True)
    cluster.apply(run(SOLVE))
    assert cluster.wait("fixed", "Succeeded")["best"]["score"] == 1
