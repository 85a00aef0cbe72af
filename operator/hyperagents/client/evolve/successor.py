"""`evolve` with a Run as its agent."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hyperagents.agents import placeholders
from hyperagents.api.base import BadInput, Json
from hyperagents.api.source import Source
from hyperagents.api.spec import DomainSpec
from hyperagents.client.events import Event
from hyperagents.client.evolve.data import ROWS, masked, rows_as_files
from hyperagents.client.locate import InCluster
from hyperagents.client.python_words import Words, evolve_words
from hyperagents.client.run import Run, load_from
from hyperagents.client.start import as_documents, run_to_end
from hyperagents.client.successor.draft import data_source
from hyperagents.client.successor.folder import undone_if_refused, write_successor
from hyperagents.client.successor.request import Request
from hyperagents.client.wording import visible
from hyperagents.embedded.isolation import SandboxFlags
from hyperagents.inputs.earlier_data import in_own_archive
from hyperagents.inputs.init.traces import TRACES

ARGUMENTS = {
    "--usd or --tokens": "budget",
    "--tokens": "budget={'tokens': N}",
    "--data": "data",
    "--model": "model",
    "--domain": "`hyperagents continue --domain`",
    "--manifest": "`hyperagents continue --manifest`",
}
# What the `labels` domain does without these options.
USUAL_OPTIONS = {"label": "label"}


def refuse_changes(earlier: Run, arguments: Mapping[str, object]) -> None:
    """These arguments say what the tasks are and how they are searched. Each may only repeat what the run has."""
    domain = earlier.spec.domains[0]
    has: Json = USUAL_OPTIONS | domain.options | {"traces": _is_traces(domain)}
    for name, given in arguments.items():
        if given is not None and given != has.get(name):
            fix = "leave it out, or set `continues` in a manifest of your own"
            raise BadInput(f"{name}: a successor has the tasks, grading and search of {earlier.name}; {fix}")


def evolve_successor(
    earlier: Run,
    data: Any,
    request: Request,
    out: Path,
    flags: SandboxFlags,
    on_event: Callable[[Event], None] | None,
    *,
    progress: bool,
) -> Run:
    if isinstance(earlier.location, InCluster):
        raise BadInput(f"agent: {earlier.name} is in a cluster; give it a successor there with `hyperagents continue`")
    for name, model in (("model", request.model), ("meta_model", request.meta_model)):
        if not isinstance(model, str | Mapping | None):
            raise BadInput(f"{name}: a {type(model).__name__} is no model's name; give one such as 'openai/gpt-6-luna'")
    earlier, notices = load_from(earlier.location), list[str]()
    names = evolve_words(request.model or "", request.meta_model, ROWS).names
    words = Words({**names, **ARGUMENTS})
    with words.in_errors(), undone_if_refused(out):
        request = replace(request, spec=as_documents({"spec": request.spec})[0]["spec"])
        manifest = write_successor(earlier, out, _with_data(request, earlier, data), notices.append)
        for notice in map(words.say, notices):
            if progress:
                print(visible(notice), flush=True)
            if on_event:
                on_event(Event("notice", notice, earlier))
        return run_to_end(manifest, out, flags, words, on_event, progress=progress)


def _is_traces(domain: DomainSpec) -> bool:
    return (domain.type or domain.name) == TRACES


def _with_data(request: Request, earlier: Run, data: Any) -> Request:
    if data is None:
        return request
    if isinstance(data, str | os.PathLike):
        return replace(request, data=data_source(os.fsdecode(data)))
    options = (domain := earlier.spec.domains[0]).options
    inputs, user = options.get("inputs") or [], placeholders.lookalikes(options.get("user") or "")
    used = [*inputs, *user, (USUAL_OPTIONS | options)["label"]] if inputs or user else None
    if _is_traces(domain):
        known = earlier.read(lambda objects, store: in_own_archive(store, objects.run, earlier.spec, 0))
        rows = masked(rows_as_files(data, None, None), domain, known)
    else:
        rows = rows_as_files(data, used, options)
    return replace(request, data=Source(path=f"data/{ROWS}"), files={"data": rows})
