"""`ship`, with real git. `gh` is a script, and every remote is a folder."""

import asyncio
import csv
import io
import re
import shutil
from functools import partial
from unittest import mock

import pytest
from markdown_it import MarkdownIt

import hyperagents
from hyperagents import BadInput
from hyperagents.agents.built_in import shipped
from hyperagents.archive.history import History
from hyperagents.archive.store import Bucket
from hyperagents.archive.tree import File
from support.command import QuickWorkplace
from support.manifests import ANSWERS, BUDGET, ROOT, TABLE
from support.provider import is_probe, replying
from support.shipping import COST, TASKS, Repo, finished_run, own_git_settings

PROMPT = "Route it.\n\nBe brief.\n\nBe kind.\n\nName a team.\n"
BETTER, EDITED = PROMPT.replace("Route it.", "Route the ticket."), PROMPT.replace("a team", "one team")
BOTH = BETTER.replace("a team", "one team")
CODE = {"task_agent.py": "import helper\nopen('prompt.md')\n", "helper.py": "A = 1\n", "prompt.md": PROMPT}
NOWHERE = {"agent_folder": None}
DIFFERS = "differs from the agent that was measured"


def under(folder, files):
    return {f"{folder}/{path}": file for path, file in files.items()}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    own_git_settings(tmp_path / "home", monkeypatch)
    return tmp_path / "home"


@pytest.fixture
def make(tmp_path):
    return partial(finished_run, tmp_path / "out")


@pytest.fixture
def run(make):
    return make({"prompt.md": PROMPT}, {"prompt.md": BETTER})


@pytest.fixture
def new_repo(tmp_path):
    return partial(Repo, tmp_path / "repo")


@pytest.fixture
def repo(new_repo):
    return new_repo({"bot/prompt.md": PROMPT, "README.md": "Ours.\n"})


@pytest.fixture
def command(tmp_path):
    return lambda line, code=0: QuickWorkplace(tmp_path).command(*line.split(), code=code)


def test_one_line_is_shipped_as_one_line_and_nothing_else_is_touched(run, repo, command, tmp_path, monkeypatch):
    repo.write({"README.md": "Staged.\n"})
    repo.git("add", "-A")
    repo.write({"bot/prompt.md": "Half an edit"})
    hook = File(f"#!/bin/sh\ntouch {tmp_path}/hooked\n".encode(), executable=True)
    repo.write({f".git/hooks/{name}": hook for name in ("reference-transaction", "post-index-change", "pre-commit")})
    before = repo.state()
    with monkeypatch.context() as as_in_a_hook:
        as_in_a_hook.setenv("GIT_INDEX_FILE", str(tmp_path / "other-index"))
        as_in_a_hook.setenv("GIT_DIR", str(tmp_path / "other"))
        assert "git -C repo/bot show better" in command("ship out --repo repo/bot --branch better")
    assert before.items() <= repo.state().items()
    assert not (tmp_path / "hooked").exists()
    assert repo.changes("better") == {"bot/prompt.md": "+1 -1"}
    assert repo.git("rev-parse", "better^") == repo.git("rev-parse", "HEAD")
    assert (
        repo.git("show", "--no-patch", "--format=%an|%s", "better") == "Ada|Improve tickets from 0.500 to 0.800 on test"
    )
    for _ in range(2):
        command("report out --out r.md")
    assert (tmp_path / "r.md").read_text().strip() == repo.message("better")
    assert "is not an earlier report" in command("report out --out repo/README.md", code=2)


@pytest.mark.parametrize("error", [KeyError("oops"), OSError("oops")])
def test_no_error_looks_like_a_week_without_a_gain(run, repo, command, monkeypatch, error):
    monkeypatch.setattr("hyperagents.client.ship.branch.find_place", mock.Mock(side_effect=error))
    assert "oops" in command("ship out --repo repo", code=2)


