"""Writes the manifest and the files of an `evolve` call into its run's folder, and runs that."""

import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from hyperagents.agents import placeholders
from hyperagents.agents.prompt import DOMAIN, EXAMPLES, PROMPT, TASK_AGENT
from hyperagents.api.base import AGENT_PATH_ANNOTATION, API_VERSION, LOCAL_ONLY_LABEL, BadInput, Json
from hyperagents.api.spec import OFFLINE, Model
from hyperagents.archive import layout
from hyperagents.archive.tree import File, Tree, read_tree, write_tree
from hyperagents.client.events import Event
from hyperagents.client.evolve.conversation import Tools, check_conversation
from hyperagents.client.evolve.data import ROWS, masked, rows_as_files
from hyperagents.client.evolve.editor_settings import with_editor_settings
from hyperagents.client.evolve.judging import (
    check_rubric,
    controls_of_traces,
    has_column,
    only_column,
    reads_as_traces,
)
from hyperagents.client.evolve.metric import code_for
from hyperagents.client.evolve.successor import evolve_successor, refuse_changes
from hyperagents.client.fields import merged
from hyperagents.client.project import FOLDER, MANIFEST, begun_spec, name_for
from hyperagents.client.python_words import evolve_words
from hyperagents.client.run import Run, load
from hyperagents.client.start import as_documents, run_to_end
from hyperagents.client.successor.request import Request
from hyperagents.embedded.engine import claim
from hyperagents.embedded.isolation import SandboxFlags
from hyperagents.gateway.providers.unsent import will_drop_temperature
from hyperagents.inputs.files import with_moved_sources
from hyperagents.inputs.init.draft import model_entry
from hyperagents.inputs.init.traces import TRACES
from hyperagents.inputs.manifest import load_manifest, manifest_of
from hyperagents.inputs.sources import path_in_repository
from hyperagents.reconcile.driver import check_unchanged
from hyperagents.search.presets import as_begun, preset_named, usual_children
from hyperagents.verdict.controls import why_no_vote

RECORDED_REPLIES = ("output", "outputs", "response", "completion", "reply")
AS_A_TABLE = (
    "The data holds traces. With `label` it is read as a table, so its ratings are ignored, and even a reply "
    "that people rejected may become a right answer. Leave out `label`, or give traces=False."
)
PathLike = str | os.PathLike[str]


class _Default(str):
    """Tells a default from the same text when the caller gives it."""


USUAL_LABEL = _Default("label")


