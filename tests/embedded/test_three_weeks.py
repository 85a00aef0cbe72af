"""A team's first three weeks, from traces to a second pull request, by the command line alone."""

import json
import re
import subprocess
import sys
from itertools import product

import yaml

import hyperagents
from support.chat_logs import write
from support.provider import is_probe, replying
from support.shipping import Repo, own_git_settings

PROMPT = "You work at the help desk of a lamp shop.\nBe brief.\n"
POLICY = {
    "warranty": "The warranty lasts two years.",
    "delivery": "Delivery takes a week.",
    "invoice": "Each invoice is under Orders.",
    "discount": "Students get a discount.",
}
ITEMS = [
    " ".join(each) for each in product(("red", "tall", "old", "glass", "brass"), ["lamp", "shade", "bulb", "stand"])
]
NO_HELP = "I cannot say."


def traces(week, prompt, topics):
    """Production knows what its prompt says. For the rest, staff step in half of the time."""
    for number, (item, topic) in enumerate(product(ITEMS, topics)):
        went_well = POLICY[topic] in prompt or number // len(topics) % 2 == 0
        messages = [
            {"role": "system", "content": prompt},
            {"role": "user", "content": f"What about the {topic} for my {item}, order {week}{number:03}?"},
            {"role": "assistant", "content": POLICY[topic] if went_well else NO_HELP},
        ]
        rating = {"thumbs": "up"} if went_well else {"thumbs": "down", "comment": f"Say: {POLICY[topic]}"}
        yield {"conversation_id": f"w{week}-{number}", "timestamp": 1_770_000_000 + week * 604_800 + number} | {
            "messages": messages,
            **rating,
        }


def scripted(request):
    if is_probe(request):
        return None
    first, last = (request["messages"][n]["content"] for n in (0, -1))
    if request["model"] == "editor":
        prompt = re.search(r'<file name="prompt.md">\n(.*?)</file>', first, re.DOTALL)[1].rstrip("\n")
        lacking = [fact for fact in POLICY.values() if f"Say: {fact}" in first and fact not in prompt]
        return replying("stop", '<file name="prompt.md">\n' + "\n".join([prompt, *lacking]) + "\n</file>")
    fact = POLICY[re.search(r"What about the (\w+)", last)[1]]
    if request["model"] == "judge":
        return replying("stop", "CORRECT" if fact in last.rpartition("The answer to judge")[2] else "INCORRECT")
    return replying("stop", fact if fact in first.splitlines() else NO_HELP)  # it learns nothing from examples


def test_three_weeks(tmp_path, provider, monkeypatch):
    own_git_settings(tmp_path / "home", monkeypatch)
    provider.fault_for = scripted
    repo, remote = Repo(tmp_path / "desk", {".gitignore": "*.jsonl\n", "README.md": "The desk.\n"}), tmp_path / "remote"
    repo.git("init", "--bare", remote)
    repo.git("remote", "add", "origin", remote)

    def command(*arguments, code=0):
        argv = [sys.executable, "-c", "from hyperagents.cli.main import main; main()", *map(str, arguments)]
        done = subprocess.run(argv, cwd=repo.folder, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def ship(run, branch):
        """Gives the lines that the pushed branch adds, and merges it as GitHub's squash does."""
        before = repo.git("status", "--porcelain", "--branch"), repo.git("rev-parse", "HEAD")
        command("ship", run, "--repo", ".", "--branch", branch, "--pr")
        assert (repo.git("status", "--porcelain", "--branch"), repo.git("rev-parse", "HEAD")) == before
        assert Repo(remote).git("rev-parse", f"{branch}^") == before[1]
        assert Repo(remote).changes(branch) == {"agent/prompt.md": "+2 -0"}
        body = (tmp_path / "home/gh-body").read_text()
        assert all(needed in body for needed in ("95%", "FewShot", "agreement"))
        assert "What about the" not in body + repo.message(branch)
        added = {line[1:] for line in repo.git("diff", "HEAD", branch).splitlines() if re.match(r"\+\w", line)}
        repo.git("merge", "--squash", branch)
        repo.git("commit", "-m", f"Merge {branch}")
        repo.git("push", "origin", "main")
        return added

    # Week 1: traces, a run, and a pull request.
    write(repo.folder / "traces.jsonl", traces(1, PROMPT, ["warranty", "delivery"]))
    command("init", "--data", "traces.jsonl", "--model", "offline")
    manifest = yaml.safe_load((repo.folder / "run.yaml").read_text())
    models = {"task": provider.model("clerk"), "meta": provider.model("editor"), "judge": provider.model("judge")}
    manifest["spec"] |= {"models": models, "budget": {"tokens": 10**7}, "generations": 1}
    repo.commit({"run.yaml": yaml.safe_dump(manifest)})
    repo.git("push", "--set-upstream", "origin", "main")
    command("run", "run.yaml", "--out", week1 := tmp_path / "week1")
    assert ship(week1, "week1") == {POLICY["warranty"], POLICY["delivery"]}
    shipped = (repo.folder / "agent/prompt.md").read_text()

    # Week 2: a bad edit by hand is stopped, and a harmless one passes.
    provider.requests.clear()
    repo.write({"agent/prompt.md": shipped.replace(POLICY["delivery"], "Never talk about dates.")})
    result = json.loads(command("check", "run.yaml", "--baseline", "origin/main", "--format", "json", code=1))
    assert result["result"] == "Regressed"
    assert "delivery for my" in json.dumps(result)
    assert "warranty for my" not in json.dumps(result)
    repo.write({"agent/prompt.md": shipped})
    command("check", "run.yaml", "--baseline", "origin/main")
    asked = set(map(int, re.findall(r"order 1(\d+)", json.dumps(provider.requests))))
    assert 0 < max(asked) < 2 * len(ITEMS) * 2 / 3  # the newest third is the test split
    repo.commit({"README.md": "The help desk.\n"})
    repo.git("push", "origin", "main")

    # Week 3: only the new traces, which the shipped prompt made, and another model.
    provider.requests.clear()
    stored = {path: path.read_bytes() for path in week1.rglob("*") if path.is_file()}
    write(repo.folder / "new.jsonl", traces(3, shipped, list(POLICY)))
    repo.write({"agent/prompt.md": shipped.replace("\n", "\r\n")})  # as a checkout on Windows has it
    command("continue", week1, "--out", week3 := tmp_path / "week3", "--data", "new.jsonl", "--model", "openai/clerk2")
    repo.write({"agent/prompt.md": shipped})
    assert {request["model"] for request in provider.requests} == {"clerk2", "editor", "judge"}
    assert {path: path.read_bytes() for path in week1.rglob("*") if path.is_file()} == stored
    verdict = hyperagents.load(week3).verdict
    assert (verdict.convincing, verdict.best_score) == (True, 1)
    assert 0.5 <= verdict.seed_score < 1  # the seed is what week 1 shipped
    assert "Production" not in [control.name for control in verdict.controls]
    assert ship(week3, "week3") == {POLICY["invoice"], POLICY["discount"]}
    assert Repo(remote).file("main", "agent/prompt.md").decode().strip() == hyperagents.load(week3).prompt.strip()