def test_a_branch_is_never_moved(run, repo):
    first = run.ship(repo)
    repo.commit({"bot/prompt.md": "Something else.\n"})
    again = run.ship(repo)
    assert (again.commit, again.outcome.split(",")[0]) == (first.commit, f"{first.branch} already has agent 1")
    repo.commit({"bot/prompt.md": PROMPT})
    for name, said in {
        "main": "is never moved",
        "a b": "allows no branch",
        "-f": "allows no",
        "main/x": "cannot be made",
    }.items():
        with pytest.raises(BadInput, match=said):
            run.ship(repo, branch=name)
    repo.git("merge", "--no-edit", first.branch)
    assert str(run.ship(repo)).startswith("Nothing to ship: agent 1 would change nothing")


def test_it_merges_and_says_so_and_a_conflict_changes_nothing(run, repo, command):
    repo.commit({"bot/prompt.md": EDITED})
    shipped = run.ship(repo)
    assert repo.file(shipped.branch, "bot/prompt.md").decode() == BOTH
    assert DIFFERS in str(shipped)
    assert DIFFERS in repo.message(shipped.branch)
    repo.commit({"bot/prompt.md": PROMPT.replace("Route it.", "Sort it.")})
    before = repo.state()
    assert "conflict with the repository's in bot/prompt.md" in command("ship out --repo repo --branch b", code=2)
    assert repo.state() == before


def test_only_the_task_agent_goes_in_with_the_files_of_ours_that_it_needs(make, new_repo):
    ours = {path: file for path, file in shipped().items() if path.startswith(("agentkit/", "meta_agent"))}
    own = CODE | {"old.txt": "x", "run.sh": "true\n", "editor/mine.md": "Mine.", "model.bin": b"\0\1"}
    repo = new_repo(
        under("bot", own | {"data.csv": "secret", "settings.yaml": "key"}) | {".gitignore": "*.log\nlib/\n"}
    )
    edit = {
        "helper.py": "import lib.tidy\nfrom agentkit.llm import chat  # not agentkit/tools.py\nopen('skills/' + A)\n",
        "lib/tidy.py": "",
        "try.log": "x",
        "NOTES.md": "Tried it.",
        "editor/mine.md": "Better.",
        "old.txt": None,
        "skills/notes on ü *.md": "Hi",
        ":odd": "x",
        "meta_agent.py": "open('plan.txt')",
        "plan.txt": "Next",
        "run.sh": File(b"true\n", executable=True),
        "link": File(b"prompt.md", is_link=True),
        "model.bin": b"\0\2",
    }
    run = make(own | ours, edit, prepared={"added": list(ours), "editor_paths": ["meta_agent.py", "editor/**"]})
    said = str(run.ship(repo, "b"))
    expected = ["helper.py", "lib/tidy.py", "agentkit/__init__.py", "agentkit/llm.py", "skills/notes on ü *.md", ":odd"]
    assert repo.changes("b").keys() == {f"bot/{path}" for path in (*expected, "old.txt", "run.sh", "link", "model.bin")}
    assert repo.git("ls-tree", "b", "bot/link", "bot/run.sh").split()[::4] == ["120000", "100755"]
    assert repo.file("b", "bot/model.bin") == b"\0\2"
    assert "not the task agent's: bot/NOTES.md, bot/editor/mine.md, bot/plan.txt." in said
    assert "although git ignores them, because the agent needs them: bot/lib/tidy.py." in said
    assert "because git ignores: bot/try.log." in said
    repo.git("fsck", "--strict")


