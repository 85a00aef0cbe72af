"""What a successor needs of the data of the run that it continues."""

from hyperagents.api.base import ApiModel, Json
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import Stage


class EarlierDomain(ApiModel):
    prepared: PreparedDomain
    options: Json = {}
    attachments: list[str] = []
    """Their digests. A worker may not list them."""


class EarlierData(ApiModel):
    domains: dict[str, EarlierDomain] = {}
    """By the name that the domain has in the successor. Their tasks are in the successor's archive."""


class DataMemory(ApiModel):
    """The parts of a Dataset that only a successor reads."""

    stages: list[Stage]
    memory: Json = {}
