"""Writes the files that are made from the models. A test fails when they drift; `make generate` fixes that."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

from hyperagents.api import admission_policy, crd
from hyperagents.api.base import DESCRIBE_VARIABLE, GROUP, Json
from hyperagents.cli import quickstart

ROOT = Path(__file__).parents[1]
NOTICE = "Made by `make generate` from the models in operator/hyperagents/api. Do not edit."
BOOKKEEPING = (
    "status.prepare",
    "status.edit",
    "status.selection.job",
    "status.looks",
    "status.shards[]",
    "status.conditions[]",
)


def rows(schema: Json, path: str, seen: dict[str, str]) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        here, inner = f"{path}{name}", field
        while deeper := inner.get("items") or inner.get("additionalProperties"):
            here, inner = here + ("[]" if "items" in inner else ".<name>"), deeper
        kind = ", ".join(f"`{value}`" for value in inner.get("enum", [])) or inner.get("type", "number or string")
        shown = path.startswith("spec") and field.get("default") not in (None, {}, [])
        default = "required" if name in schema.get("required", []) else f"`{field['default']}`" if shown else ""
        meaning, shape = " ".join(field.get("description", "").split()), str(inner.get("properties"))
        if "properties" in inner and seen.setdefault(shape, here) != here:
            yield f"| `{here}` | as `{seen[shape]}` | {default.replace('False', 'false')} | {meaning} |"
        elif here not in BOOKKEEPING[:-1]:
            yield f"| `{here}` | {kind} | {default.replace('False', 'false')} | {meaning} |"
            yield from () if here in BOOKKEEPING else rows(inner, f"{here}.", seen)


def reference() -> str:
    lines = ["# API reference", "", f"<!-- {NOTICE} -->", "", f"Group and version: `{GROUP}/v1alpha1`."]
    for kind in crd.KINDS:
        schema, short = crd.schema(kind), ", ".join(f"`{name}`" for name in crd.SHORT_NAMES[kind.plural])
        lines += ["", f"## {kind.__name__}", "", f"{schema['description']} For short: {short}."]
        for part in ("spec", "status"):
            lines += ["", "| Field | Type | Default | Meaning |", "| --- | --- | --- | --- |"]
            lines += rows(schema["properties"][part], f"{part}.", {})
    return "\n".join(lines) + "\n"


def generated(root: Path) -> dict[Path, str]:
    yaml.SafeDumper.ignore_aliases = lambda *_: True  # type: ignore[method-assign]
    definitions = {
        f"{GROUP}_{kind.plural}.yaml": f"# {NOTICE}\n"
        + yaml.safe_dump(crd.definition(kind), sort_keys=False, width=120)
        for kind in crd.KINDS
    }
    policy = yaml.safe_dump_all(admission_policy.policy_and_binding(), sort_keys=False, width=120)
    definitions["admission-policy.yaml"] = f"# {NOTICE}\n{policy}"
    folders = ("crds", "charts/hyperagents/definitions")  # a chart can read only its own files
    files = {root / folder / name: text for folder in folders for name, text in definitions.items()}
    quick = {
        root / "manifests/quickstart.yaml": quickstart.manifest(),
        root / "examples/tickets.csv": quickstart.tickets(),
    }
    return files | quick | {root / "docs/api.md": reference()}


if __name__ == "__main__":
    if DESCRIBE_VARIABLE not in os.environ:
        sys.exit("run `make generate`")
    for path, text in generated(Path(sys.argv[1]) if sys.argv[1:] else ROOT).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
