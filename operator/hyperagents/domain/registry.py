"""Finds a domain's class: among installed packages, or in the run's own code."""

import hashlib
import importlib.util
import inspect
import sys
from importlib.metadata import entry_points
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.errors import did_you_mean, parse
from hyperagents.api.judges import JUDGE, SECOND_JUDGE
from hyperagents.api.spec import DomainSpec, RunSpec
from hyperagents.domain.interface import Domain

ENTRY_POINTS = "hyperagents.domains"


def make_domain(spec: DomainSpec, code: Path | None, where: str) -> Domain:
    """`code` is a folder of Python files, and `where` the path of the domain's field, for messages."""
    kind, found = spec.type or spec.name, domain_class(spec, code, where)
    if spec.grader and not found.takes_grader:
        raise BadInput(f"{where}.grader: the domain {kind!r} has no use for one; remove it")
    domain = found(parse(found.options_type, spec.options, f"{where}.options"))
    domain.has_grader = spec.grader is not None
    return domain


def domain_class(spec: DomainSpec, code: Path | None, where: str) -> type[Domain]:
    kind = spec.type or spec.name
    return _in_code(code, kind, where, named=spec.type is not None) if code else _installed(kind, where)


def judges_of(domain: Domain) -> list[str]:
    return [*domain.judges, "judge"] if domain.has_grader else [*domain.judges]


def check_judges(domain: Domain, spec: RunSpec, where: str) -> None:
    for role in judges_of(domain):
        if role == SECOND_JUDGE:
            raise BadInput(f"{where}: only the verdict may use {SECOND_JUDGE}; let the domain grade with {JUDGE}")
        if role not in spec.models:
            raise BadInput(f"{where}: it grades with the {role} model; add spec.models.{role}")


def _installed(kind: str, where: str) -> type[Domain]:
    known = entry_points(group=ENTRY_POINTS)
    if kind not in known.names:
        fix = did_you_mean(kind, sorted(known.names))
        raise BadInput(f"{where}.type: no domain {kind!r} is installed (the type defaults to the name); {fix}")
    found: type[Domain] = known[kind].load()
    return found


def _in_code(folder: Path, kind: str, where: str, *, named: bool) -> type[Domain]:
    if (folder / "__init__.py").exists():
        files = [folder / "__init__.py"]
    else:
        sys.path.insert(0, str(folder))  # so that its files can import each other
        files = [path for path in (*folder.glob("*.py"), *folder.glob("*/__init__.py")) if not _is_tooling(path)]
    classes = {found.__name__: found for file in sorted(files) for found in _domains_in(file, where)}
    if matching := [found for name, found in classes.items() if _plain(name) == _plain(kind)]:
        return matching[0]
    if len(classes) == 1 and not named:
        return next(iter(classes.values()))
    if not classes:
        raise BadInput(f"{where}.code: it has no subclass of hyperagents.domain.Domain with both load and grade")
    raise BadInput(f"{where}.type: code has no class {kind!r}; {did_you_mean(kind, sorted(classes))}")


def _domains_in(file: Path, where: str) -> list[type[Domain]]:
    name = f"user_domain_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        fix = "fix it, or list what it imports in the domain's requirements"
        raise BadInput(f"{where}.code: {file.name} fails on import with {error!r}; {fix}") from None
    return [
        found
        for _, found in inspect.getmembers(module, inspect.isclass)
        if issubclass(found, Domain) and not inspect.isabstract(found) and found.__module__.startswith(name)
    ]


def _is_tooling(path: Path) -> bool:
    return path.name in ("setup.py", "conftest.py") or path.name.startswith("test_")


def _plain(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()
