"""A domain's `requirements`: installed once at prepare, kept in the archive, and put first on its process's path.

A Job opens one domain, so the Job is that process. Anything else uses `own_process`, and keeps its own versions.
"""

import contextlib
import hashlib
import importlib
import re
import shutil
import site
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import DomainSpec
from hyperagents.archive.store import Store
from hyperagents.inputs import packages
from hyperagents.runtime.settings import SourceSettings
from hyperagents.sandbox.images.lookup import cache_folder

# The worker runs on these and on what they require, in the same process as the domain.
WORKERS_OWN = ("aiohttp", "cloudpickle", "gitpython", "jsonschema", "mcp", "obstore", "pydantic")
US = "hyperagents"
NAME = re.compile(r"[\w.-]+")
FOR_AN_EXTRA = re.compile(r";.*\bextra\s*==")
LOCAL_ADDRESS = re.compile(r"(?<!\+)file://(/[^\s#;]+)")


def shared_with_the_worker() -> dict[str, metadata.Distribution]:
    """By name, the packages of which a domain gets the worker's version."""
    found, pending = {US: metadata.distribution(US)}, list(WORKERS_OWN)
    while pending:
        if (name := _normal(pending.pop())) not in found:
            with contextlib.suppress(metadata.PackageNotFoundError):  # it is for another platform or Python
                found[name] = metadata.distribution(name)
                required = [each for each in found[name].requires or () if not FOR_AN_EXTRA.search(each)]
                pending += [match[0] for each in required if (match := NAME.match(each))]
    return found


def install(spec: DomainSpec, where: str, settings: SourceSettings, scratch: Path) -> Path:
    target = Path(tempfile.mkdtemp(prefix="packages-", dir=scratch))
    _install(spec, where, _wheels(spec, where, settings, scratch)[0], target)
    return target


def install_cached(spec: DomainSpec, where: str, settings: SourceSettings, scratch: Path) -> Path:
    """For commands that check a manifest, and that users repeat."""
    wheels, identity = _wheels(spec, where, settings, scratch)
    versions = sorted((name, each.version) for name, each in shared_with_the_worker().items())
    edited = [
        _last_edit(Path(unquote(path))) for each in spec.requirements or () for path in LOCAL_ADDRESS.findall(each)
    ]
    asked = (spec.requirements, spec.package_index, identity, edited, versions, sysconfig.get_config_var("SOABI"))
    folder = cache_folder() / "packages" / hashlib.sha256(repr(asked).encode()).hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _appearing_whole(folder) as partial:
            _install(spec, where, wheels, partial)
    return folder


async def unpacked(store: Store, domain: PreparedDomain, within: Path) -> Path | None:
    """The domain's packages from the archive, if it has any. Workers that share `within` unpack them once."""
    if not domain.packages:
        return None
    if domain.packages.python not in (None, packages.OUR_PYTHON):
        compiled = f"the requirements of the domain {domain.name} were compiled for Python {domain.packages.python}"
        fix = f"use hyperagents under Python {domain.packages.python}, or start a new run"
        raise Blocked(Reason.SANDBOX_UNFIT, f"{compiled}, and this is {packages.OUR_PYTHON}; {fix}")
    if not (folder := within / f"packages-{domain.packages.digest}").exists():
        with _appearing_whole(folder) as partial:
            await packages.unpack(store, domain.packages, partial)
    return folder


def activate(folder: Path) -> None:
    """From now on, this process imports the folder's packages in place of any others."""
    loaded = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    for wanted in metadata.distributions(path=[str(folder)]):
        with contextlib.suppress(metadata.PackageNotFoundError):
            ours = metadata.distribution(wanted.name)
            if ours.version != wanted.version and any(str(file.locate()) in loaded for file in ours.files or ()):
                cause = f"a domain requires {wanted.name} {wanted.version}, and the worker has loaded {ours.version}"
                raise Blocked(Reason.INVALID_SPEC, f"{cause}; add {wanted.name}=={ours.version} to its requirements")
    sys.path.insert(0, str(folder))
    site.addsitedir(str(folder))  # for its .pth files
    importlib.invalidate_caches()


def _install(spec: DomainSpec, where: str, wheels: Path | None, target: Path) -> None:
    """The installer is told that the worker's packages are there already, and that their versions cannot change."""
    shared, field = shared_with_the_worker(), f"{where}.requirements"
    stand_ins = {name: _stand_in(name, each, target) for name, each in shared.items()}
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as pins:
        pins.writelines(f"{name}=={each.version}\n" for name, each in shared.items())
        pins.flush()
        cause = packages.run_installer(spec, wheels, target, field, ["--constraints", pins.name])
    if cause:
        raise Blocked(Reason.SOURCE_UNREADABLE, f"{field} cannot be installed. {_fix(cause, shared)}: {cause}")
    for name, stand_in in stand_ins.items():
        if not stand_in.exists() or (stand_in / "RECORD").read_text():
            message = f"{field}: the worker itself runs on {name}, so a domain cannot have its own copy; remove it"
            raise Blocked(Reason.INVALID_SPEC, message)
        shutil.rmtree(stand_in)
    packages.check_size(target, field, "build a workerImage that has them")


def _stand_in(name: str, real: metadata.Distribution, target: Path) -> Path:
    """The record of an installed package that has no files, and requires nothing but what its extras do."""
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {real.version}"]
    lines += [f"Provides-Extra: {extra}" for extra in real.metadata.get_all("Provides-Extra") or ()]
    lines += [f"Requires-Dist: {each}" for each in real.requires or () if FOR_AN_EXTRA.search(each)]
    (folder := target / f"{name.replace('-', '_')}-{real.version}.dist-info").mkdir()
    (folder / "METADATA").write_text("\n".join(lines) + "\n")
    (folder / "RECORD").touch()
    return folder


def _fix(cause: str, shared: dict[str, metadata.Distribution]) -> str:
    if needed := re.search(r"does not satisfy Python>=(\d+\.\d+)|requires Python ?>=(\d+\.\d+)", cause):
        version = needed[1] or needed[2]
        return f"They need Python {version} or later, and this is {packages.OUR_PYTHON}. Install hyperagents under that"
    for name, each in shared.items():
        if re.search(rf"(?<![\w-]){re.escape(f'{name}=={each.version}')}", cause):
            return (
                f"The worker itself runs on {name} {each.version}, so a domain cannot have another version. "
                "Allow that one, or install hyperagents (on a cluster, in a workerImage) with the one that you need"
            )
    return "Check the names and addresses; where no index can be reached, set the domain's wheels or packageIndex"


def _wheels(spec: DomainSpec, where: str, settings: SourceSettings, scratch: Path) -> tuple[Path | None, str | None]:
    from hyperagents.inputs.sources import fetch  # only prepare needs its many imports

    if not spec.wheels:
        return None, None
    found = fetch(spec.wheels, f"{where}.wheels", settings, Path(tempfile.mkdtemp(dir=scratch)))
    return found.path, found.identity


def _last_edit(path: Path) -> int:
    return max((each.stat().st_mtime_ns for each in (path, *path.rglob("*")) if each.is_file()), default=0)


@contextlib.contextmanager
def _appearing_whole(folder: Path) -> Iterator[Path]:
    """Gives a folder to fill, which then takes the place of `folder`, unless another process was quicker."""
    with tempfile.TemporaryDirectory(prefix="partial-", dir=folder.parent) as temporary:
        (partial := Path(temporary, "packages")).mkdir()
        yield partial
        try:
            partial.rename(folder)
        except OSError:
            if not folder.exists():
                raise


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
