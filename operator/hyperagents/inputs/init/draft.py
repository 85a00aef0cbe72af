"""Drafts a manifest for a project, and writes it."""

import math
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hyperagents.agents.prompt import EDITOR_PROMPT
from hyperagents.api.base import API_VERSION, BadInput, Json
from hyperagents.api.spec import OFFLINE, Model
from hyperagents.gateway.providers.output_limit import default_limit
from hyperagents.inputs.init.agents import TOOLS, FoundAgent, agent_lines, find_agent
from hyperagents.inputs.init.benchmarks import INPUTS, Benchmark, check_agent, find_benchmark
from hyperagents.inputs.init.data import DOMAIN_TYPE, FLAGS, FoundData, find_data
from hyperagents.inputs.init.lines import Line, Remarks, some, source_at
from hyperagents.inputs.init.models import PROVIDERS, choose_models, has_price, key_variable
from hyperagents.inputs.init.project import Project
from hyperagents.inputs.init.traces import (
    INPUT,
    TRACES,
    USUAL_CONTROLS,
    FoundTraces,
    are_traces,
    find_traces,
    new_agent,
    own_agent,
    write_seed,
)
from hyperagents.search.presets import PRESETS, preset_named, usual_children

FILE_NAME = "run.yaml"
DEFAULT_USD, DEFAULT_TOKENS = 20, 10_000_000
# By then the offline model has turned a sample's complaints into rules, and later children change nothing.
OFFLINE_CHILDREN = 6
KEYS_SECRET = "llm-keys"


@dataclass(frozen=True)
class Given:
    """What the user has chosen with flags."""

    data: Path | None = None
    options: Json = field(default_factory=dict)
    kind: str | None = None
    command: str | None = None
    model: str | None = None
    usd: float | None = None
    out: Path | None = None
    preset: str | None = None
    traces: bool = False


@dataclass(frozen=True)
class Draft:
    path: Path
    remarks: Remarks
    output_folder: Path
    """This is outside the agent's folder, so that a later run's agents cannot find the held-out labels in it."""
    is_in_containers: bool = False


def write_manifest(folder: Path, given: Given) -> Draft:
    path = given.out or folder / FILE_NAME
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder; name your project's folder, and give a table with --data")
    if not path.parent.is_dir():
        raise BadInput(f"--out: there is no folder {path.parent}; make it, or name another place")
    if os.path.lexists(path):
        raise BadInput(f"{path} exists, and init never overwrites; delete it, or name another file with --out")
    if given.usd is not None and not 0 < given.usd < math.inf:
        raise BadInput(f"--usd: {given.usd:g} is no budget; give a number of dollars above 0")
    home, remarks = Project(folder.resolve()), Remarks()
    agent = find_agent(home, given.kind, given.command, remarks)
    # A flag about columns means that the data is a table of labels, so do not look for a benchmark.
    benchmark = None if given.options or given.traces else find_benchmark(home, given.data, remarks)
    traces = None if benchmark else find_traces(home, given.data, given.options, given.traces, remarks)
    unwritten = None
    if traces and not (agent := own_agent(agent, traces, bool(given.kind or given.command), remarks)):
        agent = unwritten = new_agent(home, traces, remarks)
    if benchmark and agent and agent.kind == "prompt" and not given.kind:  # a prompt alone cannot solve such tasks
        agent = None
    if not agent:
        seed = "works with a shell and an editor" if benchmark else "makes one model call"
        remarks.guesses.append(f"Agent: the built-in seed, which {seed}. For your own, give --command.")
    if agent and benchmark:
        check_agent(agent, benchmark)
    data = benchmark or traces or _table(home, agent, given, remarks)
    text = _text(home, agent, data, given, path.parent.resolve(), remarks)
    if traces and unwritten:
        write_seed(unwritten, traces)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    is_taken = (agent and agent.project == home) or ((benchmark or traces) and data.path.resolve() == home.folder)
    output_folder = home.folder.parent / f"{home.folder.name}-run" if is_taken else home.folder / "out"
    return Draft(path, remarks, output_folder, benchmark is not None)


