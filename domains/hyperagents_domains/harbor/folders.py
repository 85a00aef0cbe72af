"""Reads Harbor's task folders."""

import hashlib
import io
import math
import os
import re
import tarfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from hyperagents.archive.tree import entries_to_upload, leads_back
from hyperagents.domain import BadInput, Container, Task, TaskContainers
from hyperagents_domains.harbor import support
from hyperagents_domains.harbor.config import Artifact, Command, Environment, Network, TaskConfig, unused_keys
from hyperagents_domains.harbor.support import Unsupported

CONFIG, INSTRUCTION, OLDER_CONFIG = "task.toml", "instruction.md", "task.yaml"
DEEPEST = 4
MOST_FOLDER_BYTES = 256 * 2**20
# Comments that mark a file as a benchmark's. Harbor keeps them from agents too.
CANARIES = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+\s*", re.IGNORECASE)
LEFT_OUT = (".git", "__pycache__", ".DS_Store")


class Hidden(BaseModel):
    """`tests`, `solution` and `files` are the digests of attachments."""

    category: str
    tests: str | None
    """None if the tests are in the verifier's image."""
    test_seconds: float
    test_env: dict[str, str]
    solution: str | None
    solution_env: dict[str, str]
    files: str | None
    """Files for the working folder, if the task uses an image that it does not build."""
    collect: list[Command]
    artifacts: list[Artifact]


def find_tasks(data: Path) -> dict[str, Path]:
    """The task folders by their path within `data`. Incomplete ones are included, so that they get reported."""
    if not data.is_dir():
        raise BadInput(f"data: {data.name} is one file; name the folder that holds the tasks' folders")
    found = _meant_as_tasks(data)
    whole = [folder for folder in found.values() if (folder / CONFIG).is_file()]
    if not whole and any((folder / OLDER_CONFIG).is_file() for folder in found.values()):
        raise BadInput("data: these tasks are in Terminal-Bench 1's format; convert them with `harbor task migrate`")
    if not found:
        raise BadInput(f"data: no folder in it has a {CONFIG}; name the folder that holds the tasks' folders")
    above = {parent for folder in whole for parent in folder.parents}
    return {name: folder for name, folder in sorted(found.items()) if folder not in above}


def has_tasks(data: Path) -> bool:
    """Other tools have files with these names too, so a task folder must have two of them."""
    pairs = ((CONFIG, INSTRUCTION), (OLDER_CONFIG, "run-tests.sh"))
    return any(
        (f / one).is_file() and (f / two).is_file() for f in _meant_as_tasks(data).values() for one, two in pairs
    )


def _meant_as_tasks(data: Path) -> dict[str, Path]:
    found = {}
    for top, folders, files in os.walk(data, followlinks=True):  # as an upload does
        place = Path(top).relative_to(data)
        if {CONFIG, INSTRUCTION, OLDER_CONFIG} & set(files):
            found[place.as_posix() if place.parts else data.resolve().name] = Path(top)
        is_end = CONFIG in files or len(place.parts) >= DEEPEST
        folders[:] = [] if is_end else [name for name in folders if not name.startswith((".", "__MACOSX"))]
        folders[:] = [name for name in folders if not leads_back(Path(top, name))]
    return found


