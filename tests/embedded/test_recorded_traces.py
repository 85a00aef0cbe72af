"""From the real OpenTelemetry instrumentation to a verdict, with no credential stored or sent on the way."""

import json
import subprocess

import hyperagents
from support import traced_agent as shop
from support.chat_logs import chat, used
from support.provider import is_probe, replying

KEY = "ghp_" + "aB3dE6gH9" * 4
ADVICE = "Say where the order is."


def scripted(request):
    """The editor fixes the prompt only if it reads a customer's complaint."""
    if is_probe(request):
        return None
    messages, text = request["messages"], json.dumps(request["messages"])
    if request["model"] == "editor":
        advice = ADVICE if shop.COMPLAINT in text else "Be kind."
        return replying("stop", f'<file name="prompt.md">\n{shop.SYSTEM} {advice}\n</file>')
    if request["model"] == "grader":
        answer = text.rpartition("The answer to judge")[2]
        return replying("stop", "CORRECT" if "Depot" in answer or "welcome" in answer else "INCORRECT")
    if messages[-1]["role"] == "tool":
        place = json.loads(messages[-1]["content"])["place"]
        return replying("stop", f"It is in {place}." if ADVICE in messages[0]["content"] else "Please wait.")
    return shop.production_model(request)


def everything_in(folder):
    """Git compresses the agents' files, so they are read with git too."""
    content = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    for repository in (path.parent for path in folder.rglob("HEAD") if (path.parent / "objects").is_dir()):
        content += subprocess.check_output(["git", "-C", repository, "cat-file", "--batch-all-objects", "--batch"])
    return content.decode(errors="replace")


def test_an_agent_evolves_from_the_traces_that_it_recorded(tmp_path, provider, workplace):
    shop.record(provider, tmp_path, {"span_only": 45, "event_only": 48}, KEY)
    assert KEY in everything_in(tmp_path / "span_only")
    provider.fault_for = scripted
    run = hyperagents.evolve(
        shop.SYSTEM,
        tmp_path / "span_only",
        rubric="Resolves the request.",
        model=provider.model("clerk"),
        meta_model=provider.model("editor"),
        judge_model=provider.model("grader"),
        budget={"tokens": 10**8},
        generations=1,
        out=tmp_path / "out",
    )
    verdict = run.verdict
    assert (verdict.result, verdict.seed_score, verdict.best_score, verdict.objections) == ("Improved", 0.5, 1, [])
    assert ADVICE in (run.save(tmp_path / "best") / "prompt.md").read_text()

    said = workplace.command("eval", tmp_path / "out", "best", "--data", tmp_path / "event_only")
    assert "credentials that were masked: 1" in said
    workplace.command("export", tmp_path / "out", "--git", tmp_path / "out/agents")
    assert {request["model"] for request in provider.requests} == {"clerk", "editor", "grader"}
    for text in (everything_in(tmp_path / "out"), json.dumps(provider.requests)):
        assert "My key is [secret-" in text
        assert KEY not in text


def test_rows_that_are_given_in_memory_are_stored_masked(tmp_path):
    rows = [chat(n, steps=used("log_in", {"password": "swordfish"}, KEY)) for n in range(6)]
    for _ in range(2):  # the second call goes on with the same run
        hyperagents.evolve("Help.", rows, model="offline", generations=0, out=tmp_path / "out")
    stored = everything_in(tmp_path / "out")
    assert [text in stored for text in ("question 5.0", KEY, "swordfish")] == [True, False, False]
