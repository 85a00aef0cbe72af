"""Reads exercises from a checkout of the benchmark."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from hyperagents.domain import BadInput, Task

# Background first and hints last, as Exercism shows them.
STATEMENT_ORDER = ("introduction.md", "introduction.append.md", "instructions.md", "instructions.append.md")


@dataclass(frozen=True)
class Exercise:
    """Files by their path in the exercise's folder."""

    language: str
    stubs: dict[str, str]
    tests: dict[str, str]
    reference: dict[str, str]

    @classmethod
    def of(cls, task: Task) -> "Exercise":
        return cls(**task.hidden)


def read_exercises(root: Path, language: str) -> list[Task]:
    track = root if root.name == language and (root / "exercises").is_dir() else root / language
    folders = sorted(config.parents[1] for config in track.glob("exercises/practice/*/.meta/config.json"))
    if not folders:
        mend = "give the top folder of a checkout of Aider-AI/polyglot-benchmark"
        raise BadInput(f"data: it has no exercises under {language}/exercises/practice; {mend}")
    return [_task(folder, language) for folder in folders]


def _task(folder: Path, language: str) -> Task:
    def read(name: str) -> str:
        if not (folder / name).resolve().is_relative_to(folder.resolve()) or Path(name).is_absolute():
            raise ValueError(f"{name} is outside its folder")
        return (folder / name).read_text(encoding="utf-8-sig")

    name = f"{language}__{folder.name}"
    try:
        files = json.loads(read(".meta/config.json"))["files"]
        exercise = Exercise(
            language,
            stubs={path: read(path) for path in files["solution"]},
            tests={path: read(path) for path in [*files["test"], *files.get("editor", [])]},
            reference={path: read(example) for path, example in zip(files["solution"], files["example"], strict=False)},
        )
        documents = sorted(path.name for path in folder.glob(".docs/*.md"))
        documents.sort(key=lambda doc: STATEMENT_ORDER.index(doc) if doc in STATEMENT_ORDER else len(STATEMENT_ORDER))
        statement = "\n\n".join(read(f".docs/{document}").strip() for document in documents)
    except (OSError, ValueError, KeyError, TypeError) as error:
        mend = ".meta/config.json must list its solution, test and example under `files`"
        raise BadInput(f"data: the exercise {name} cannot be read ({error!r}); {mend}") from None
    inputs = {"problem_statement": statement, "language": language, "solution_files": list(exercise.stubs)}
    return Task(name, inputs, asdict(exercise))