@dataclass
class Reader:
    registry: str | None
    env: dict[str, str]
    attachments: dict[str, bytes] = field(default_factory=dict)
    builds: dict[str, Path] = field(default_factory=dict)
    unused_keys: dict[str, list[str]] = field(default_factory=dict)
    """By key, the tasks that set it."""

    def task(self, name: str, folder: Path, *, keeps_processes: bool) -> Task:
        """Raises Unsupported."""
        try:
            config = TaskConfig.model_validate(given := tomllib.loads(_text(folder / CONFIG)))
            for key in unused_keys(given, config):
                self.unused_keys.setdefault(key, []).append(name)
            return self._task(name, folder, config, keeps_processes or config.metadata.keep_processes)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise Unsupported(f"a {CONFIG} that is not valid ({where}: {first['msg']})") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise Unsupported(f"a {CONFIG} that is not TOML ({error})") from None
        except OSError as error:
            raise Unsupported(
                f"a file that cannot be read ({error.strerror}: {Path(error.filename or '').name})"
            ) from None

    def _task(self, name: str, folder: Path, config: TaskConfig, keeps_processes: bool) -> Task:
        support.check_config(config)
        environment, tests, solution = config.environment, folder / "tests", folder / "solution"
        if any(next(each.rglob(".harborignore"), None) for each in (tests, solution)):
            raise Unsupported("a .harborignore")
        if keeps_processes and config.verifier.is_separate:
            raise Unsupported("processes that are kept, though its verifier is separate")
        agent, verifier, has_tests = self._container(name, environment, folder / "environment"), None, False
        verifiers = config.verifier.environment or environment
        if config.verifier.is_separate:
            own_image = config.verifier.environment and verifiers.docker_image
            if has_tests := bool(own_image or (tests / "Dockerfile").is_file()):
                verifier = self._container(name, verifiers.model_copy(update={"docker_image": own_image}), tests)
            else:
                same_image = verifiers.model_copy(update={"docker_image": environment.docker_image})
                verifier = self._container(name, same_image, folder / "environment")
        if not (has_tests or (tests / "test.sh").is_file()):
            raise Unsupported("lack of tests/test.sh")
        for script in ("tests/test.sh", "solution/solve.sh"):
            # With Windows line ends a shell says only "not found". The task's other files probably have them too.
            if (folder / script).is_file() and b"\r" in (folder / script).read_bytes().partition(b"\n")[0]:
                raise Unsupported(f"Windows line ends in {script} (convert the task's files, as with dos2unix)")
        if not (instruction := CANARIES.sub("", _text(folder / INSTRUCTION)).strip()):
            raise Unsupported("an empty instruction.md")
        is_described = any((folder / "environment" / each).exists() for each in ("Dockerfile", *support.COMPOSE_FILES))
        has_files = not is_described and any((folder / "environment").glob("*"))
        hidden = Hidden(
            category=str(config.metadata.category),
            tests=None if has_tests else self._attach(tests, folder, "test.sh"),
            test_seconds=config.verifier.timeout_sec,
            test_env=support.resolved(config.verifier.env, self.env),
            solution=self._attach(solution, folder, "solve.sh") if (solution / "solve.sh").is_file() else None,
            solution_env=support.resolved(config.solution.env, self.env),
            files=self._attach(folder / "environment", folder) if has_files else None,
            collect=config.verifier.collect,
            artifacts=config.artifacts,
        )
        hosts = {"agent": _hosts(config.agent, environment), "verify": _hosts(config.verifier, verifiers)}
        containers = TaskContainers(
            agent=agent,
            verifier=verifier,
            seconds=math.ceil(config.agent.timeout_sec) if config.agent.timeout_sec else None,
            keeps_processes=keeps_processes,
            hosts={phase: each for phase, each in hosts.items() if each is not None},
        )
        inputs = {"instruction": instruction} | (
            {"skills_dir": environment.skills_dir} if environment.skills_dir else {}
        )
        return Task(name, inputs, hidden.model_dump(mode="json"), containers=containers)

    def _container(self, name: str, environment: Environment, context: Path) -> Container:
        variables = support.resolved(support.compose_variables(context) | environment.env, self.env)
        if has_dockerfile := (context / "Dockerfile").is_file():
            support.check_dockerfile((context / "Dockerfile").read_text(encoding="utf-8", errors="replace"))
        if not (image := environment.docker_image):
            if not has_dockerfile:
                raise Unsupported("lack of an image or a Dockerfile")
            # The tag has the folder's digest, so an image is rebuilt exactly when its files change.
            stem = re.sub(r"[^A-Za-z0-9]+", "-", name.rpartition("/")[2])[:80].strip("-") or "task"
            image = f"{self.registry or 'built'}:{stem}-{_digest(context)[:16]}"
            self.builds[image] = context
        amounts = environment.model_dump(include={"cpus", "memory_mb", "storage_mb", "gpus", "workdir"})
        try:
            return Container(image=image, env=self.env | variables, **amounts)
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("image",):
                raise Unsupported("a docker_image that is neither a name in a registry nor oci:PATH") from None
            if error.errors()[0]["loc"] == ("workdir",):
                raise Unsupported("a workdir that does not start with /") from None
            raise

    def _attach(self, folder: Path, within: Path, script: str = "") -> str:
        """Packs a folder reproducibly as an attachment, and returns its digest."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as tar:
            for path in _entries(folder):
                if not Path(os.path.realpath(path)).is_relative_to(within.resolve()) or (
                    path.is_symlink() and path.is_dir()
                ):
                    raise Unsupported("a link to a folder, or out of the task's folder")
                member = tarfile.TarInfo(path.relative_to(folder).as_posix())
                if path.is_dir():
                    member.type = tarfile.DIRTYPE
                    tar.addfile(member)
                elif path.is_file():
                    member.size = path.stat().st_size
                    if packed.tell() + member.size > MOST_FOLDER_BYTES:
                        raise Unsupported(f"a folder {folder.name} of more than {MOST_FOLDER_BYTES >> 20} MiB")
                    member.mode = 0o755 if member.name == script or path.stat().st_mode & 0o100 else 0o644
                    with path.open("rb") as content:
                        tar.addfile(member, content)
        digest = hashlib.sha256(packed.getvalue()).hexdigest()
        self.attachments[digest] = packed.getvalue()
        return digest


def _hosts(phase: Network, baseline: Environment) -> list[str] | None:
    """The hosts that the task allows, or None if it allows any."""
    rule = phase if phase.network_mode else baseline
    mode = rule.network_mode or ("public" if baseline.allow_internet else "no-network")
    return None if mode == "public" else rule.allowed_hosts if mode == "allowlist" else []


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise Unsupported(f"lack of {file.name}") from None
    except UnicodeError:
        raise Unsupported(f"its {file.name}, which is not text in UTF-8") from None


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if not set(path.relative_to(folder).parts) & set(LEFT_OUT))


def _digest(folder: Path) -> str:
    """A digest of the files that `hyperagents submit` sends, so that a cluster asks for the image built here."""
    digest = hashlib.sha256()
    for path in filter(Path.is_file, entries_to_upload(folder)):
        with path.open("rb") as content:
            digest.update(bytes(path.relative_to(folder)) + b"\0" + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()
