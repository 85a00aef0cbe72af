"""Runs on the table benchmarks, and on domains that grade with a model."""

import json

import pytest

from support import benchmarks
from support.manifests import OFFLINE, agent_files, documents

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]
LEARN_TO_PROVE = """
Path("task_agent.py").write_text(Path("task_agent.py").read_text().replace("obvious", "QED"))
Path("seen").write_text(subprocess.getoutput(f"grep -rh '' {eval_path}"))
"""


def run_on(domains, **spec):
    run = documents(**spec)
    run[0]["spec"]["domains"] = domains
    return run


def judged(provider):
    return {"budget": {"tokens": 10**7}, "models": {"meta": OFFLINE, "task": OFFLINE, "judge": provider.model("judge")}}


def test_one_run_makes_a_child_on_all_three_presets(workplace):
    names = ("paper_review", "search_arena", "imo_grading")
    domains = [
        {"name": name, "data": {"path": str(getattr(benchmarks, name)(workplace.folder))}, "options": {"perSplit": 8}}
        for name in names
    ]
    objects = workplace.run(run_on(domains))
    assert (objects.outcomes, [each["name"] for each in objects.status["verdict"]["domains"]]) == (
        ["Scored"] * 2,
        list(names),
    )
    assert objects.scores[1] > objects.scores[0]
    seed = json.loads(workplace.command("scores", "out", "0", "-o", "json"))["domains"]
    assert seed["imo_grading"]["test"]["normalized_mean_absolute_error"] == 1
    assert seed["paper_review"]["train"]["commonest_label_score"] == 0.5
    assert workplace.command("domain", "check", "run.yaml").count("24 of 24") == 6


def test_a_judge_marks_proofs_and_the_meta_agent_sees_no_reference(workplace, provider):
    domains = [{"name": "imo_proof", "data": {"path": str(benchmarks.imo_proof(workplace.folder))}}]
    agent = agent_files('return "It is obvious", []', LEARN_TO_PROVE)
    workplace.run(run_on(domains, agent=agent), code=2)
    assert "add spec.models.judge" in workplace.output
    objects = workplace.run(run_on(domains, agent=agent, **judged(provider)))
    assert (objects.scores, objects.status["verdict"]["bestScore"]) == ([0, 1], 1)
    assert objects.status["spend"]["tokens"] == provider.tokens
    seen = (workplace.export() / "seen").read_text()
    assert ("Marked as incorrect" in seen, "REFERENCE" in seen) == (True, False)


def test_an_agent_of_another_run_marks_proofs_with_the_judge_model(workplace, provider):
    grader = """
        if inputs["domain"] == "imo_proof_grading":
            from urllib.request import Request, urlopen
            body = json.dumps({"messages": [{"role": "user", "content": inputs["solution"]}]}).encode()
            key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
            urlopen(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, key))
        return ("correct" if "REF" in inputs["student_answer"] else "partial"), []
    """
    improve = """Path("task_agent.py").write_text(Path("task_agent.py").read_text().replace("partial", "almost"))"""
    domains = [{"name": "imo_grading", "data": {"path": str(benchmarks.imo_grading(workplace.folder, 5))}}]
    workplace.run(run_on(domains, agent=agent_files(grader, improve)))
    workplace.out.rename(workplace.folder / "grading")

    def proofs(generation):
        domain = {"name": "imo_proof", "data": {"path": str(benchmarks.imo_proof(workplace.folder))}}
        domain["grader"] = {"archive": "grading", "generation": generation}
        models = {"meta": OFFLINE, "task": OFFLINE, "judge": provider.model("marker")}
        return run_on([domain], agent=agent_files(), generations=0, budget={"tokens": 10**6}, models=models)

    workplace.run(proofs(9), code=2)
    assert "spec.domains[0].grader.generation: the run trial has no scored agent 9" in workplace.output
    assert workplace.run(proofs(1)).scores == [pytest.approx(6 / 7)]
    assert [(call["model"], call["last"]["content"][:9]) for call in provider.calls] == [("marker", "REFERENCE")] * 4
    assert "4 of 4 reference answers get full marks" in workplace.command("domain", "check", "run.yaml")


def test_a_judge_scores_a_table_and_an_answer_that_it_refuses_scores_zero(workplace, provider):
    table = "text,label,split\n" + "".join(f"Greet {n},Hello there,train\n" for n in range(4))
    agent = agent_files('return ("Go away" if inputs["text"].endswith("3") else "Hi. QED"), []')
    domain = {"options": {"scorer": "judge", "rubric": "It must be polite."}}
    provider.faults = [{}, {"status": 400, "message": "This model's maximum context length is 8 tokens"}]
    run = documents(agent=agent, table=table, generations=0, domain=domain | {"concurrency": 1}, **judged(provider))
    objects = workplace.run(run)
    results = workplace.results(objects.generations[0]["status"]["commit"], "train")
    assert [result["score"] for result in results] == [
        float(n != 1 and r["task"] != "4") for n, r in enumerate(results)
    ]
    assert "judge model refused its answer" in results[1]["feedback"]
    assert "It must be polite." in provider.calls[0]["last"]["content"]


def test_the_real_proofs_pass_domain_check_under_a_scripted_judge(workplace, provider):
    workplace.write(
        run_on([{"name": "imo_proof", "data": {"path": str(benchmarks.real_proofbench())}}], **judged(provider))
    )
    assert "60 of 60 reference answers get full marks; 60 of 60" in workplace.command("domain", "check", "run.yaml")
    assert len(provider.calls) == 60