def evolve(
    agent: PathLike | Run,
    data: Any = None,
    label: str | None = USUAL_LABEL,
    inputs: Sequence[str] | None = None,
    metric: Callable[..., Any] | None = None,
    *,
    model: str | Json | None = None,
    budget: float | Json | None = None,
    out: PathLike,
    meta_model: str | Json | None = None,
    tools: Tools | None = None,
    user: str | None = None,
    user_model: str | Json | None = None,
    rubric: str | None = None,
    judge_model: str | Json | None = None,
    second_judge: str | Json | None = None,
    traces: bool | None = None,
    generations: int | None = None,
    preset: str | None = None,
    options: Json | None = None,
    spec: Json | None = None,
    on_event: Callable[[Event], None] | None = None,
    progress: bool = True,
    no_sandbox: bool = False,
) -> Run:
    """Improves a prompt, or the agent in a folder, on a table or traces. Call it again with the same `out` to go on.

    `data` is a list of dicts, a DataFrame or a file. The agent gets the columns `inputs`, by default all but `label`.
    Without a label, `inputs` or the prompt's placeholders must name them.
    `metric(row, answer)` returns a score from 0 to 1, or a score and feedback; without it, an answer must equal the
    label. `budget` is in dollars. `preset` is the way of searching: by default `prompt` for a prompt, and `code` for a
    folder. `options` are those of the `labels` domain, and `spec` has further fields of the manifest, which is kept as
    `out/project/run.yaml`.

    `tools` is a class, made from the row for each trial, whose public methods are the agent's tools; or a list of
    functions. `user` is a simulated user's scenario, with columns in braces, and `user_model` plays it: by default
    `model`. With either, the agent gets only the columns that `inputs` or the prompt name. A metric with a third
    argument gets the trial's trajectory.

    With a `rubric`, a judge grades the answers, and a table needs no label. `judge_model` is by default `meta_model`.
    A `second_judge` grades only for the verdict. Traces are recognised by their content, unless `label`, `inputs` or
    `metric` is given, or `traces` is True or False. `options` are then those of the `traces` domain.

    With a Run as `agent`, the new run is its successor, and has its settings and a fresh budget of the same size.
    `data` is then the whole data or only the new rows. It, `model`, `meta_model`, `budget`, `generations` and `spec`
    are optional changes.
    """
    data = [dict(row) if isinstance(row, Mapping) else row for row in data] if isinstance(data, Iterator) else data
    limits = None if budget is None else dict(budget) if isinstance(budget, Mapping) else {"usd": budget}
    if isinstance(agent, Run):
        of_tasks: Json = {"label": None if label is USUAL_LABEL else label or "", "inputs": _columns(inputs) or None}
        of_tasks |= {"metric": metric, "tools": tools, "user": user, "rubric": rubric, "traces": traces}
        others = {"user_model": user_model, "judge_model": judge_model, "second_judge": second_judge}
        refuse_changes(agent, {**of_tasks, **others, "preset": preset, "options": options})
        request = Request(model=model, meta_model=meta_model, generations=generations, budget=limits, spec=spec or {})
        folder, flags = Path(out).expanduser(), SandboxFlags(no_sandbox)
        return evolve_successor(agent, data, request, folder, flags, on_event, progress=progress)
    if data is None:
        raise BadInput("data: give a list of dicts, a DataFrame or a file; only a successor of a Run needs none")
    if model is None:
        raise BadInput("model: give one such as 'openai/gpt-6-luna'; only a successor of a Run needs none")
    check_rubric(rubric, metric, options := dict(options or {}))
    named_label = None if label is USUAL_LABEL else label or None
    for_tables = {"label": named_label, "inputs": inputs, "metric": metric, "tools": tools, "user": user}
    is_traces = reads_as_traces(data, traces, for_tables, options)
    if rubric:
        options |= {"rubric": rubric} if is_traces else {"scorer": "judge", "rubric": rubric}
    is_judged = is_traces or options.get("scorer") == "judge"
    if not is_judged and (unused := "judge_model" if judge_model else "second_judge" if second_judge else None):
        raise BadInput(f"{unused}: no judge grades these answers; give a rubric too, or remove it")
    if rubric and label is USUAL_LABEL and not is_traces and not has_column(data, label, options):
        label = None
    check_conversation(tools, user, user_model, metric)
    converses = tools is not None or user is not None
    project = Path(out).expanduser().resolve() / FOLDER
    files: dict[str, Tree] = {}
    own, labels = _agent(agent, project, files), {}
    label = "" if label is None else str(label)  # a DataFrame's columns may be numbers
    columns = _columns(inputs) or options.get("inputs")
    if (metric or (is_judged and not is_traces)) and (converses or not label) and not columns:
        columns = _named_in_prompt(files, options) or ([] if metric else only_column(data, options))
        if not (columns or user):
            raise BadInput(_why_inputs_are_needed(files, has_tools=converses, is_judged=is_judged))
    chosen: Json = {"label": label} | ({"inputs": columns} if columns else {}) | ({"user": user} if user else {})
    used = [*(columns or ()), *placeholders.lookalikes(user or ""), label] if columns or user else None
    if is_traces:
        chosen, domain = {}, {"name": TRACES, "type": TRACES, "data": _data(data, used, None, project, files)}
    else:
        domain = {"name": "tasks", "type": "labels", "data": _data(data, used, chosen | options, project, files)}
    is_prompt = "agent" in files or _holds_just_a_prompt(Path(agent).expanduser(), spec or {})
    preset = preset or ("prompt" if is_prompt else "code")
    begun = begun_spec(project.parent)
    search = as_begun(preset_named(preset, "preset"), begun.search if begun else None)
    if preset == "examples" and converses:
        raise BadInput("preset: examples are single answers, and these tasks are conversations; choose another preset")
    if preset == "examples" and not (label or is_traces):
        raise BadInput("preset: examples need a column of right answers; name it as label, or choose another preset")
    if preset == "examples" and "agent" in files:
        files["agent"][EXAMPLES], own["editablePaths"] = File(b"[]\n"), [EXAMPLES]
    if metric:
        code = code_for(metric, tools, converses=converses)
        files["metric"] = {name: File(content) for name, content in code.files.items()}
        domain |= {"type": "Metric", "code": {"path": "metric"}}
        chosen |= {"typedRows": "data" in files, "textAnswers": is_prompt}
        if code.why_local:
            labels[LOCAL_ONLY_LABEL] = code.local_part
            if progress:
                what = "metric is" if code.local_part == "metric" else "tools are"
                print(f"The {what} pickled, so this run cannot go to a cluster: {code.why_local}.")
    elif not (label or is_judged):
        fix = "name it, or give a metric or a rubric"
        raise BadInput(f"label: without a metric, answers are compared with a column; {fix}")
    models = {"meta": _model(meta_model or model), "task": _model(model)}
    if user:
        models["user"] = _model(user_model) if user_model else merged({"models": models}, spec or {})["models"]["task"]
    if is_judged:
        models["judge"] = _model(judge_model) if judge_model else models["meta"]
    if second_judge:
        models["secondJudge"] = _model(second_judge)
    can_vote = _can_vote(merged({"models": models}, spec or {})["models"])
    controls = [{"type": type} for type, applies in (("FewShot", label or is_traces), ("Vote", can_vote)) if applies]
    controls = [] if converses else controls  # both need a single answer
    if is_traces:
        applicable = controls_of_traces(data, options)
        controls = [each for each in controls if each["type"] in applicable]
    if budget is None and any(each.get("name") != OFFLINE for each in models.values()):
        raise BadInput("budget: give the most that the run may spend, in dollars, or as {'tokens': 1_000_000}")
    usual = {
        "generations": usual_children(search) if generations is None else generations,
        "preflight": "Strict",
        "budget": limits or {},
        "models": models,
        "agent": own,
        "search": search,
        "verdict": {"controls": controls},
        "domains": [domain | {"options": chosen | options}],
    }
    metadata: Json = {"name": name_for(project.parent)} | ({"labels": labels} if labels else {})
    if "agent" in files and (noted := _prompt_file_in_repository(agent)):
        metadata["annotations"] = {AGENT_PATH_ANNOTATION: noted}
    whole = {
        "apiVersion": API_VERSION,
        "kind": "EvolutionRun",
        "metadata": metadata,
        "spec": with_editor_settings(merged(usual, spec or {}), spec or {}, begun, is_prompt=is_prompt),
    }
    words = evolve_words(model, meta_model, ROWS if "data" in files else None, user_model, judge_model)
    if label in RECORDED_REPLIES and traces is None and reads_as_traces(data, None, {}, {}):
        warnings.warn(AS_A_TABLE, stacklevel=2)
    with words.in_errors():
        document = as_documents(whole)[0]
        if is_traces and "data" in files:
            files["data"] = masked(files["data"], manifest_of([document], project / MANIFEST).run.spec.domains[0])
        _write(document, files, project)
        manifest = load_manifest(project / MANIFEST)
        return run_to_end(manifest, project.parent, SandboxFlags(no_sandbox), words, on_event, progress=progress)


