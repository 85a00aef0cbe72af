"""Checks a domain's tools and user before anything is paid for."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from hyperagents.api.base import BadInput
from hyperagents.domain import Domain, Task
from hyperagents.records.trial_faults import DomainFailure
from hyperagents.trials.conversation.conversation import Conversation
from hyperagents.trials.conversation.schemas import check_schemas
from hyperagents.trials.conversation.turns import MESSAGES, TRANSCRIPT


def check_conversation(domain: Domain, tasks: Sequence[Task], where: str) -> None:
    """Opens and closes the first task's conversation. Raises BadInput."""
    if domain.has_user and (taken := {MESSAGES, TRANSCRIPT} & {name for task in tasks for name in task.inputs}):
        why = "under which an agent gets its conversation with the user"
        raise BadInput(f"{where}.data: an input has the name {min(taken)!r}, {why}; rename it")
    try:
        with ThreadPoolExecutor(1) as pool:  # this thread may have an event loop already
            pool.submit(asyncio.run, _open_and_close(Conversation(domain, tasks[0]))).result()
    except (BadInput, DomainFailure) as error:
        raise BadInput(f"{where}: the domain fails on task {tasks[0].id!r:.100}. {error}") from None


async def _open_and_close(conversation: Conversation) -> None:
    async with conversation.held():
        check_schemas(conversation.tools)
