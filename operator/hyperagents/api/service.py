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
    """Agent code finds its address in `HYPERAGENTS_SERVICE_<NAME>`."""
    url: Annotated[str, Field(pattern=ADDRESS, max_length=512)]
    """Its base address, with no password or query. On a cluster, the chart must list its host."""
    allow: Annotated[list[Annotated[str, Field(pattern=ALLOWED, max_length=256)]], Field(min_length=1, max_length=32)]
    """Methods and paths under that address, such as `GET /query*`. A `*` stands for any text."""
    headers_from: NameRef | None = None
    """A Secret whose entries the gateway adds as headers, such as `Authorization`."""
    health_path: Annotated[str, Field(pattern=r"^(/[-._~A-Za-z0-9]*)+$", max_length=256)] | None = None
    """A path under that address whose `GET` shows whether it is well. Default: a `HEAD` of the address itself."""
    meta_agent: bool = False
    """Whether meta agents may call it too."""
    timeout_seconds: Annotated[int, Field(ge=1, le=3600)] = 60
    """How long it may take to begin a reply."""
    calls_per_second: Annotated[int, Field(ge=1, le=10_000)] = 50
    """Over the whole run. Further calls wait their turn."""
