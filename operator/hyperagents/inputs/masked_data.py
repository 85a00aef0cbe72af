"""Asks a domain for the copy of its data that may be stored, where the data itself may not."""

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


def masked_data(
    spec: DomainSpec, data: Path, where: str, settings: SourceSettings, scratch: Path, earlier: Earlier | None = None
) -> bytes | None:
    """None if the domain's data needs no masking, or if the domain's code cannot run on this machine."""
    if not spec.code:
        return masked_here(spec, None, data, where, earlier)
    if not all(source.is_local for source in (spec.code, spec.wheels) if source):
        return None
    try:
        files = pack_code(fetch(spec.code, f"{where}.code", settings, scratch).path, where, settings)
        packages = domain_packages.install_cached(spec, where, settings, scratch) if spec.requirements else None
    except (BadInput, Blocked):  # it may need the cluster's image, or a ConfigMap there
        return None
    mask = partial(masked_here, spec, unpack_code(files, scratch), data, where, earlier)
    return own_process.call(packages, mask) if packages else mask()


def masked_here(
    spec: DomainSpec, code: Path | None, data: Path, where: str, earlier: Earlier | None = None
) -> bytes | None:
    """This process must have the domain's packages."""
    try:
        if domain_class(spec, code, where).masked_copy is Domain.masked_copy:
            return None
    except BadInput:  # only the cluster's image has it
        return None
    domain = make_domain(spec, code, where)
    domain.earlier = earlier.dataset if earlier else None
    try:
        return domain.masked_copy(data, spec.split_seed)
    except BadInput as error:
        raise BadInput(f"{where}{'.' if str(error).startswith(('options', 'data')) else ': '}{error}") from None