def _agent(agent: PathLike, project: Path, files: dict[str, Tree]) -> Json:
    is_path = isinstance(agent, os.PathLike) or (isinstance(agent, str) and os.path.exists(os.path.expanduser(agent)))
    if not is_path and not isinstance(agent, str):
        raise BadInput(
            f"agent: a {type(agent).__name__} cannot evolve; give a prompt, or the folder of an agent's code"
        )
    path = Path(agent).expanduser() if is_path else None
    if path and path.is_dir():
        return {"source": _source(path, project)}
    if not path.is_file() if path else _is_meant_as_path(str(agent)):
        raise BadInput(f"agent: there is no folder {str(agent)!r}; name one, or give a prompt as a sentence")
    if not (prompt := path.read_bytes() if path else str(agent).encode(errors="replace")).strip():
        raise BadInput("agent: the prompt is empty; give at least a sentence to start from")
    files["agent"] = {PROMPT: File(prompt)}
    return {"source": {"path": "agent"}, "editablePaths": [PROMPT]}


def _prompt_file_in_repository(agent: PathLike) -> str | None:
    return path_in_repository(Path(file)) if os.path.isfile(file := os.path.expanduser(agent)) else None


def _is_meant_as_path(text: str) -> bool:
    """Such as `my-agent` or `prompts/router.md`, but not `Route.` or `Summarize`."""
    is_sentence = text.endswith((".", ":")) or (text.isalpha() and text.istitle())
    return bool(re.fullmatch(r"[\w~./\\:-]+", text, re.ASCII)) and not is_sentence


