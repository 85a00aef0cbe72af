"""Which of a project's files holds the tasks, and how the `labels` domain should read it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hyperagents.api.base import BadInput, Json
from hyperagents.api.spec import DomainSpec
from hyperagents.domain import Guess
from hyperagents.domain.registry import make_domain
from hyperagents.inputs.init.lines import Remarks, some
from hyperagents.inputs.init.project import Project

DOMAIN_TYPE = "labels"
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".parquet", ".json")
SETTINGS_FILE = re.compile(r"package(-lock)?\.json|.*(config|settings|lock|schema|manifest|mcp)[^/]*\.json")
TRAIN = re.compile(r"(?<![a-z])train(ing)?(?![a-z])", re.IGNORECASE)
LIKE_TASKS = re.compile(r"task|data|eval|test|example|question|label|case|bench|gold", re.IGNORECASE)
MOST_TRIED = 12
FLAGS = {"label": "--label", "inputs": "--input", "columns": "--column", "encoding": "--encoding", "sheet": "--sheet"}
FLAGS |= {"feedback": "--feedback", "rubric": "--rubric"}


@dataclass(frozen=True)
class FoundData:
    path: Path
    guesses: Sequence[Guess]
    others: Sequence[Path] = ()
    """The project's other tables, which are not part of the data."""


def find_data(home: Project, given: Path | None, options: Json, remarks: Remarks) -> FoundData:
    data = _chosen(home, given, options, remarks)
    tables = (home.folder / path for path in _tables(home) if path.suffix != ".json")
    return replace(data, others=[path for path in tables if not path.is_relative_to(data.path.resolve())])


def _chosen(home: Project, given: Path | None, options: Json, remarks: Remarks) -> FoundData:
    if given:
        if not (given.is_file() or given.is_dir()):
            raise BadInput(f"--data: there is no file or folder {given}; give a table of inputs and a label")
        return _read(Path(os.path.abspath(given)), options)
    found, failures = [], []
    for path in candidates(home)[:MOST_TRIED]:
        try:
            found.append(_read(path, options))
        except BadInput as error:
            failures.append(f"{path.relative_to(home.folder)} cannot serve as the tasks. {error}")
    if not found:
        raise BadInput(
            failures[0]
            if failures
            else f"{home.folder} has no table of tasks. Give one with --data: a CSV, JSON Lines, xlsx or Parquet file "
            "with a row for each task, such as the columns text and label. `hyperagents demo` needs none"
        )
    best, *others = sorted(found, key=lambda data: any(guess.rivals for guess in data.guesses))
    if others:
        chosen, *rivals = (data.path.relative_to(home.folder).as_posix() for data in (best, *others))
        remarks.doubts.append(f"The tasks are taken to be {chosen}, but could be {some(rivals)}. --data settles it.")
    remarks.doubts += [f"{failure}." for failure in failures[:2] if not re.match(r"\S*\.json ", failure)]
    return best


def with_flags(message: str) -> str:
    """Rewords a domain's message in terms of `init`'s flags, since the user has no manifest yet."""
    message = message.replace("as in columns: [text, label]", "as in --column text --column label")
    return re.sub(r"(?:spec\.domains\[0\]\.)?options\.(\w+)", lambda found: FLAGS.get(found[1], found[0]), message)


def _read(path: Path, options: Json) -> FoundData:
    domain = make_domain(DomainSpec(name=DOMAIN_TYPE, options=options), None, "init")
    try:
        return FoundData(path, domain.guess_options(path))
    except BadInput as error:
        raise BadInput(with_flags(str(error))) from None


def _tables(home: Project) -> list[Path]:
    tables = [Path(name) for name in home.files if name.lower().endswith(TABLE_SUFFIXES)]
    return [path for path in tables if not SETTINGS_FILE.fullmatch(path.name)]


def candidates(home: Project) -> list[Path]:
    """Tables, and folders with a table for each split. The likeliest come first."""
    tables = _tables(home)
    folders = [path.parent.parent for path in tables if TRAIN.fullmatch(path.parent.name)]
    folders += [path.parent for path in tables if TRAIN.search(path.stem) and not TRAIN.fullmatch(path.parent.name)]
    folders = [each for each in dict.fromkeys(folders) if sum(each in path.parents for path in tables) > 1]
    apart = [path for path in tables if not any(folder in path.parents for folder in folders)]
    apart.sort(key=lambda path: (not LIKE_TASKS.search(str(path)), path.suffix == ".json"))
    return [home.folder / path for path in (*folders, *apart)]