def test_a_prompt_that_an_earlier_release_wrapped_in_code_gets_only_the_code_that_it_needs(new_repo, tmp_path):
    shutil.unpack_archive(ROOT / "tests/archives/0.2.0-evolve-finished.tar.gz", tmp_path / "old")
    run = hyperagents.load(next((tmp_path / "old").rglob("format.json")).parent)
    repo = new_repo({"bot/router.txt": (run.save(tmp_path / "seed", "seed") / "prompt.md").read_text()})
    with pytest.raises(BadInput, match=r"reads prompt\.md"):
        run.ship(repo, path="bot/router.txt", unconvincing=True)
    repo.git("mv", "bot/router.txt", "bot/prompt.md")
    repo.commit({})
    expected = ["agentkit/__init__.py", "agentkit/llm.py", "prompt.md", "task_agent.py"]
    assert run.ship(repo, unconvincing=True).files == [f"bot/{path}" for path in expected]


def test_an_agent_cannot_configure_ci_or_replace_a_file_that_the_run_never_had(make, new_repo):
    edit = {"prompt.md": BETTER, ".github/workflows/x.yml": "on: push", ".gitattributes": "* -diff", "conf": "new"}
    repo, run = new_repo(CODE), make(CODE, edit, prepared={"agent_folder": "."})
    assert "before any review: .gitattributes, .github/workflows/x.yml." in str(run.ship(repo, "b"))
    assert repo.changes("b").keys() == {"prompt.md", "conf"}
    for theirs in ({"conf": "a key"}, {"conf": None, "conf/a": "a folder"}):
        repo.commit(theirs)
        with pytest.raises(BadInput, match="conflict with the repository's in conf,"):
            run.ship(repo, "c")


def crlf(text):
    return text.replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("settings", "committed", "seed", "best", "stored"),
    [
        ({".git/config": "[core]\nautocrlf = true\n"}, crlf(PROMPT), crlf(PROMPT), crlf(BETTER), BETTER),
        ({".gitattributes": "*.md text eol=crlf\n"}, crlf(EDITED), crlf(PROMPT), crlf(BETTER), BOTH),
        ({}, crlf(PROMPT), crlf(PROMPT), BETTER, crlf(BETTER)),
        ({}, PROMPT, crlf(PROMPT), crlf(BETTER), BETTER),
        ({}, f"\ufeff{EDITED}", f"\ufeff{PROMPT}", BETTER, f"\ufeff{BOTH}"),
        ({}, PROMPT.strip(), PROMPT.strip(), BETTER.strip(), BETTER.strip()),
        ({}, PROMPT, PROMPT.strip(), BETTER.strip(), BETTER),
        ({}, PROMPT.strip(), PROMPT.strip(), BETTER, BETTER.strip()),
    ],
)
def test_a_file_keeps_its_form(make, new_repo, settings, committed, seed, best, stored):
    repo = new_repo(settings | {"bot/prompt.md": committed})
    said = str(make({"prompt.md": seed}, {"prompt.md": best}).ship(repo, "b"))
    assert (repo.changes("b"), repo.file("b", "bot/prompt.md").decode()) == ({"bot/prompt.md": "+1 -1"}, stored)
    assert (DIFFERS in said) == ("one team" in committed)


def test_a_filter_such_as_lfs_stores_the_file_and_must_be_set_up(run, new_repo):
    settings = '[filter "lfs"]\nclean = base64\nsmudge = base64 -d\n'
    repo = new_repo({".git/config": settings, ".gitattributes": "*.md filter=lfs", "bot/prompt.md": EDITED})
    run.ship(repo, "b")
    assert (
        repo.bytes("cat-file", "--filters", "b:bot/prompt.md").decode()
        == BOTH
        != repo.file("b", "bot/prompt.md").decode()
    )
    with pytest.raises(BadInput, match="git lfs install"):
        run.ship(repo.clone("bare-of-filters"))


