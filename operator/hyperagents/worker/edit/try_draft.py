"""The worker's end of the command `try-draft`."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from hyperagents.agents.variables import PROGRAMS
from hyperagents.api.base import ApiModel, Json
from hyperagents.archive.tree import BadTree, File
from hyperagents.sandbox.guest import try_draft as command
from hyperagents.sandbox.host.client import SandboxDied
from hyperagents.sandbox.host.environment import Environment
from hyperagents.sandbox.http import HttpReply, HttpRequest
from hyperagents.worker.edit.child import candidate_of
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.drafts import wording
from hyperagents.worker.edit.drafts.session import Refusal


class Asked(ApiModel):
    count: Annotated[int, Field(ge=1, le=10**6)] | None = None
    tasks: list[str] = []


async def offer_try_draft(edit: Edit, environment: Environment, repository: str) -> None:
    """Installs the command, and answers it for as long as the edit's session is open."""
    turn = asyncio.Lock()  # so that many requests at once cannot fill the worker's memory with copies of the files

    async def answer(request: HttpRequest) -> HttpReply:
        try:
            asked = Asked.model_validate_json(request.body)
            async with turn:
                files = await candidate_of(edit, await environment.get(repository))
                draft = await edit.drafts.try_out(files, count=asked.count, tasks=asked.tasks)
        except ValidationError:
            return _reply(400, {"error": "--count must be from 1 to 1,000,000, and each --task an id"})
        except (BadTree, SandboxDied) as error:
            return _reply(400, {"error": f"the files are refused, as they would be for a child: {error}"})
        except Refusal as refusal:
            return _reply(403, {"error": str(refusal)})
        left = edit.drafts.left
        return _reply(200, {"report": wording.as_json(draft, left), "text": wording.as_text(draft, left)})

    python = environment.python[0]
    first_line = "#!/usr/bin/env python3" if " " in python else f"#!{python} -I"
    address = {"url": environment.gateway_url, "key": edit.session.key}
    files = {
        "try-draft": File(f"{first_line}\n".encode() + Path(command.__file__).read_bytes(), executable=True),
        command.ADDRESS_FILE: File(json.dumps(address).encode()),
    }
    await environment.put(f"{environment.root}/{PROGRAMS}", files)
    edit.session.routes[command.ROUTE] = answer


def _reply(status: int, body: Json) -> HttpReply:
    return HttpReply(status, json.dumps(body).encode())
