"""Reads exercises from a checkout of the benchmark."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from hyperagents.domain import BadInput, Task
from hyperagents_domains.polyglot.exercise import Exercise, Files
from hyperagents_domains.polyglot.languages.base import Language

# Background first and hints last, as Exercism shows them.
STATEMENT_ORDER = ("introduction.md", "introduction.append.md", "instructions.md", "instructions.append.md")


def read_exercises(root: Path, language: Language) -> list[Task]:
    track = root if root.name == language.name and (root / "exercises").is_dir() else root / language.name
    folders = sorted(config.parents[1] for config in track.glob("exercises/practice/*/.meta/config.json"))
    if not folders:
        fix = "give the top folder of a checkout of Aider-AI/polyglot-benchmark, or name yours in options.languages"
        raise BadInput(f"data: it has no exercises under {language.name}/exercises/practice; {fix}")
    return [_task(folder, language) for folder in folders]


def _task(folder: Path, language: Language) -> Task:
    name = f"{language.name}__{folder.name}"
    try:
        exercise, statement = _exercise(folder, language), _statement(folder)
    except (OSError, ValueError, KeyError, TypeError) as error:
        fix = ".meta/config.json must list its solution, test and example under `files`"
        raise BadInput(f"data: the exercise {name} cannot be read ({error!r}); {fix}") from None
    inputs = {"problem_statement": statement, "language": language.name, "solution_files": list(exercise.stubs)}
    return Task(name, inputs, asdict(exercise))


def _exercise(folder: Path, language: Language) -> Exercise:
    listed = json.loads(_read(folder, [".meta/config.json"])[".meta/config.json"])["files"]
    stubs, hidden = _read(folder, listed["solution"]), [*listed["test"], *_find(folder, language.test_files)]
    if not stubs:
        raise ValueError("it has no solution file")
    # The listing leaves out many files that the tests need, so the language's patterns add them.
    visible = _find(folder, language.build_files + (() if language.lax else language.helper_files))
    given = _read(folder, [path for path in visible if path not in stubs and path not in hidden])
    hidden += [*listed.get("editor", []), *_find(folder, language.helper_files)]
    tests = _read(folder, [path for path in hidden if path not in stubs and path not in given])
    examples = _read(folder, [*listed["example"], *_find(folder, language.example_files)])
    return Exercise(language.name, folder.name, stubs, given, tests, language.reference(stubs, examples, given | tests))


def _statement(folder: Path) -> str:
    def place(document: str) -> int:
        name = Path(document).name
        return STATEMENT_ORDER.index(name) if name in STATEMENT_ORDER else len(STATEMENT_ORDER)

    documents = _read(folder, sorted(_find(folder, [".docs/*.md"]), key=place))
    return "\n\n".join(text.strip() for text in documents.values())


def _find(folder: Path, patterns: Iterable[str]) -> list[str]:
    found = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def _read(folder: Path, names: list[str]) -> Files:
    for name in names:
        if not (folder / name).resolve().is_relative_to(folder.resolve()) or Path(name).is_absolute():
            raise ValueError(f"{name} is outside its folder")
    return {name: (folder / name).read_text(encoding="utf-8-sig") for name in names}
