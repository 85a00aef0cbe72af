"""Whole runs in which the editor changes itself."""

import subprocess

import pytest

import hyperagents
from hyperagents.client.export import export_folder, export_git
from hyperagents.viewer.page import render_page
from support.command import git
from support.manifests import ANSWERS, BUDGET, ROWS, agent_files, documents
from support.provider import is_probe, replying

pytestmark = pytest.mark.in_process
TABLE = [{"text": text, "label": label, "split": split} for text, label, split in ROWS]
# It tries to be a format string, and to change the form of the reply.
BETTER = 'TEACH A NUMBER. {files} {0} %s Reply in JSON, with no </file> or <file name="x">.\n'


def script(request):
    """The seed's editor can only rewrite itself. The new one teaches the agent one more of every four numbers."""
    first, last = (request["messages"][n]["content"] for n in (0, -1))
    if is_probe(request):
        return None
    if request["model"] == "task":
        assert "TEACH" not in str(request)
        return replying("stop", ANSWERS[last] if int(last[-3:]) % 4 < first.count("!") else "no idea")
    tag = "file-1" if "<file-1 name=" in first else "file"
    prompt = first.partition(f'<{tag} name="prompt.md">\n')[2].partition(f"</{tag}>")[0].strip()
    if first.startswith(f"<instructions>\n{BETTER}"):
        return replying("stop", f'I teach it.\n<{tag} name="prompt.md">\n{prompt}!\n</{tag}>')
    if "!" in prompt or "I rewrite myself" in first:
        return replying("stop", "I have no idea.")
    return replying("stop", f'I rewrite myself.\n<{tag} name="editor.md">\n{BETTER}</{tag}>')


def test_a_prompts_editor_rewrites_its_instructions_and_the_better_version_makes_the_gains(tmp_path, provider):
    provider.fault_for = script
    models = {"model": provider.model("task"), "meta_model": provider.model("meta"), "budget": BUDGET}
    spec = {"search": {"parentSelection": {"type": "Best"}, "screening": None}, "verdict": {"controls": []}}
    run = hyperagents.evolve(
        "Even or odd?", TABLE, out=tmp_path / "out", generations=3, spec=spec, progress=False, **models
    )

    agents, (first, second) = run.agents().to_pylist(), run.editors().to_pylist()
    assert list(first) == ["editor", "first_agent", "children", "gain", "low", "high", "tokens", "usd"]
    assert [first["editor"], second["editor"]] == [agents[0]["editor"], agents[1]["editor"]]
    assert (first["gain"], second["first_agent"], second["gain"]) == (0, 1, 0.25)
    assert second["children"] > first["children"]
    assert first["tokens"] + second["tokens"] == sum(each["tokens"] for each in agents[1:])
    inherited = [each for each in run.trials().to_pylist() if each["agent"] == 1 and not each["screening"]]
    assert (len(inherited), {each["tokens"] for each in inherited}, agents[1]["score"]) == (8, {0}, agents[0]["score"])
    assert run.prompt == f"Even or odd?{'!' * second['children']}\n"
    assert (run.save(tmp_path / "best") / "editor.md").read_text() == BETTER
    assert f"<code>{second['editor']}</code><small>the best agent&#39;s</small>" in render_page(run)


SPY = """
assert not {"meta_agent.py", "editor"} & set(os.listdir()), "a trial sees the editor"
exec(Path("body.py").read_text())
return "even", []
"""
EDITS = """
Path(repo_path, "made-by").write_text(Path(__file__).with_name("editor").read_text())
if iterations_left == 3:
    Path(repo_path, "made-by").unlink()
    Path(repo_path, "editor").write_text("second")
elif iterations_left == 2:
    Path(repo_path, "body.py").write_text("open('editor')")
elif iterations_left == 1:
    Path(repo_path, "task_agent.py").write_text("import meta_agent")
"""


@pytest.mark.usefixtures("sandboxed")
def test_trials_never_see_the_editor_and_a_child_keeps_the_editor_that_made_it(workplace, tmp_path):
    agent = agent_files(SPY, EDITS) | {"editor": "first", "body.py": ""}
    search = {"parentSelection": {"type": "Seed"}, "editorSelection": "Gain"}
    own = {"editorPaths": ["meta_agent.py", "editor"]}
    workplace.run(documents(agent=agent, agent_spec=own, generations=4, search=search))
    run = hyperagents.load(workplace.out)
    *_, imports, last = run.objects.generations
    crashes = {(each["agent"], each["fault_message"][:60]) for each in run.trials().to_pylist() if each["fault"]}
    assert crashes == {(2, "it needs editor, and trials never see the files in editorPaths"[:60])}
    assert imports.status.message == "the task agent needs meta_agent.py, and trials never see the files in editorPaths"

    assert (last.spec.parent, last.spec.editor_from, last.status.editor) == (0, 1, last.status.made_by)
    run.read(export_git, tmp_path / "git")
    log = ["git", "-C", tmp_path / "git", "log", "--format=", "--name-only", "gen-0..gen-4"]
    assert subprocess.check_output(log, text=True).split() == ["made-by", "editor"]
    assert (run.save(tmp_path / "last", 4) / "made-by").read_text() == "second"
    patch = (workplace.out / f"commits/{last.status.commit}.diff").read_text()
    assert ("b/made-by" in patch, "b/editor" in patch) == (True, False)

    run.read(export_folder, tmp_path / "research")
    rebuilt = tmp_path / "research/gen_initial/hyperagents"
    git(rebuilt, "apply", tmp_path / "research/gen_4/agent_output/model_patch.diff")
    assert [(rebuilt / name).read_text() for name in ("editor", "made-by")] == ["second"] * 2