def _table(home: Project, agent: FoundAgent | None, given: Given, remarks: Remarks) -> FoundData:
    data = find_data(home, given.data, given.options, remarks)
    if agent and agent.project.folder.is_relative_to(data.path.resolve()):
        raise BadInput(
            f"the tables of the splits lie among the agent's own files in {data.path}, where it could read the labels; "
            "move them into a folder of their own, such as data/, or name one table with --data"
        )
    if given.options and are_traces(data.path):
        remarks.doubts.append(
            f"{data.path.name} holds traces. As a table, its ratings are ignored, and even a rejected reply "
            f"may become a right answer. To read it as traces, leave out {FLAGS[next(iter(given.options))]}."
        )
    if agent and (readable := [path.name for path in data.others if path.is_relative_to(agent.project.folder)]):
        remarks.doubts.append(f"Agents can read {some(readable)}. Move out of their folder whatever holds answers.")
    return data


def _control_lines(types: Sequence[str]) -> list[str]:
    listed = ", ".join(f"{{type: {type}}}" for type in types)
    return (
        ["  verdict:  # cheaper things that the best agent must beat too", f"    controls: [{listed}]"] if types else []
    )


def _text(
    home: Project,
    agent: FoundAgent | None,
    data: FoundData | FoundTraces | Benchmark,
    given: Given,
    base: Path,
    remarks: Remarks,
) -> str:
    models = choose_models(agent, home, given.model, remarks)
    if isinstance(data, Benchmark):
        type, options, values = data.type, list[Line](), Json(inputs=[INPUTS[data.type]])
        if models["task"] == OFFLINE:
            remarks.doubts.append("The offline model cannot use a shell, so it solves no such task. Give --model.")
    elif isinstance(data, FoundTraces):
        type, options = TRACES, _option_lines(data, given.options, remarks, is_seed=False)
        values = {"inputs": [INPUT], "scorer": "judge"}
    else:
        type, options = DOMAIN_TYPE, _option_lines(data, given.options, remarks, is_seed=not agent)
        values = {line.key: line.value for line in options}
    is_in_words = not isinstance(data, Benchmark)
    controls = data.controls if isinstance(data, FoundTraces) else USUAL_CONTROLS if is_in_words else ()
    own = []
    if agent:
        own.append(Line("source", source_at(agent.project.folder, base)))
        own += agent_lines(agent, home, base, values["inputs"], models["task"], remarks)
        if further := [role for role in models if role not in ("meta", "task")]:
            own.append(Line("models", further, "its code asks for these by name"))
    if values.get("scorer") == "judge":
        models["judge"] = models["meta"]
        if models["judge"] == OFFLINE:
            remarks.doubts.append(
                "The offline model judges only by comparing words. If it disagrees with people's ratings, the run "
                "stalls. For a real judge, give --model."
            )
    is_tool = agent is not None and agent.kind in TOOLS
    is_prompt = agent.kind == "prompt" if agent else is_in_words
    preset = given.preset or ("prompt" if is_tool or is_prompt else "code")
    search = preset_named(preset, "--preset")
    if not given.preset:
        remarks.guesses.append(f"The search is the preset {preset}. --preset chooses among {', '.join(PRESETS)}.")
    if is_prompt and search.get("metaAgent") == {"method": "Reflection"}:
        own.append(Line("editorPaths", [EDITOR_PROMPT], "the editor's own instruction, which it may improve"))
    children = OFFLINE_CHILDREN if type == TRACES and models["meta"] == OFFLINE else usual_children(search)
    long_winded = ("task",) if is_tool or not is_in_words else ()
    domain = [
        Line("name", TRACES if type == TRACES else _name(data.path.stem, "tasks")),
        Line("type", type),
        Line("data", source_at(data.path, base)),
    ]
    if is_tool:
        domain.append(Line("concurrency", 2, "each task is a large process"))
    return "\n".join(
        [
            "# Drafted by `hyperagents init`. After an edit, check it with `hyperagents validate`.",
            *_key_comment(models, remarks),
            f"apiVersion: {API_VERSION}",
            "kind: EvolutionRun",
            Line("metadata", {"name": _name(home.folder.name, "my-agent")}).text(),
            "spec:",
            f"  generations: {children}  # children to attempt",
            "  preflight: Strict  # stall if the agent crashes on every task, before any child is paid for",
            *_indented(2, _budget(models, given.usd)),
            "  models:  # meta edits the agent, and task answers its calls",
            *_indented(4, [Line(role, model_entry(name, role in long_winded)) for role, name in models.items()]),
            *(["  agent:", *_indented(4, own)] if own else []),
            *([f"  search:  # the preset {preset}"] if search else []),
            *_indented(4, [Line(setting, value) for setting, value in search.items()]),
            *_control_lines(controls),
            "  domains:",
            f"    - {domain[0].text()}",
            *_indented(6, domain[1:]),
            *(["      options:"] if options else []),
            *_indented(8, options),
            "",
        ]
    )


