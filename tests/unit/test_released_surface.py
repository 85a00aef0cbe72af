"""Fields, commands, chart values, metrics and import paths stay as released. Only public names are imported here."""

import dataclasses
import enum
import importlib
import inspect
import json
import typing
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import MagicMock

import pydantic
import pytest
import typer.main
import yaml
from prometheus_client.metrics import MetricWrapperBase

import hyperagents.domain
from hyperagents.cli.main import app
from support.manifests import ROOT
from support.surface import assert_holds, broken_promises, schema_surface

CHART = ROOT / "charts/hyperagents"


def test_custom_resources():
    surface = {}
    for file in (ROOT / "crds").glob("*.yaml"):
        crd = yaml.safe_load(file.read_text())["spec"]
        names = crd["names"]
        for version in (version for version in crd["versions"] if version["served"]):
            kind = f"{version['name']}/{names['kind']}"
            surface[f"{kind} resource"] = {
                "name": f"{names['plural']}.{crd['group']}",
                "scope": crd["scope"],
                "aliases": [names["singular"], *names["shortNames"], *names["categories"]],
                "keys": sorted(version["subresources"]),
            }
            for column in version["additionalPrinterColumns"]:
                traits = {trait: column.get(trait) for trait in ("type", "jsonPath", "priority")}
                surface[f"{kind} column {column['name']}"] = traits
            surface |= schema_surface(kind, version["schema"]["openAPIV3Schema"])
    assert_holds("resources", surface)


def values_taken(annotation):
    if typing.get_origin(annotation) is list:
        each = values_taken(*typing.get_args(annotation))
        return each | {"accepts": [*each["accepts"], "several"]}
    if issubclass(annotation, enum.Enum):
        return {"accepts": ["str"], "enum": [choice.value for choice in annotation]}
    # What took a number or a path may come to take any text, but not the other way about.
    return {"accepts": ["int", "float", "Path", "str"] if annotation is str else [annotation.__name__]}


def command_surface(path, command):
    surface, required, position = {}, [], 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":  # nobody types an argument's name
            position += 1
            names = [f"argument {position}"]
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
        traits = values_taken(parameter.type_descriptor.annotation)
        if parameter.default is not None:
            traits["default"] = str(parameter.default) if isinstance(parameter.default, Path) else parameter.default
        surface |= {f"{path} {name}": traits for name in names}
        if parameter.required:
            required.append(max(names, key=len))
    surface[path] = {"required": required}
    for name, subcommand in getattr(command, "commands", {}).items():
        surface |= command_surface(f"{path} {name}", subcommand)
    return surface


def test_commands_arguments_and_flags():
    scripts = entry_points(group="console_scripts")
    programs = {f"program {script.name}": {} for script in scripts if script.module.startswith("hyperagents.")}
    assert_holds("commands", programs | command_surface("hyperagents", typer.main.get_command(app)))


def leaves(path, value):
    if isinstance(value, dict) and value:
        for name, part in value.items():
            yield from leaves(f"{path}.{name}", part)
    else:
        yield path, value


def test_chart_values():
    surface = schema_surface("values", json.loads((CHART / "values.schema.json").read_text()))
    for path, default in leaves("values", yaml.safe_load((CHART / "values.yaml").read_text())):
        # The store's image is a pin, which releases move. An empty map is no promise that it stays empty.
        if path != "values.storage.bundled.image" and default != {}:
            surface[f"{path} in values.yaml"] = {"default": default}
    assert_holds("chart", surface)


def metrics_in(module):
    """Each metric's family and labels, whether the module declares it outright or in a collector of its own."""
    for value in vars(module).values():
        if isinstance(value, MetricWrapperBase):
            yield value.describe()[0], value._labelnames
        elif inspect.isclass(value) and value.__module__ == module.__name__ and hasattr(value, "collect"):
            empty_sources = [MagicMock() for _ in inspect.signature(value).parameters]
            for family in value(*empty_sources).collect():
                yield family, family._labelnames


def test_metrics():
    surface = {}
    for part in ("cluster", "gateway"):
        for family, labels in metrics_in(importlib.import_module(f"hyperagents.{part}.metrics")):
            surface[f"{part} {family.name}"] = {"type": family.type, "labels": labels}
    assert_holds("metrics", surface)


