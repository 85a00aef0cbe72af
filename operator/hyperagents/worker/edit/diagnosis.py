"""The DGM baseline's fixed step: the meta model turns one failed train task into a problem for the agent's coder."""

import json

from hyperagents.agents.command_line import named_files
from hyperagents.agents.relay import Relay, Session, chat_request
from hyperagents.api.progress import shorten
from hyperagents.api.rounds import Series
from hyperagents.archive import transcripts
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree
from hyperagents.archive.trials import list_trials, load_graded
from hyperagents.domain import AgentFailure
from hyperagents.records.orders import EditOrder, Order
from hyperagents.sandbox.http import HttpReply
from hyperagents.search.policies import policy_of
from hyperagents.search.selection import generator
from hyperagents.worker.edit import briefing

MARKER = "PROBLEM:"
# For each part of the question. A smaller size is tried when the model's context is too short.
PART_CHARACTERS = (100_000, 10_000, 1_000)
ABOUT_CODING = """\
Below are the source of a coding agent, and the record of one task that the system around it got wrong. Find a weakness
in how this agent writes and changes code, such as in its tools or its way of working, that would hold it back on many
tasks. Do not propose anything that suits only this task."""
REPLY_FORM = f"""\
Think it through first. Then write a line that says {MARKER} and under it the one change that you want made: what is
wrong, how it should behave, and how to build that. A programmer will get only that last part."""


async def problem_statement(order: Order, work: EditOrder, parent: Tree, relay: Relay, session: Session) -> str:
    assert order.prepared
    own_text = order.spec.search.meta_agent.diagnosis
    # In containers the task agent is itself a coding agent, and the failed transcript is its own.
    sees_task_agent = own_text or any(domain.containers for domain in order.prepared.searched)
    shown = ("coding_agent.py", "agentkit/", *(("task_agent.py", "prompt.md") if sees_task_agent else ()))
    for command in filter(None, (order.spec.agent.meta_command, order.spec.agent.command if sees_task_agent else None)):
        shown += tuple(named_files(command, parent))
    files = (
        f"--- {path}\n{file.content.decode(errors='replace')}"
        for path, file in parent.items()
        if path.startswith(shown)
    )
    parts = {"Source": "\n".join(files)} | await _failed_task(order, work, relay.gateway)
    for size in PART_CHARACTERS:
        evidence = "\n\n".join(f"# {title}\n{shorten(text, size)}" for title, text in parts.items())
        question = f"{own_text or ABOUT_CODING}\n\n{evidence}\n\n{REPLY_FORM}"
        request = chat_request(session.key, [{"role": "user", "content": question}])
        # If there is no reply, the session records whose fault that is.
        reply = await relay.on_call(request, None) or HttpReply(502, b"there was no reply")
        if reply.status == 200 or b"context_length_exceeded" not in reply.body:
            break
    if reply.status != 200:
        raise AgentFailure(f"the diagnosis was refused: {reply.body.decode(errors='replace')}")
    problem = str(json.loads(reply.body)["choices"][0]["message"].get("content") or "").rpartition(MARKER)[2].strip()
    answerer = "`prompt.md`" if order.prepared.is_text else briefing.shown_as(order.spec, "task_agent")
    scored = f" The task agent, {answerer}, is what gets scored." if sees_task_agent else ""
    coder = briefing.shown_as(order.spec, "coding_agent")
    return (
        f"This repository holds an agent, and {coder} is its coder.{scored}\n\n## The problem\n{problem}\n\n"
        f"## What must stay true\n{briefing.contract(order)}\n{briefing.from_the_user(order)}"
    )


async def _failed_task(order: Order, work: EditOrder, store: Store) -> dict[str, str]:
    """A random domain's random failure. A parent that failed nothing is shown a task that it solved."""
    assert order.prepared
    round = policy_of(order.spec).staged_round.name
    series = {d.name: Series(work.lineage[-1], round, d.name, "train") for d in order.prepared.searched}
    results = {name: await load_graded(store, each) for name, each in series.items()}
    failed = {name: [p for p, trial in each.items() if trial.score != 1] for name, each in results.items()}
    pool = {name: each for name, each in failed.items() if each} or {name: list(each) for name, each in results.items()}
    draw = generator(order.spec.random_seed, -order.number_of(work.index))
    name = draw.choice(list(pool))
    position = draw.choice(pool[name])
    task = (await read_tasks(store, order.prepared.domain(name), "train", range(position, position + 1)))[position]
    stored = next(each for each in await list_trials(store, series[name]) if each.position == position)
    return {
        "The task": json.dumps({"domain": name} | task.content, ensure_ascii=False),
        "Its result": results[name][position].as_result().model_dump_json(exclude_none=True),
        "Its transcript": transcripts.of_trial((await stored.record(store)).trace),
    }