def _option_lines(data: FoundData | FoundTraces, given: Json, remarks: Remarks, *, is_seed: bool) -> list[Line]:
    lines = [Line(option, value) for option, value in given.items()]
    for guess in data.guesses:
        if guess.option == "showLabels" and not is_seed:
            continue  # the user's own agent expects no further input
        lines.append(line := Line(guess.option, guess.value, guess.why))
        remarks.guesses.append(f"{Line(line.key, line.value).text()} ({guess.why}).")
        if guess.rivals:
            rivals, flag = some([*map(repr, guess.rivals)]), FLAGS[guess.option]
            remarks.doubts.append(
                f"The {guess.option} is taken to be {guess.value!r}, but could be {rivals}. {flag} settles it."
            )
    return lines


def _budget(models: dict[str, str], usd: float | None) -> list[Line]:
    if unpriced := [name for name in models.values() if not has_price(name)]:
        if usd:
            raise BadInput(f"--usd: litellm has no price for {unpriced[0]}; leave it out, for a budget in tokens")
        return [Line("budget", {"tokens": DEFAULT_TOKENS}, "a hard limit; for dollars, give each model a price")]
    is_free = set(models.values()) == {OFFLINE} and not usd
    return [] if is_free else [Line("budget", {"usd": usd or DEFAULT_USD}, "a hard limit")]


def model_entry(name: str, is_long_winded: bool = False) -> Json:
    model: Json = {"name": name}
    if (provider := name.partition("/")[0]) in PROVIDERS:
        model["apiKeyFrom"] = {"name": KEYS_SECRET, "key": provider}
    if is_long_winded and name != OFFLINE:
        model["maxOutputTokens"] = default_limit(Model(name=name), writes_much=True)
    return model


def _key_comment(models: dict[str, str], remarks: Remarks) -> list[str]:
    providers = [each for each in PROVIDERS if any(name.startswith(f"{each}/") for name in models.values())]
    if unset := [key_variable(each) for each in providers if not os.environ.get(key_variable(each))]:
        remarks.doubts.append(f"Export {' and '.join(unset)} before you run it; a .env file is not read.")
    variables = " and ".join(map(key_variable, providers))
    return (
        [f"# Keys come from {variables} on this machine, and from the Secret {KEYS_SECRET} on a cluster."]
        if providers
        else []
    )


def _indented(spaces: int, lines: list[Line]) -> list[str]:
    return [" " * spaces + line.text() for line in lines]


def _name(words: str, otherwise: str) -> str:
    letters = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode().lower()
    name = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", letters))
    return name[:40].rstrip("-") or otherwise
