"""Drafts a successor's manifest from the earlier run's spec."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml

from hyperagents.api.agent import ArchivedRun
from hyperagents.api.base import API_VERSION, LOCAL_ONLY_LABEL, BadInput, Json
from hyperagents.api.errors import did_you_mean, parse
from hyperagents.api.source import Source
from hyperagents.api.spec import RunSpec
from hyperagents.api.steering import Steering
from hyperagents.archive.tree import Tree, write_tree
from hyperagents.client.fields import merged, set_field
from hyperagents.client.locate import InCluster
from hyperagents.client.run import Run
from hyperagents.client.successor import controls, models
from hyperagents.client.successor.request import Request, Say
from hyperagents.client.successor.sources import Carrier
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.providers.models import check_model, provider_of
from hyperagents.inputs.init.lines import source_at


@dataclass(frozen=True)
class Draft:
    spec: RunSpec
    """Its paths are absolute, or lead into `files`."""
    labels: dict[str, str]
    files: dict[str, Tree]
    config_maps: list[Json]

    def write(self, path: Path, name: str, annotations: dict[str, str] | None = None) -> None:
        """Writes the manifest, and its files beside it. Paths become relative, so that a project can be moved."""
        path.parent.mkdir(parents=True, exist_ok=True)
        for folder, tree in self.files.items():
            shutil.rmtree(path.parent / folder, ignore_errors=True)
            write_tree(tree, path.parent / folder)
        metadata = {"name": name, "labels": self.labels, "annotations": annotations}
        run = {
            "apiVersion": API_VERSION,
            "kind": "EvolutionRun",
            "metadata": {key: value for key, value in metadata.items() if value},
            "spec": self.spec.model_dump(mode="json", exclude_defaults=True),
        }
        places = {f"{field}.path": each.path for field, each in self.spec.sources().items()}
        places |= {f"{field}.archive": each.archive for field, each in self.spec.other_runs().items()}
        for field, place in places.items():
            if place and os.path.isabs(place):
                set_field(run, field, source_at(Path(place), path.parent.resolve())["path"])
        write_documents(path, [run, *self.config_maps])


def write_documents(path: Path, documents: list[Json]) -> None:
    """A reader never sees half of the file."""
    new = path.with_name(f".{path.name}.new")
    new.write_text(yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True), encoding="utf-8")
    new.replace(path)


def draft_successor(earlier: Run, request: Request, say: Say) -> Draft:
    """Raises BadInput for what the successor could not run with."""
    _require_success(earlier)
    index = domain_of_data(earlier, request)
    spec = _with_models(_afresh(earlier, say), earlier, request, say)
    if request.data and request.data.path and os.path.isabs(request.data.path):
        spec = controls.for_new_traces(spec, earlier, Path(request.data.path), say)
    carrier, whole = Carrier(earlier, request.manifest, say), {"spec": spec.wire()}
    new = {} if index is None else {f"spec.domains[{index}].data": request.data}
    for field, source in (spec.sources() | new).items():
        found = source if field in new or not source else carrier.carried(spec, field, source)
        set_field(whole, field, found and found.wire())
    for field, other in spec.other_runs().items():
        if other.archive:
            set_field(whole, f"{field}.archive", carrier.place_of(other.archive))
    whole["spec"] = merged(with_limits(whole["spec"], request), request.spec) | {"continues": _named(earlier).wire()}
    spec = _checked(whole["spec"], earlier)
    for name in carrier.inline_secrets(spec):
        say(f"The Secret {name} is not copied from the earlier manifest. {_how_to_give(spec, name)}.")
    metadata = earlier.objects.run.metadata
    # A tool such as Flux deletes an object that has its labels and is not in its repository.
    labels = {name: value for name, value in metadata.labels.items() if not metadata.keeper or name == LOCAL_ONLY_LABEL}
    return Draft(spec, labels, carrier.files | request.files, list(carrier.config_maps.values()))


def with_limits(spec: Json, request: Request) -> Json:
    """With the generations and the budget that are asked for. These may also change once the successor has begun."""
    if request.generations is not None:
        spec = spec | {"generations": request.generations}
    if request.budget is None:
        return spec
    share = {name: value for name, value in spec.get("budget", {}).items() if name == "verdictShare"}
    return spec | {"budget": share | request.budget}


def domain_of_data(earlier: Run, request: Request) -> int | None:
    names = [each.name for each in earlier.spec.domains]
    if request.domain and not request.data:
        raise BadInput("--domain says which domain --data is for; give --data too, or leave it out")
    if request.domain and request.domain not in names:
        raise BadInput(f"--domain: the run has no domain {request.domain!r}; {did_you_mean(request.domain, names)}")
    if request.data and not request.domain and len(names) > 1:
        raise BadInput(f"--data: the run has several domains; name one of {', '.join(names)} with --domain")
    return names.index(request.domain or names[0]) if request.data else None


def data_source(given: str) -> Source:
    if given.startswith(("http://", "https://")):
        return Source(url=given)
    if not (given and os.path.exists(path := os.path.abspath(os.path.expanduser(given)))):
        raise BadInput(f"--data: there is no file or folder {given!r}; name one, or give an address")
    return Source(path=path)


def _require_success(earlier: Run) -> None:
    if (status := earlier.status).phase != "Succeeded":
        raise BadInput(f"{earlier.name} is {status.phase} ({status.message}); continue it once it has succeeded")


def _named(earlier: Run) -> ArchivedRun:
    if isinstance(earlier.location, InCluster):
        return ArchivedRun(run=earlier.name)
    return ArchivedRun(archive=str(earlier.location.location))


def _afresh(earlier: Run, say: Say) -> RunSpec:
    """Without what names the earlier run's own agents, or its origin."""
    spec = earlier.spec
    if spec.steering.quarantine or spec.steering.add:
        say(f"Quarantines and added edits name the agents of {earlier.name}, so they are not carried over.")
    return spec.but(
        continues=None,
        resume_from=None,
        suspend=False,
        agent=spec.agent.but(from_run=None),
        steering=Steering(hints=spec.steering.hints),
    )


def _with_models(spec: RunSpec, earlier: Run, request: Request, say: Say) -> RunSpec:
    assert earlier.status.prepared
    if request.model is not None:
        spec = controls.for_new_model(
            models.with_task_model(spec, earlier.status.prepared, request.model), earlier, say
        )
    return spec if request.meta_model is None else models.with_meta_model(spec, request.meta_model)


def _checked(wanted: Json, earlier: Run) -> RunSpec:
    if earlier.spec.is_offline and not wanted["budget"].keys() & {"usd", "tokens"}:
        names = {each.get("name") for each in wanted["models"].values()}
        if names != {earlier.spec.models["task"].name}:
            raise BadInput(f"{earlier.name} had no budget, and a real model needs one; give --usd or --tokens")
    spec = parse(RunSpec, wanted, "spec")
    for role, model in spec.models.items():
        if model != earlier.spec.models.get(role) or (spec.budget.usd and not earlier.spec.budget.usd):
            check_model(role, model, spec.budget.but(usd=None))
            if spec.budget.usd and pricing.price(model) is None:
                raise BadInput(f"no price is known for {model.name!r}, so dollars cannot limit it; give --tokens")
    return spec


def _how_to_give(spec: RunSpec, secret: str) -> str:
    keyed = (each for each in spec.models.values() if each.api_key_from and each.api_key_from.name == secret)
    variables = sorted({f"{provider}_API_KEY".upper() for each in keyed if (provider := provider_of(each.name))})
    return (f"Set {' and '.join(variables)}, or give" if variables else "Give") + " that file with --manifest"
