"""The polyglot domain in its sandbox image, on a real cluster."""

import base64
import json
import shutil
from pathlib import Path

import pytest
import yaml

from support.exercises import DOUBLES, solution, write_doubles, write_exercises, writes
from support.manifests import ROOT, agent_files, config_map, documents, real_benchmark

pytestmark = pytest.mark.timeout(1200)
ONE_IN_EACH_LANGUAGE = [f"{language}__double" for language in DOUBLES]


def upload(cluster, name, archive):
    packed = base64.b64encode(Path(archive).read_bytes()).decode()
    cluster.apply([config_map(name, {}) | {"binaryData": {"all.tar.gz": packed}}], "--server-side")
    return {"configMap": {"name": name, "key": "all.tar.gz"}}


def evolve(cluster, name, archive, answers, options):
    """The script knows the answers, and gives them once the meta agent has put USE ANSWERS in the prompt."""
    model = cluster.start_provider(f"{name}-coder", answers=answers)
    run = yaml.safe_load((ROOT / "manifests/polyglot.yaml").read_text())
    run["metadata"]["name"] = name
    run["spec"] |= {"generations": 1, "budget": {"tokens": 10**7}}
    run["spec"]["models"] = {"meta": model("shell"), "task": model("lookup")}
    run["spec"]["agent"] = {"instructions": "<<<echo USE ANSWERS >> prompt.md>>>"}
    run["spec"]["domains"][0]["data"] = upload(cluster, f"{name}-exercises", archive)
    run["spec"]["domains"][0]["options"] |= options
    cluster.apply([run])
    verdict = cluster.wait(name, "Succeeded", 900)["verdict"]
    assert cluster.objects(name).scores == [0, 1]
    return verdict["seedScore"], verdict["bestScore"], verdict["tasks"]


@pytest.mark.thorough
def test_a_child_solves_an_exercise_in_every_language(cluster, tmp_path):
    root = write_doubles(write_exercises(tmp_path / "own"))
    answers = {f'"solution_files": ["{double.file}"': double.solution(double.right) for double in DOUBLES.values()}
    answers |= {f'["{name}.py"]': {f"{name}.py": solution(name)} for name in ("square", "negate")}
    archive = shutil.make_archive(str(root), "gztar", root)
    assert evolve(cluster, "polyglot-own", archive, answers, {"train": ONE_IN_EACH_LANGUAGE}) == (0, 1, 2)


@pytest.mark.thorough
def test_a_child_solves_the_real_python_exercises(cluster, tmp_path):
    answers = {}
    for config in real_benchmark().glob("python/exercises/practice/*/.meta/config.json"):
        (name,) = json.loads(config.read_text())["files"]["solution"]
        answers[f'["{name}"]'] = {name: config.with_name("example.py").read_text()}
    archive = shutil.make_archive(str(tmp_path / "real"), "gztar", real_benchmark(), "python")
    assert evolve(cluster, "polyglot-real", archive, answers, {"languages": ["python"]}) == (0, 1, 23)


@pytest.mark.thorough
def test_an_early_exit_scores_only_under_the_papers_rules(cluster, tmp_path):
    root = write_doubles(tmp_path / "own")
    data = upload(cluster, "polyglot-exits-exercises", shutil.make_archive(str(root), "gztar", root))
    agent = agent_files(writes({language: {double.file: double.exit_early} for language, double in DOUBLES.items()}))
    domains = [
        {"name": rules, "type": "polyglot", "data": data, "options": {"train": ONE_IN_EACH_LANGUAGE, "ruleset": rules}}
        for rules in ("strict", "paper")
    ]
    cluster.apply(documents("polyglot-exits", agent=agent, generations=0, domains=domains))
    cluster.wait("polyglot-exits", "Succeeded", 900)
    evaluations = cluster.objects("polyglot-exits").evaluations.values()
    scores = {found["spec"]["domain"]: found["status"]["splits"]["train"]["score"] for found in evaluations}
    assert scores == {"strict": 0, "paper": 1}
