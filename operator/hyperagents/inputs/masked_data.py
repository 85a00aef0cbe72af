"""Asks a domain for the copy of its data that may be stored, where the data itself may not."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.spec import DomainSpec
from hyperagents.domain import Domain
from hyperagents.domain.registry import domain_class, make_domain
from hyperagents.inputs import domain_packages, own_process
from hyperagents.inputs.datasets import pack_code, unpack_code
from hyperagents.inputs.earlier_data import Earlier
from hyperagents.inputs.sources import fetch
from hyperagents.runtime.settings import SourceSettings


class DomainUnavailable(BadInput):
    """The domain cannot be imported on this machine, so it cannot be asked. It may need the cluster's image."""


def masked_data(
    spec: DomainSpec, data: Path, where: str, settings: SourceSettings, scratch: Path, earlier: Earlier | None = None
) -> bytes | None:
    """None if the domain's data needs no masking."""
    if not spec.code:
        try:
            return masked_here(spec, None, data, where, earlier)
        except DomainUnavailable:
            if not spec.requirements:  # one of those may be the domain
                raise
    if not all(source.is_local for source in (spec.code, spec.wheels) if source):
        raise DomainUnavailable(f"{where}: its code or wheels are not on this machine")
    try:
        files = _code_of(spec, where, settings, scratch)
        packages = domain_packages.install_cached(spec, where, settings, scratch) if spec.requirements else None
    except (BadInput, Blocked) as error:
        raise DomainUnavailable(str(error)) from None
    mask = partial(masked_here, spec, unpack_code(files, scratch), data, where, earlier)
    return own_process.call(packages, mask) if packages else mask()


def names_masked_copy(spec: DomainSpec, where: str, settings: SourceSettings, scratch: Path) -> bool:
    """For a domain that cannot be imported: whether the text of its code, if that is here, shows that it masks."""
    with suppress(BadInput, Blocked):
        if (
            spec.code
            and spec.code.is_local
            and (code := unpack_code(_code_of(spec, where, settings, scratch), scratch))
        ):
            return any(Domain.masked_copy.__name__.encode() in each.read_bytes() for each in code.rglob("*.py"))
    return False


def _code_of(spec: DomainSpec, where: str, settings: SourceSettings, scratch: Path) -> bytes | None:
    return pack_code(fetch(spec.code, f"{where}.code", settings, scratch).path, where, settings) if spec.code else None


def masked_here(
    spec: DomainSpec, code: Path | None, data: Path, where: str, earlier: Earlier | None = None
) -> bytes | None:
    """This process must have the domain's packages."""
    try:
        if domain_class(spec, code, where).masked_copy is Domain.masked_copy:
            return None
    except BadInput as error:
        raise DomainUnavailable(str(error)) from None
    domain = make_domain(spec, code, where)
    domain.earlier = earlier.dataset if earlier else None
    try:
        return domain.masked_copy(data, spec.split_seed)
    except BadInput as error:
        raise BadInput(f"{where}{'.' if str(error).startswith(('options', 'data')) else ': '}{error}") from None
