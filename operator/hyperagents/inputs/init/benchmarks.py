"""Detects whether a project's tasks are a benchmark that runs in containers, and not a table of labels."""

import os
from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.spec import DomainSpec
from hyperagents.domain.registry import make_domain
from hyperagents.inputs.init.agents import TOOLS, FoundAgent
from hyperagents.inputs.init.data import MOST_TRIED, candidates
from hyperagents.inputs.init.lines import Remarks, some
from hyperagents.inputs.init.project import Project

# By domain, the input that holds a task's text.
INPUTS = {"harbor": "instruction", "swebench": "problem_statement"}
TASK_FILES = ("task.toml", "task.yaml")


@dataclass(frozen=True)
class Benchmark:
    type: str
    path: Path


def find_benchmark(home: Project, given: Path | None, remarks: Remarks) -> Benchmark | None:
    places = [Path(os.path.abspath(given))] if given else [*_folder_of_tasks(home), *candidates(home)[:MOST_TRIED]]
    domains = {name: make_domain(DomainSpec(name=name), None, "init") for name in INPUTS}
    for place in filter(os.path.exists, places):
        if type := next((name for name, domain in domains.items() if domain.recognizes(place)), None):
            remarks.guesses.append(f"Tasks: {place.name}, for the domain {type}. Each runs in its own container.")
            if rivals := [str(p.relative_to(home.folder)) for p in places if not p.is_relative_to(place)]:
                remarks.doubts.append(f"The tasks could also be {some(rivals)}. --data settles it.")
            return Benchmark(type, place)
    return None


def check_agent(agent: FoundAgent, benchmark: Benchmark) -> None:
    if agent.kind in (*TOOLS, "node"):
        raise BadInput(
            f"the agent of {agent.mark} needs a program that a task's image may lack, so init cannot draft it. "
            "Start from manifests/harbor-codex.yaml, which mounts a static build, or give --kind seed"
        )
    if agent.project.folder.is_relative_to(benchmark.path.resolve()):
        raise BadInput(
            f"the tasks lie among the agent's own files in {benchmark.path}, where it could read their tests; "
            "move them into a folder of their own, such as tasks/, or give --kind seed"
        )


def _folder_of_tasks(home: Project) -> list[Path]:
    tasks = [(home.folder / name).parent for name in home.files if Path(name).name in TASK_FILES]
    return [Path(os.path.commonpath([each if each == home.folder else each.parent for each in tasks]))] if tasks else []
