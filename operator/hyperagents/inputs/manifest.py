"""A manifest: one EvolutionRun, with the ConfigMaps, Secrets and Evaluations that stand beside it."""

import base64
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.api.agent import ArchivedRun
from hyperagents.api.base import GROUP, BadInput, Json, Metadata
from hyperagents.api.errors import did_you_mean, parse
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import Model
from hyperagents.archive.store import Bucket
from hyperagents.gateway.credentials import from_secrets
from hyperagents.inputs.documents import read_documents
from hyperagents.inputs.privacy.keys import marks_of_run
from hyperagents.runtime.settings import SourceSettings, mount_name

Entries = dict[str, bytes]


@dataclass(frozen=True)
class Manifest:
    path: Path
    run: EvolutionRun
    evaluations: list[Evaluation]
    config_maps: dict[str, Entries]
    secrets: dict[str, Entries]
    earlier_results: Counter[str]
    """By kind, the documents that a run made. They are ignored."""
    other_kinds: Counter[str]
    """By kind, the documents that only a cluster has a use for."""

    @property
    def folder(self) -> Path:
        return self.path.parent

    def archive_of(self, other: ArchivedRun, field: str) -> Bucket:
        if not other.archive:
            raise BadInput(f"{field}.run works only on a cluster; set archive to that run's output folder")
        if "://" in other.archive:
            return Bucket(other.archive)
        if not (folder := self.folder / other.archive).is_dir():
            raise BadInput(f"{field}.archive: there is no folder {folder}; it is relative to the manifest")
        return Bucket(folder.resolve())

    def credentials(self, role: str, model: Model) -> dict[str, str]:
        """What is not in the manifest is left to litellm, which reads the provider's usual variables."""
        known = self.secrets
        references = {"api_key_from": model.api_key_from, "credentials_from": model.credentials_from}
        absent = {field: None for field, secret in references.items() if secret and secret.name not in known}
        return from_secrets(role, model.but(**absent), lambda name, _: known[name])

    def read_secret(self, name: str) -> Entries:
        return self.secrets.get(name, {})

    def mount_sources(self, mounts: Path, *private: Path) -> SourceSettings:
        """Lays out the sources' ConfigMaps and Secrets as a kubelet would, so both engines prepare in one way."""
        for field, source in self.run.spec.sources().items():
            wanted = {
                mount_name(field): source.config_map and self.config_maps.get(source.config_map.name),
                mount_name(field, secret=True): source.secret_ref and self.secrets.get(source.secret_ref.name),
            }
            for name, entries in wanted.items():
                (mounts / name).mkdir(parents=True)
                for key, content in (entries or {}).items():
                    (mounts / name / key).write_bytes(content)
        return SourceSettings(
            mounts=mounts, manifest_folder=self.folder, private=[self.path, *private], key_marks=self.key_marks()
        )

    def key_marks(self) -> list[str]:
        return marks_of_run(self.secrets.values())


def all_documents(path: Path) -> list[Json]:
    return _unlisted(read_documents(path), path)


def _unlisted(documents: Sequence[Any], path: Path) -> list[Json]:
    items = []
    for number, document in enumerate(documents, 1):
        listed = isinstance(document, dict) and document.get("kind") == "List" and document.get("items")
        for item in listed if isinstance(listed, list) else [document]:
            if not isinstance(item, dict) or not isinstance(item.get("kind"), str):
                raise BadInput(f"{path}: document {number} has no kind; start it with apiVersion and kind")
            items.append({name: value for name, value in item.items() if name != "status"})
    return items


def is_made_by_a_run(document: Json) -> bool:
    """The output of `get -o yaml` holds such documents beside the user's own."""
    if document["kind"] == "Evaluation":
        return any(owner.controller for owner in _metadata(document).owner_references)
    return bool(document["kind"] == "Generation")


def _metadata(document: Json) -> Metadata:
    return parse(Metadata, document.get("metadata", {}), f"{document['kind']} metadata")


def load_manifest(path: Path) -> Manifest:
    return manifest_of(read_documents(path), path)


def manifest_of(documents: Sequence[Any], path: Path) -> Manifest:
    """Builds a manifest from documents. Its sources are relative to `path`, which need not exist."""
    by_kind: dict[str, list[Json]] = {"EvolutionRun": [], "Evaluation": [], "ConfigMap": [], "Secret": []}
    earlier_results, other_kinds = Counter[str](), Counter[str]()
    for item in _unlisted(documents, path):
        if is_made_by_a_run(item):
            earlier_results[item["kind"]] += 1
        elif item["kind"] in by_kind:
            by_kind[item["kind"]].append(item)
        elif str(item.get("apiVersion")).startswith(GROUP):
            raise BadInput(f"kind: {item['kind']!r} is unknown; {did_you_mean(item['kind'], list(by_kind))}")
        else:
            other_kinds[item["kind"]] += 1
    if len(by_kind["EvolutionRun"]) != 1:
        raise BadInput(
            f"{path} has {len(by_kind['EvolutionRun'])} documents of kind EvolutionRun; it needs exactly one"
        )
    run = parse(EvolutionRun, by_kind["EvolutionRun"][0])
    evaluations = [parse(Evaluation, document, "Evaluation") for document in by_kind["Evaluation"]]
    if strangers := [evaluation.name for evaluation in evaluations if evaluation.spec.run != run.name]:
        raise BadInput(f"Evaluation {strangers[0]}: spec.run must be {run.name!r}, the run in this file")
    return Manifest(
        path.resolve(),
        run,
        evaluations,
        dict(_entries(document, "data", "binaryData") for document in by_kind["ConfigMap"]),
        dict(_entries(document, "stringData", "data") for document in by_kind["Secret"]),
        earlier_results,
        other_kinds,
    )


def _entries(document: Json, plain: str, encoded: str) -> tuple[str, Entries]:
    name, entries = _metadata(document).name, {}
    for field in (encoded, plain):
        where, given = f"{document['kind']} {name}: {field}", document.get(field, {})
        if not isinstance(given, dict):
            raise BadInput(f"{where} must map keys to text")
        for key, value in given.items():
            if not re.fullmatch(r"(?!\.\.|\.$)[-._a-zA-Z0-9]{1,253}", key):
                raise BadInput(f"{where} has the key {key!r}; use only letters, digits, '-', '_' and '.'")
            try:
                entries[key] = (
                    value.encode() if field == plain else base64.b64decode("".join(value.split()), validate=True)
                )
            except (ValueError, AttributeError):
                fix = "put it in quotes" if field == plain else f"encode it in base64, or move it to {plain}"
                raise BadInput(f"{where}.{key} cannot be read; {fix}") from None
    return name, entries
