"""Which of a later agent's files go with its editor when that is given the seed to edit."""

from hyperagents.agents.transplant import transplant
from hyperagents.api.spec import RunSpec
from hyperagents.archive.tree import text_files
from support.manifests import run_document

SPEC = RunSpec.model_validate(run_document()["spec"])
SEED = text_files(
    {"task_agent.py": "import shared", "meta_agent.py": "import shared", "shared.py": "", "prompt.md": ""}
)
LEARNED = text_files({"prompt.md": "What the run has found."})


def test_an_agent_that_changed_only_its_task_agent_has_the_seeds_editor():
    for paths in (None, ["meta_agent.py"]):
        assert transplant(SEED | LEARNED, SEED, SPEC, paths).editor == SEED


def test_the_editors_paths_go_with_it_or_else_what_it_imports():
    code, notes = text_files({"meta_agent.py": "import memory", "memory.py": ""}), text_files({"editor/notes": "x"})
    agent = SEED | LEARNED | code | notes
    named, unnamed = (transplant(agent, SEED, SPEC, paths) for paths in (["m*.py", "editor/**"], None))
    assert (named.start, unnamed.start) == (SEED | code | notes, SEED | code)
    assert (named.editor is named.start, unnamed.editor is unnamed.start) == (True, True)


def test_a_shared_helper_serves_the_editor_and_the_child_starts_without_it():
    helper = text_files({"shared.py": "BETTER = True"})
    for paths in (None, ["meta_agent.py"]):
        found = transplant(SEED | LEARNED | helper, SEED, SPEC, paths)
        assert (found.start, found.editor) == (SEED, SEED | helper)
