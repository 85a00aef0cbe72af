"""The parts of a run's agents, such as the task agent: each is a Python module, a command, or a prompt."""

from collections.abc import Sequence
from dataclasses import replace

from hyperagents.agents.command_agent import CommandAgent
from hyperagents.agents.editor_files import without_editor
from hyperagents.agents.prompt import is_text
from hyperagents.agents.python_agent import PythonAgent
from hyperagents.agents.text_agent import TextAgent
from hyperagents.agents.variables import Variables
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import GraderSettings
from hyperagents.api.search import CHEAP_MODULES
from hyperagents.api.spec import RunSpec
from hyperagents.archive.tree import Tree
from hyperagents.sandbox.host.environment import Environments

AgentOfFiles = PythonAgent | CommandAgent | TextAgent
RESULTS_FOLDER = "results"
SELECTOR = "select_next_parent"
HOW_TO_PROVIDE = (
    "A sandbox has the programs of its image, or under `hyperagents run` those in /usr. Add it to the image or to "
    "spec.agent.requirements, or mount the folder where it is installed: "
    "`mounts: [{name: tools, source: {path: FOLDER}}]` and `env: {PATH: $(HYPERAGENTS_MOUNT_TOOLS)/bin:$(PATH)}`"
)


def agent_of(spec: RunSpec, tree: Tree, module: str, folder_name: str = "agent") -> AgentOfFiles:
    is_meta = module == spec.search.meta_agent.module
    variables = Variables(
        spec.agent.env or {},
        [each for each in spec.agent.services or () if module != SELECTOR and (each.meta_agent or not is_meta)],
        RESULTS_FOLDER if is_meta and not spec.search.meta_agent.diagnoses else None,
        is_editor=is_meta,
        has_drafts=is_meta and bool(spec.search.draft_trials),
    )
    if argv := spec.command_for(module):
        return CommandAgent(tree, argv, variables, folder_name, is_meta)
    if module == "task_agent" and is_text(tree):
        return TextAgent(tree)
    return PythonAgent(tree, module, variables, folder_name)


def grader_of(tree: Tree, settings: GraderSettings | None) -> AgentOfFiles:
    """Another run's task agent, started as it was there."""
    settings = settings or GraderSettings()
    tree, variables = without_editor(tree, settings.editor_paths), Variables(settings.env or {})
    if settings.command:
        return CommandAgent(tree, settings.command, variables)
    return TextAgent(tree) if is_text(tree) else PythonAgent(tree, "task_agent", variables)


async def import_failure(spec: RunSpec, tree: Tree, modules: Sequence[str], environments: Environments) -> str | None:
    """Why a module fails to import, with the variables that it will run with. Commands are skipped."""
    modules = [module for module in modules if module not in CHEAP_MODULES.values() or f"{module}.py" in tree]
    agents = [agent for module in modules if isinstance(agent := agent_of(spec, tree, module), PythonAgent)]
    if agents and not (spec.agent.env or spec.agent.services):  # one process will do
        agents = [replace(agents[0], also_imports=[agent.module for agent in agents])]
    for agent in agents:
        if failure := await agent.why_broken(await environments.fresh()):
            return failure
    return None


async def start_failure(spec: RunSpec, tree: Tree, modules: Sequence[str], environments: Environments) -> str | None:
    """Why a command that replaces one of these modules fails to start."""
    for module in filter(spec.command_for, modules):
        if failure := await agent_of(spec, tree, module).why_broken(await environments.fresh()):
            return f"spec.agent.{'command' if module == 'task_agent' else 'metaCommand'} cannot start: {failure}"
    return None


async def require_programs(spec: RunSpec, seed: Tree, modules: Sequence[str], environments: Environments) -> None:
    """Stalls the run if a command fails to start with the seed's files, since no child can have caused that."""
    if failure := await start_failure(spec, seed, modules, environments):
        is_missing = "there is no program" in failure
        raise Blocked(Reason.SANDBOX_UNFIT, f"{failure}. {HOW_TO_PROVIDE}" if is_missing else f"{failure}; fix that")
