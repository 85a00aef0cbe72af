"""An edit by a meta agent that is code: it changes a copy of the parent in the sandbox."""

from hyperagents.agents.agent import Agent
from hyperagents.agents.command_agent import INSTRUCTIONS
from hyperagents.agents.roles import RESULTS_FOLDER, agent_of, import_failure, require_programs
from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, Reason
from hyperagents.archive.tree import Tree
from hyperagents.records.fault import Fault
from hyperagents.sandbox.host.environment import Environment
from hyperagents.worker.edit.briefing import briefing, instructions
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.diagnosis import problem_statement
from hyperagents.worker.edit.memo import collect_notes
from hyperagents.worker.edit.try_draft import offer_try_draft

REPOSITORY = "agent"


async def edited_in_sandbox(edit: Edit) -> Tree | Fault:
    spec, maker = edit.order.spec, edit.order.spec.search.meta_agent
    editor = agent_of(spec, edit.editors_files, maker.module, REPOSITORY if edit.runs_in_place else "frozen")
    await _require_fit_sandbox(edit)
    results = {} if maker.diagnoses else await briefing(edit)
    environment = await _furnished(edit, editor, results)

    async def run_editor() -> None:
        await offer_try_draft(edit, environment, _repository(environment))
        async with editor.running(environment, edit.session) as meta_agent:
            await meta_agent.call(await _arguments(edit, environment, results), _repository(environment))

    fault = await edit.run(run_editor)
    if results:
        await collect_notes(edit, environment, _results(environment))
    if fault:
        return fault
    await environment.kill_processes()
    return await environment.get(_repository(environment))


async def _require_fit_sandbox(edit: Edit) -> None:
    spec, modules = edit.order.spec, [edit.order.spec.search.meta_agent.module]
    if spec.agent.meta_command:
        await require_programs(spec, edit.seed, modules, edit.environments)
    if edit.work.parent or edit.trials_run_here:  # then scoring the seed has shown that it imports
        return
    if failure := await import_failure(spec, edit.editors_files, modules, edit.environments):
        fix = "set spec.sandbox.image to an image that has what it needs"
        raise Blocked(Reason.SANDBOX_UNFIT, f"the seed's meta agent does not import where edits run; {fix}: {failure}")


async def _furnished(edit: Edit, editor: Agent, results: Tree) -> Environment:
    environment = await edit.environments.fresh()
    environment.kill_only_largest()
    await editor.install(environment)
    if not edit.runs_in_place:
        await environment.put(_repository(environment), edit.start)
    await environment.put(f"{_repository(environment)}/.git", edit.history.git_folder(edit.start_commit))
    if results:
        await environment.put(_results(environment), results)
    return environment


async def _arguments(edit: Edit, environment: Environment, results: Tree) -> Json:
    order, work, repository = edit.order, edit.work, _repository(environment)
    if order.spec.search.meta_agent.diagnoses:
        problem = await problem_statement(order, work, edit.start, edit.relay, edit.session)
        if order.spec.agent.meta_command:
            return {INSTRUCTIONS: f"Solve the problem below by editing the files in {repository}.\n\n{problem}"}
        return {"repo_path": repository, "problem_statement": problem}
    if order.spec.agent.meta_command:
        return {INSTRUCTIONS: instructions(results, repository, _results(environment))}
    return {"repo_path": repository, "eval_path": _results(environment), "iterations_left": work.iterations_left}


def _repository(environment: Environment) -> str:
    return f"{environment.root}/{REPOSITORY}"


def _results(environment: Environment) -> str:
    return f"{environment.root}/{RESULTS_FOLDER}"