def signature_surface(path, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    traits = {
        "is_async": inspect.iscoroutinefunction(function),
        "positional": [each.name for each in named if each.kind != each.KEYWORD_ONLY],
        "keys": [each.name for each in named if each.kind != each.POSITIONAL_ONLY],
        "required": [each.name for each in named if each.default is each.empty],
    }
    defaults = {f"{path}({each.name}=)": {"default": each.default} for each in named if is_plain(each.default)}
    return {f"{path}()": traits} | defaults


def is_plain(value):
    return value is None or isinstance(value, bool | int | float | str)


def model_surface(path, model):
    """Of a pydantic model the fields are public, and not the helpers that it inherits."""
    fields = model.model_fields
    surface = {path: {"required": [name for name, field in fields.items() if field.is_required()]}}
    for name, field in fields.items():
        surface[f"{path}.{name}"] = {"default": field.default} if is_plain(field.default) else {}
    return surface


def class_surface(path, cls):
    if issubclass(cls, Exception):
        return {path: {}}
    if issubclass(cls, pydantic.BaseModel):
        return model_surface(path, cls)
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    surface = {path: {"keys": fields, "required": sorted(getattr(cls, "__abstractmethods__", []))}}
    if cls is not hyperagents.domain.Handle:  # a domain is given one, and never makes one
        surface |= signature_surface(path, cls)
    for name in dir(cls):
        if name.startswith("_") or name in fields:
            continue
        member = inspect.getattr_static(cls, name)
        if inspect.isfunction(member):
            surface |= signature_surface(f"{path}.{name}", member)
        else:
            surface[f"{path}.{name}"] = {"default": member} if is_plain(member) else {}
    return surface


class Smallest(hyperagents.domain.Domain):
    def load(self, data, seed): ...

    async def grade(self, task, answer, handle): ...


def test_the_interface_of_domains():
    surface = {"an instance of Domain": {"keys": sorted(vars(Smallest(hyperagents.domain.Options())))}}
    for name in hyperagents.domain.__all__:
        value = getattr(hyperagents.domain, name)
        if inspect.isclass(value):
            surface |= class_surface(name, value)
        elif inspect.isfunction(value):
            surface |= signature_surface(name, value)
        else:
            surface[name] = {"accepts": [each for each in typing.get_args(value) if is_plain(each)]}
    assert_holds("domain-interface", surface)


def test_built_in_domains_and_their_options():
    surface = {}
    for entry in entry_points(group="hyperagents.domains"):
        if entry.module.startswith("hyperagents_domains."):
            domain = entry.load()
            assert issubclass(domain, hyperagents.domain.Domain)
            surface[entry.name] = {"class": entry.value}
            surface |= schema_surface(f"{entry.name}.options", domain.options_type.model_json_schema())
    assert_holds("built-in-domains", surface)


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ({}, {"field": {}}),
        ({"field": {"enum": ["A"]}}, {"field": {"enum": ["B", "A"]}}),
        ({"field": {"enum": ["A"]}}, {"field": {}}),
        ({"field": {"required": ["name"]}}, {"field": {}}),
        ({"field": {"minimum": 1}}, {"field": {"minimum": 0}}),
        ({"field": {"maxLength": 5}}, {"field": {"maxLength": 6}}),
        ({"field": {"maxLength": 5}}, {"field": {}}),
        ({"field": {"pattern": "^a"}}, {"field": {}}),
        ({"file": {"keys": ["b"]}}, {"file": {"keys": ["a", "b"]}}),
        ({"file": {"columns": ["a"]}}, {"file": {"columns": ["a", "b"]}}),
    ],
)
def test_a_surface_may_widen_and_not_narrow(narrow, wide):
    assert not broken_promises(narrow, wide)
    assert broken_promises(wide, narrow)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"type": "string"}, {"type": "integer"}),
        ({"default": 1}, {"default": 2}),
        ({"default": 1}, {}),
        ({"columns": ["a", "b"]}, {"columns": ["b", "a"]}),
    ],
)
def test_some_changes_break_either_way(one, other):
    assert broken_promises({"name": one}, {"name": other})
    assert broken_promises({"name": other}, {"name": one})