def _holds_just_a_prompt(folder: Path, spec: Json) -> bool:
    has_command = isinstance(spec.get("agent"), Mapping) and spec["agent"].get("command")
    return (folder / PROMPT).exists() and not (has_command or (folder / TASK_AGENT).exists())


def _data(data: Any, used: Sequence[str] | None, options: Json | None, project: Path, files: dict[str, Tree]) -> Json:
    """`options` are a table's, and None for traces."""
    if isinstance(data, str) and re.match(r"https?://", data):
        return {"url": data}
    if isinstance(data, str | os.PathLike):
        if not (path := Path(data).expanduser()).exists():
            raise BadInput(f"data: there is no file or folder {path}; name one, or give the rows themselves")
        return _source(path, project)
    files["data"] = rows_as_files(data, used, options)
    return {"path": f"data/{ROWS}"}


def _source(path: Path, project: Path) -> Json:
    return {"path": os.path.relpath(path.resolve(), project)}


def _columns(inputs: Sequence[str] | None) -> list[str]:
    return [] if inputs is None else [inputs] if isinstance(inputs, str) else list(map(str, inputs))


def _named_in_prompt(files: Mapping[str, Tree], options: Json) -> list[str]:
    """Without a label, any column may hold the answer that the metric reads, so none is given by default."""
    prompt = files["agent"][PROMPT].content.decode(errors="replace") if "agent" in files else ""
    not_columns = (DOMAIN, "labels") if options.get("showLabels") else (DOMAIN,)
    return [n for n in placeholders.lookalikes(prompt) if re.fullmatch(r"[\w .-]+", n) and n not in not_columns]


def _why_inputs_are_needed(files: Mapping[str, Tree], *, has_tools: bool, is_judged: bool) -> str:
    fix = "name the columns that the agent gets"
    fix += ", or put each in the prompt as {column}" if "agent" in files else ""
    if has_tools:
        return f"inputs: any column may hold the tools' state, or the goal that the metric reads; {fix}, or give `user`"
    if is_judged:
        return f"inputs: without a label, any column may hold an answer or its rating; {fix}"
    return f"inputs: without a label, any column may hold the answer that the metric reads; {fix}"


def _model(model: str | Json) -> Json:
    if not isinstance(model, str | Mapping):
        raise BadInput(f"model: a {type(model).__name__} is no model's name; give one such as 'openai/gpt-6-luna'")
    return model_entry(model) if isinstance(model, str) else dict(model)


def _can_vote(models: Any) -> bool:
    try:
        model = Model.model_validate(models["task"])
    except (ValidationError, TypeError):  # the check of the whole manifest will say what is wrong
        return False
    return not why_no_vote(model, drops_temperature=will_drop_temperature(model))


def _holds(folder: Path, tree: Tree) -> bool:
    if ROWS in tree:  # the rows name each image by its digest, and may be too large to be read as a tree
        return all((folder / name).is_file() for name in tree) and (folder / ROWS).read_bytes() == tree[ROWS].content
    return folder.is_dir() and read_tree(folder) == tree


def _write(document: Json, files: Mapping[str, Tree], project: Path) -> None:
    """Nothing is replaced unless the run can go on with it."""
    out, wanted = project.parent, manifest_of([document], project / MANIFEST)
    changed = [name for name, tree in files.items() if not _holds(project / name, tree)]
    with claim(out):
        if (out / layout.RUN).exists():
            earlier = load(out).objects.run
            document["metadata"]["name"] = earlier.name  # the folder may have been renamed
            check_unchanged(with_moved_sources(earlier, wanted), wanted.run)
            if "data" in changed and earlier.status.prepared:
                raise BadInput(f"data: {out} holds a run on other rows; name a new `out`")
            if "agent" in changed and earlier.status.prepared and (project / "agent" / PROMPT).exists():
                if (project / "agent" / PROMPT).read_bytes().strip() == files["agent"][PROMPT].content.strip():
                    changed.remove("agent")  # an earlier release stored code beside the prompt, and the run keeps that
                elif earlier.status.seed_is_scored:
                    raise BadInput(f"agent: {out} holds a run from another prompt; name a new `out`")
        for name in changed:
            shutil.rmtree(project / name, ignore_errors=True)
            write_tree(files[name], project / name)
        project.mkdir(exist_ok=True)
        (project / MANIFEST).write_text(yaml.safe_dump(document, sort_keys=False, allow_unicode=True), encoding="utf-8")
