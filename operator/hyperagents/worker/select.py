"""The select Job: the archive's own `select_next_parent.py` chooses a parent. It sees totals, and gets no model."""

from hyperagents.agents.agent import Agent
from hyperagents.agents.roles import SELECTOR, agent_of
from hyperagents.api.progress import shorten
from hyperagents.archive import research
from hyperagents.archive.history import load_tree
from hyperagents.archive.store import Store
from hyperagents.archive.tree import Tree, text_files
from hyperagents.domain import AgentFailure
from hyperagents.records.orders import Order, ParentChoice, SelectOrder
from hyperagents.runtime.clock import time_limit
from hyperagents.sandbox.host.client import SandboxDied, SandboxError
from hyperagents.sandbox.host.environment import Environment, Environments


async def select(order: Order, work: SelectOrder, store: Store, environments: Environments) -> ParentChoice:
    seconds, failures = order.spec.search.parent_selection.timeout_seconds, {}
    for selector, lineage in work.selectors:
        environment, agent = (
            await environments.fresh(),
            agent_of(order.spec, await load_tree(store, lineage), SELECTOR),
        )
        await agent.install(environment)
        await environment.put(f"{environment.root}/results", _standings(work))
        try:
            async with time_limit(seconds):
                parent = await _ask(agent, environment, order, work)
        except TimeoutError:
            failures[selector] = f"it exceeded its limit of {seconds} s"
        except (SandboxDied, SandboxError):
            failures[selector] = "it brought the sandbox down"
        except AgentFailure as error:
            failures[selector] = shorten(str(error))
        else:
            return ParentChoice(parent=parent, selector=selector, failures=failures)
    return ParentChoice(failures=failures)


async def _ask(agent: Agent, environment: Environment, order: Order, work: SelectOrder) -> int:
    assert order.prepared
    arguments = {
        "archive": [research.id_of(each.index) for each in work.agents],
        "output_dir": f"{environment.root}/results",
        "domains": [domain.name for domain in order.prepared.searched],
        "random_seed": f"{order.spec.random_seed}/{order.number_of(work.index)}",
    }
    async with agent.running(environment, None) as selector:
        answer = await selector.call(arguments)
    eligible = {str(each.index): each.index for each in work.agents if each.score is not None} | {"initial": 0}
    if str(answer) not in eligible:
        raise AgentFailure(f"it chose {answer!r:.80}, which is not a scored agent")
    return eligible[str(answer)]


def _standings(work: SelectOrder) -> Tree:
    index = [{"id": research.id_of(each.index)} | each.model_dump() for each in work.agents]
    files = {
        "index.json": research.as_json({"agents": index}),
        "archive.jsonl": research.archive_line([each.index for each in work.agents]),
    }
    for each in work.agents:
        files[f"{research.folder_of(each.index)}/metadata.json"] = research.as_json(research.metadata(each))
        for domain, splits in each.domains.items():
            for split, total in splits.items():
                report = {"overall_accuracy": total.score, "total": total.scored}
                files[f"{research.eval_folder(each.index, domain, split)}/report.json"] = research.as_json(report)
    return text_files(files)