def test_any_kind_of_checkout_will_do(run, repo, home, tmp_path):
    repo.commit({"README.md": "Newer.\n"})
    repo.git("worktree", "add", "--detach", tmp_path / "tree")
    checkouts = [Repo(tmp_path / "tree"), repo.clone("ci", "--depth=1", "--sparse"), Repo(tmp_path / "empty")]
    checkouts[-1].write({"bot/prompt.md": PROMPT})
    (home / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    for each in checkouts:
        run.ship(each, "b")
        assert (each.file("b", "bot/prompt.md").decode(), list(each.changes("b"))) == (BETTER, ["bot/prompt.md"])
        assert each.git("show", "--no-patch", "--format=%an", "b") == "HyperAgents"
    with pytest.raises(BadInput, match="is no git working tree"):
        run.ship(home)


def test_what_was_measured_and_never_committed_goes_in_but_no_ignored_file(make, new_repo):
    seed = CODE | {"helper.py": "import extra, local\n", "extra.py": "", "local.py": "", "scrap.txt": "x"}
    repo, run = new_repo({".gitignore": "local.py\n"}), make(seed, {"prompt.md": BETTER})
    repo.write(under("bot", seed))
    run.ship(repo, "whole")
    assert repo.changes("whole").keys() == under("bot", seed).keys() - {"bot/local.py"}
    repo.commit(under("bot", dict.fromkeys(seed) | CODE))
    repo.write(under("bot", seed))
    said = str(run.ship(repo, "b"))
    assert repo.changes("b").keys() == {"bot/prompt.md", "bot/helper.py", "bot/extra.py"}
    assert "includes those in: bot/extra.py, bot/helper.py." in said
    assert "git ignores: bot/local.py." in said


def test_a_file_that_the_user_deleted_stays_deleted_and_a_submodule_stays_whole(make, new_repo, tmp_path):
    seed = CODE | {"vendor/a.py": ""}
    repo, run = new_repo(under("bot", CODE)), make(seed, {"prompt.md": BETTER}, {"vendor/a.py": "A"}, verdict=False)
    Repo(repo.folder / "bot/vendor", {"a.py": ""})
    repo.commit({"bot/helper.py": None})
    assert "other changes in: bot/helper.py" in str(run.ship(repo, "b", agent=1, unconvincing=True))
    assert list(repo.changes("b")) == ["bot/prompt.md"]
    with pytest.raises(BadInput, match="in the submodule bot/vendor"):
        run.ship(repo, unconvincing=True)


def test_a_git_source_says_where_the_agent_is(make, new_repo):
    source = {"source": {"git": {"url": "https://example.invalid/r.git"}, "subPath": "./two/"}}
    run = make({"prompt.md": PROMPT}, {"prompt.md": BETTER}, prepared=NOWHERE, agent=source)
    assert run.ship(new_repo({"one/prompt.md": PROMPT, "two/prompt.md": PROMPT})).files == ["two/prompt.md"]


def test_an_agent_is_found_by_its_content_or_named(make, new_repo):
    run = make({"prompt.md": PROMPT.strip()}, {"prompt.md": BETTER}, prepared={"agent_folder": "runs/a/project/agent"})
    repo = new_repo({"runs/a/project/agent/prompt.md": PROMPT.strip(), "runs/a/format.json": "{}"})
    with pytest.raises(BadInput, match="name its file or folder there with path="):
        run.ship(repo)
    assert run.ship(repo, "new", path="prompts/new.txt").files == ["prompts/new.txt"]
    for path in ("../out", ".git/hooks"):
        with pytest.raises(BadInput, match="is not among the repository's files"):
            run.ship(repo, path=path)
    repo.commit({"prompts/router.txt": PROMPT, "copy.txt": PROMPT})
    with pytest.raises(BadInput, match=r"several places \(copy.txt, prompts/router.txt\)"):
        run.ship(repo)
    repo.commit({"prompts/router.txt": EDITED, "copy.txt": None})
    assert repo.file(run.ship(repo).branch, "prompts/router.txt").decode() == BOTH


def test_code_is_found_after_a_move(make, new_repo):
    run, repo = make(CODE, {"helper.py": "A = 2\n"}), new_repo(under("bots/router", CODE) | {"docs/prompt.md": PROMPT})
    assert run.ship(repo).files == ["bots/router/helper.py"]
    with pytest.raises(BadInput, match="the agent is more than a prompt"):
        run.ship(repo, path="bots/router/task_agent.py")


@pytest.mark.parametrize("week", [0, 1, 2])
def test_a_successor_is_shipped_whole_whichever_seed_the_repository_holds(make, new_repo, week):
    seeds = [CODE, CODE | {"prompt.md": EDITED, "a.py": "A"}, CODE | {"prompt.md": BOTH, "b.py": "B"}]
    best = {"prompt.md": BOTH.replace("the ticket", "each ticket")}
    repo, run = new_repo(under("bot", seeds[week])), make(seeds[2], best, earlier=seeds[:2])
    assert ["held an older agent" in each for each in run.ship(repo, "b").notices] == [True] * (week < 2)
    held = repo.git("ls-tree", "--name-only", "b:bot").split()
    assert {path: repo.file("b", f"bot/{path}").decode() for path in held} == seeds[2] | best
    assert "best agent of the run `week-1`" in repo.message("b")


@pytest.mark.parametrize("result", ["Improved", "Inconclusive"])
def test_a_conflicting_edit_by_hand_is_replaced_only_if_the_agent_beat_that_very_edit(make, new_repo, tmp_path, result):
    by_hand = PROMPT.replace("Route it.", "Send it on.")
    with History(tmp_path / "history") as history:
        commit = history.commit({"prompt.md": File(by_hand.encode())}, None, "")
        inheritance = {"seed": {"run": "week-0", "index": 1}, "first_seed": commit, "has_baseline": True}
        controls = [{"name": "Production", "request": "", "commit": commit, "tree": ""}]
        run = make(
            *({"prompt.md": each} for each in (PROMPT, BETTER)),
            prepared={"inheritance": inheritance, "controls": controls},
            verdict={"controls": [{"name": "Production", "type": "Agent", "result": result}]},
        )
        asyncio.run(history.save(Bucket(tmp_path / "out"), commit, None))
    repo = new_repo({"bot/prompt.md": by_hand})
    if result == "Improved":
        branch = run.ship(repo).branch
        assert repo.file(branch, "bot/prompt.md").decode() == BETTER
        assert "replaces your edits in: `bot/prompt.md`" in repo.message(branch)
        repo.commit({"bot/prompt.md": by_hand.replace("on.", "along.")})
    with pytest.raises(BadInput, match="conflict with the repository's"):
        run.ship(repo, "later")


def test_a_week_without_a_gain_says_that_the_seed_was_never_merged(make, repo):
    inheritance = {"seed": {"run": "week-0", "index": 1}, "first_seed": "0", "has_baseline": True}
    run = make({"prompt.md": BETTER}, prepared={"inheritance": inheritance}, verdict={"convincing": False})
    shipped = run.ship(repo)
    assert (shipped.branch, "The seed is agent 1 of week-0, and your agent differed" in str(shipped)) == (None, True)


def test_the_message_has_the_verdict_and_no_task_and_nothing_live(make, new_repo, command):
    repo = new_repo(under("bot", CODE))
    hostile = "@octocat fixes #1 [skip ci] ![a](https://example.invalid/a) <b>\x1b[2J\n\nSigned-off-by: X"
    beaten = {"result": "Improved", "score": 0.6, "difference": 0.2, "low": 0.1, "high": 0.3, "cost": COST}
    failure = f"it failed on most tasks: KeyError {TASKS['test']}"
    verdict = {
        "convincing": False,
        "objections": [f"the control Mine did not run: {failure}"],
        "controls": [
            {"name": "Vote", "type": "Vote", "message": "3 samples a task", **beaten},
            {"name": "Mine", "type": "Agent", "result": "NotTested", "message": failure},
        ],
        "judges": [{"domain": "parity", "role": "judge", "model": "j", "message": "its agreement is 0.91"}],
        "cautions": [
            "parity: 9 of agent 1's 9 answers say 'Leeds is lovely', and none of the seed's; check that",
            f"parity: in 1 of the seed's 9 trials and 1 of agent 1's, it misread {TASKS['test']}",
            "parity: in 4 of the seed's 9 trials and 4 of agent 1's, a tool call was not recorded",
            hostile,
        ],
    }
    run = make(CODE, {"prompt.md": BETTER, "@me #2 `x`.txt": ""}, verdict=verdict, summary=f"Shorter. {hostile}")
    message = repo.message(run.ship(repo, unconvincing=True).branch)
    assert message.startswith(
        "Not convincing: agent 1 of tickets\n\n**Not convincing**\n\n- the control Mine did not run."
    )
    for part in (
        "+0.300, with a 95% interval of +0.180 to +0.420",
        "| Vote | 0.600 | 120 | $0.0020 | 0.4 | Improved +0.200 (+0.100 to +0.300) |",
        *("(3 samples a task)", "Mine did not run: it failed on most tasks.", "its agreement is 0.91", "$1.25"),
        *("answers say the same sentence", "a tool call was not recorded", "task `offline`", "Agent 1: Shorter."),
    ):
        assert part in message
    assert not re.search(r"Leeds|@\w|#\d|\[skip ci\]|://|\x1b|^#", message, re.MULTILINE)
    tokens = MarkdownIt("commonmark").enable("table").parse(message)
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    assert "table_open" in kinds
    assert not [each for each in kinds if re.match("link|image|html|heading", each)]
    assert repo.git("log", "--all", "--format=%(trailers)") == ""
    patch = command("export out --patch -")
    assert "a tool call was not recorded" in patch
    assert "Leeds" not in patch


@pytest.mark.parametrize(
    "summary",
    ["Helps Maria Lopez.", "See 88231.", "Send 'log in' to IT", "Knows reset password now", TASKS["train"][6:]],
)
def test_an_edits_summary_that_quotes_a_task_is_left_out(make, command, tmp_path, summary):
    make({"prompt.md": PROMPT}, {"prompt.md": BETTER}, summary=summary, verdict=False)
    command("report out --out r.md")
    written = (tmp_path / "r.md").read_text()
    assert "Agent 1's summary is left out" in written
    assert "agent 1 has no verdict yet, since the run is Running" in written


def test_another_agent_needs_the_flag_and_has_no_verdict(make, repo, command):
    make({"prompt.md": PROMPT}, {"prompt.md": BETTER}, {"prompt.md": BOTH})
    assert "the run tested agent 2. To ship it all the same, give --unconvincing" in command(
        "ship out 1 --repo repo", code=1
    )
    assert repo.git("branch") == "* main"
    command("ship out 1 --repo repo --branch b --unconvincing")
    assert repo.message("b").startswith("Not convincing: agent 1")
    assert not re.search(r"0\.800|0\.300|is convincing", repo.message("b"))


def test_a_quarantine_and_an_outdated_verdict_are_refused_whatever_the_flag(make, repo, command, tmp_path):
    make(
        {"prompt.md": PROMPT},
        {"prompt.md": BETTER},
        {"prompt.md": BOTH},
        {"prompt.md": "X"},
        steering={"quarantine": [2]},
    )
    assert f"hyperagents steer {tmp_path}/out --release 2" in command("ship out 3 --repo repo --unconvincing", code=2)
    assert "best is now agent 1. To renew it: hyperagents run" in command("ship out --repo repo --unconvincing", code=2)


def test_an_ensemble_is_refused(make, repo):
    domains = [{"name": "parity", "result": "Improved", "by_ensemble": True}]
    with pytest.raises(BadInput, match="scored as an ensemble"):
        make(CODE, {"prompt.md": BETTER}, verdict={"domains": domains}).ship(repo)


def test_a_run_with_no_better_child_has_nothing_to_ship(make, repo, command):
    make({"prompt.md": PROMPT}, verdict={"convincing": False, "objections": ["no child beat the seed"]})
    assert command("ship out --repo repo").startswith("Nothing to ship")


def test_a_pull_request_has_one_commit_on_the_right_base_and_can_be_tried_again(run, repo, home, command, tmp_path):
    assert "has no remote" in command("ship out --repo repo --pr", code=2)
    remote = repo.clone("remote", "--bare")
    repo.git("remote", "add", "origin", remote.folder)
    repo.git("switch", "-c", "develop")
    repo.commit({"README.md": "Newer.\n"})
    assert "push your own commits first" in command("ship out --repo repo --pr", code=2)
    assert repo.git("branch", "--list", "hyperagents/*") == ""
    repo.git("push", "origin", "develop")
    repo.write({".git/hooks/pre-push": File(b"#!/bin/sh\nexit 1\n", executable=True)})
    (home / "gh-error").write_text("log in first")
    assert "`gh pr create` failed: log in first" in command("ship out --repo repo --pr --branch b", code=2)
    (home / "gh-error").unlink()
    assert "Pull request: https://example.invalid/pull/7" in command("ship out --repo repo --pr --branch b")
    subject, _, body = remote.message("b").partition("\n\n")
    arguments = ["pr", "create", "--base", "develop", "--head", "b", "--title", subject, "--body-file", "-"]
    assert ((home / "gh-arguments").read_text().splitlines(), (home / "gh-body").read_text().strip()) == (
        arguments,
        body,
    )

    ci = remote.clone("ci", "--depth=1", "--branch=develop")
    ci.git("switch", "--detach")
    (home / "gh-error").write_text('a pull request for branch "b" already exists:\nhttps://example.invalid/pull/7\n')
    again = run.ship(ci, "b", pr=True)
    assert (again.commit, again.pull_request) == (repo.git("rev-parse", "b"), "https://example.invalid/pull/7")
    assert (home / "gh-arguments").read_text().splitlines() == arguments


def test_a_pull_request_needs_gh_before_anything_is_changed(run, repo, home, monkeypatch):
    (home / "bin" / "gh").unlink()
    (home / "bin" / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(home / "bin"))
    with pytest.raises(BadInput, match="needs GitHub's command `gh`"):
        run.ship(repo, pr=True)
    assert repo.git("branch") == "* main"


def test_an_evolved_prompt_file_and_its_successor_are_shipped_from_another_clone(new_repo, provider, tmp_path, capsys):
    def script(request):
        first, last = (request["messages"][n]["content"] for n in (0, -1))
        if is_probe(request):
            return None
        if request["model"] == "task":
            return replying("stop", ANSWERS[last] if "the ticket" in first else "no idea")
        return replying("stop", f'Clearer.\n<file name="prompt.md">\n{BETTER}</file>')

    provider.fault_for = script
    repo = new_repo({"prompts/router.txt": PROMPT, "prompts/copy.txt": PROMPT, ".gitignore": "runs/\n"})
    run = hyperagents.evolve(
        repo.folder / "prompts/router.txt",
        list(csv.DictReader(io.StringIO(TABLE))),
        model=provider.model("task"),
        meta_model=provider.model("meta"),
        budget=BUDGET,
        generations=1,
        out=repo.folder / "runs/a",
        spec={"verdict": {"controls": []}},
    )
    assert 'run.ship("."' in capsys.readouterr().out
    manifest = run.spec.but(continues={"archive": str(repo.folder / "runs/a")}, generations=0).wire()
    del manifest["agent"]["source"]
    manifest["domains"][0]["data"] = {"path": str(repo.folder / "runs/a/project/data/rows.jsonl")}
    successor = hyperagents.run(manifest, tmp_path / "b")
    clone = repo.clone("ci", "--depth=1")
    for each in (run, successor):
        branch = each.ship(clone, unconvincing=True).branch
        assert clone.changes(branch) == {"prompts/router.txt": "+1 -1"}
        assert clone.file(branch, "prompts/router.txt").decode() == BETTER
