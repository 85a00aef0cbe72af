"""Rewords the engine's messages for a Python caller, who passed arguments and not flags or a manifest."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from hyperagents.api.base import BadInput, Json

FLAGS = {
    "--no-sandbox": "no_sandbox=True",
    "--out": "out",
    "--rootfs": "rootfs",
    "another `hyperagents run`": "another run",
    "apiKeyFrom, or under `hyperagents run` the variable": "the environment variable",
}


@dataclass(frozen=True)
class Words:
    names: Mapping[str, str]
    """Maps the engine's name for each setting to the caller's name. Nested fields become the keys of a dict."""

    def say(self, message: str) -> str:
        def translated(found: re.Match[str]) -> str:
            keys = found[2].split(".")[1:]
            return self.names[found[1]] + "".join(f'["{key}"]' for key in keys)

        longest_first = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        return re.sub(rf"(?<![-\w./])({longest_first})((?:\.[a-z]\w*)*)(?![-\w/])", translated, message)

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            raise BadInput(self.say(str(error))) from None


RUN_WORDS = Words(FLAGS)
SHIP_WORDS = Words(
    {
        "--repo": "repo",
        "--branch": "branch",
        "--path": "path=",
        "--pr": "pr=True",
        "--unconvincing": "unconvincing=True",
    }
)


def evolve_words(
    model: str | Json,
    meta_model: str | Json | None,
    rows_file: str | None,
    user_model: str | Json | None = None,
    judge_model: str | Json | None = None,
) -> Words:
    """The names for `evolve`. A field without its own argument is named through `spec`.

    `rows_file` is the file to which the caller's rows were written.
    """
    meta, domain = "meta_model" if meta_model else "model", "spec.domains[0]"
    user = "user_model" if user_model else "model"
    names = {
        "spec": "spec",
        "spec.agent.source": "agent",
        "spec.budget": "budget",
        "spec.budget.usd": "budget",
        "spec.generations": "generations",
        "spec.models.task": "model",
        "spec.models.task.name": "model" if isinstance(model, str) else 'model["name"]',
        "spec.models.meta": meta,
        "spec.models.meta.name": meta if isinstance(meta_model or model, str) else f'{meta}["name"]',
        "spec.models.judge": "judge_model" if judge_model else meta,
        "spec.models.secondJudge": "second_judge",
        "spec.models.user": user,
        "spec.models.user.name": user if isinstance(user_model or model, str) else f'{user}["name"]',
        f"{domain}.options.user": "user",
        f"{domain}: options.user": "user",
        f"{domain}: tools": "tools",
        "options.user": "user",
        f"{domain}.data": "data",
        f"{domain}.code": "metric",
        f"{domain}.options": "options",
        f"{domain}.options.label": "label",
        f"{domain}.options.inputs": "inputs",
        f"{domain}: options": "options",
        f"{domain}: options.label": "label",
        f"{domain}: options.inputs": "inputs",
        f"{domain}: data": "data",
        "options": "options",
        "options.label": "label",
        "options.inputs": "inputs",
    }
    return Words(FLAGS | names | ({rows_file: "the table"} if rows_file else {}))
