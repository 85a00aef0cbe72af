"""`editorPaths` are hidden wherever an agent answers: as a baseline, a grader or a member of an ensemble."""

import pytest

from hyperagents.archive.tree import text_files, write_tree
from support.manifests import BUDGET, OFFLINE, agent_files, config_map, documents

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]
# An answer is right if it is the names of the files that a trial should get.
DOMAIN = """
from hyperagents.domain import Dataset, Domain, Grade, Task
class Listing(Domain):
    takes_grader = True
    def load(self, data, seed):
        return Dataset({"train": [Task("0", {"n": 0}, "")], "test": [Task("1", {"n": 1}, "")]})
    async def grade(self, task, answer, handle):
        return Grade(answer == "task_agent.py", feedback=await handle.ask({}) if self.has_grader else "")
"""
LIST_FILES = 'return " ".join(sorted(set(os.listdir(Path(__file__).parent)) - {"__pycache__"})), []'
TASK_AGENT = {"task_agent.py": agent_files(LIST_FILES)["task_agent.py"]}


def listing(domain, **spec):
    run = documents(generations=0, **spec)
    run[0]["spec"]["domains"] = [{"name": "listing", "code": {"configMap": {"name": "code"}}, "stages": [{}]} | domain]
    return [*run, config_map("code", {"listing.py": DOMAIN})]


def test_baselines_graders_and_members_answer_without_the_editors_files(workplace):
    # The built-in editor takes `agentkit/` in the run's agents, but this baseline's is its own.
    write_tree(text_files(TASK_AGENT | {"tips": "", "agentkit/llm.py": ""}), workplace.folder / "baseline")
    verdict = {"controls": [{"type": "Agent", "source": {"path": "baseline"}}]}
    own = {"agent": TASK_AGENT | {"tips": ""}, "agent_spec": {"editorPaths": ["tips"]}}
    first = workplace.run(listing({}, verdict=verdict, **own), out="first")
    assert first.status["prepared"]["editorPaths"] == ["tips", "meta_agent.py", "agentkit/**", "editor/**"]
    assert [row["answer"] for row in workplace.trials() if row["control"]] == ["agentkit task_agent.py"]

    # This run hides nothing of its own, so the other run's paths must come with its agent.
    other = {"archive": "first"}
    spec = {"search": {"ensemble": {"fromRun": other}}, "models": dict.fromkeys(("meta", "task", "judge"), OFFLINE)}
    workplace.run(listing({"grader": other}, agent=agent_files(), budget=BUDGET, verdict={"controls": []}, **spec))
    on_test = [row for row in workplace.trials() if row["split"] == "test" and row["score"] is not None]
    assert [(row["answer"], row["feedback"]) for row in on_test] == [("task_agent.py", "task_agent.py")]
