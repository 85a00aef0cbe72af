"""A user's own HTTP service or MCP server, which agents reach through the gateway."""

from typing import Annotated

from pydantic import Field

from hyperagents.api.base import ApiModel, ShortName
from hyperagents.api.source import NameRef

# A plain host and path, so that the chart's list and the gateway cannot read one address in two ways.
ADDRESS = r"^https?://([-.A-Za-z0-9]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?(/[-._~A-Za-z0-9]+)*/?$"
ALLOWED = r"^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /[^\s?#]*$"


class Service(ApiModel):
    name: ShortName
    """The service's name. Agent code finds the service's address in `HYPERAGENTS_SERVICE_<NAME>`."""
    url: Annotated[str, Field(pattern=ADDRESS, max_length=512)]
    """The service's base address, with no password or query. On a cluster, the chart must list its host."""
    allow: Annotated[list[Annotated[str, Field(pattern=ALLOWED, max_length=256)]], Field(min_length=1, max_length=32)]
    """The methods and paths under `url` that agents may call, such as `GET /query*`. A `*` matches any text."""
    headers_from: NameRef | None = None
    """A Secret whose entries the gateway adds as headers, such as `Authorization`."""
    health_path: Annotated[str, Field(pattern=r"^(/[-._~A-Za-z0-9]*)+$", max_length=256)] | None = None
    """A path under `url` that the gateway checks with `GET` to see if the service is healthy.

    Default: a `HEAD` request to `url`.
    """
    meta_agent: bool = False
    """Whether meta agents may also call the service."""
    timeout_seconds: Annotated[int, Field(ge=1, le=3600)] = 60
    """How long the service may take to begin a reply."""
    calls_per_second: Annotated[int, Field(ge=1, le=10_000)] = 50
    """The rate limit, shared by the whole run. Calls above the limit wait."""
