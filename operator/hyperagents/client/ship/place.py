"""Where an agent lives in a repository."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hyperagents.agents.paths import in_words
from hyperagents.agents.prompt import PROMPT
from hyperagents.api.base import AGENT_PATH_ANNOTATION, BadInput
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.client.ship.repository import Repository
from hyperagents.client.ship.versions import Versions
from hyperagents.records.line import Line

# Where `evolve` keeps its copy of a prompt, in the run's own folder.
EVOLVES_COPY = ("project", "agent")
MOST_ENTRY_FILES = 3


@dataclass(frozen=True)
class Place:
    folder: str = ""
    """From the repository's top."""
    prompt: str = PROMPT
    """The name that `prompt.md` has there."""

    def __str__(self) -> str:
        return self.of(PROMPT) if self.prompt != PROMPT else f"{self.folder or '.'}/"

    def of(self, path: str) -> str:
        return posixpath.join(self.folder, self.prompt if path == PROMPT else path)


def _at(path: str, *, is_file: bool) -> Place:
    cleaned = posixpath.normpath(f"/{path}").lstrip("/")
    return Place(*posixpath.split(cleaned)) if is_file else Place(cleaned)


def recorded_places(run: EvolutionRun, line: Line) -> list[Place]:
    """Where the agent was when the run began, or an earlier run did. The likeliest comes first."""
    source, prepared = run.spec.agent.source, run.status.prepared
    paths = [
        source and source.git and f"{source.sub_path or '.'}/",
        (run.metadata.annotations or {}).get(AGENT_PATH_ANNOTATION),
        prepared and prepared.agent_folder is not None and f"{prepared.agent_folder}/",
        line.runs and line.runs[-1].agent_path,
    ]
    places = [_at(path, is_file=not path.endswith("/")) for path in paths if isinstance(path, str)]
    return [each for each in places if PurePosixPath(each.folder).parts[-2:] != EVOLVES_COPY]


def find_place(repository: Repository, run: EvolutionRun, versions: Versions, given: str | Path | None) -> Place:
    if given is not None:
        return _named(repository, versions, given)
    listing, recorded = repository.listing(repository.head), recorded_places(run, versions.line)
    for place in recorded:
        paths = [place.of(path) for seed in versions.seeds for path in seed.entry_files]
        if any(path in listing or os.path.lexists(repository.top / path) for path in paths):
            return place
    if len(found := _by_content(repository, versions)) == 1:
        return found[0]
    fix = f"name {'its file or folder' if PROMPT in versions.agent.files else 'its folder'} there with --path"
    if found:
        raise BadInput(f"{repository.top} has the agent in several places ({in_words(list(map(str, found)))}); {fix}")
    if recorded:
        raise BadInput(f"the agent was at {recorded[0]}, and {repository.top} has none there; check --repo, or {fix}")
    raise BadInput(f"the run does not say where its agent lives, and no file of {repository.top} matches it; {fix}")


def _named(repository: Repository, versions: Versions, given: str | Path) -> Place:
    target = (repository.given / os.path.expanduser(given)).resolve()
    if not target.is_relative_to(repository.top) or ".git" in target.relative_to(repository.top).parts:
        raise BadInput(f"--path: {given} is not among the repository's files; give a path from {repository.given}")
    path, listing = target.relative_to(repository.top).as_posix(), repository.listing(repository.head)
    is_folder = target.is_dir() or str(given).endswith("/") or any(each.startswith(f"{path}/") for each in listing)
    if is_folder or not (path in listing or target.exists() or target.suffix):
        return _at(path, is_file=False)
    if PROMPT not in versions.agent.files or (target.name != PROMPT and target.name in versions.agent.files):
        raise BadInput(f"--path: {given} is a file, and the agent is more than a prompt; name its folder")
    if target.name != PROMPT and not versions.agent.is_text:
        raise BadInput(f"--path: the agent has code that reads {PROMPT}, and would not find {given}; name a folder")
    return _at(path, is_file=True)


def _by_content(repository: Repository, versions: Versions) -> list[Place]:
    """The places where HEAD has an entry file of a seed. Failing that, those where an earlier commit had one."""
    listing, is_text = repository.listing(repository.head), versions.agent.is_text
    names: dict[str, str] = {}
    for seed in versions.seeds:
        telling = sorted({*seed.entry_files, PROMPT} & seed.files.keys(), key=lambda p: -len(seed.files[p].content))
        for path in telling[:MOST_ENTRY_FILES]:
            names |= {repository.blob_id(each): path for each in _spellings(seed.files[path].content)}

    def places(path: str, name: str) -> Iterator[Place]:
        if is_text:
            yield _at(path, is_file=True)
        elif f"/{path}".endswith(f"/{name}"):
            yield _at(path.removesuffix(name), is_file=False)

    def agents_among(held: list[tuple[str, str]]) -> list[Place]:
        found = dict.fromkeys(place for path, name in held if path in listing for place in places(path, name))
        whole = (e for e in found if any(e.of(path) in listing for s in versions.seeds for path in s.entry_files))
        return [each for each in whole if posixpath.normpath(each.of(f"../../{layout.FORMAT}")) not in listing]

    found = agents_among([(path, names[entry.id]) for path, entry in listing.items() if entry.id in names])
    if not found and names:
        found = agents_among([(p, name) for p in repository.paths_that_held(names) for name in set(names.values())])
    return found


def _spellings(content: bytes) -> set[bytes]:
    """A checkout may have other line endings, and a program may strip a prompt that it reads."""
    plain = content.replace(b"\r\n", b"\n")
    forms = {plain, plain.strip(), plain.strip() + b"\n"}
    return {content, *forms, *(each.replace(b"\n", b"\r\n") for each in forms)} if plain.strip() else set()
