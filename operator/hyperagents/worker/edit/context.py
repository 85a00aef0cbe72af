"""What the parts of one edit share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property

from hyperagents.agents.editor_files import editor_version, with_editor_of
from hyperagents.agents.prompt import DOMAIN, fillable
from hyperagents.agents.relay import Relay, Session
from hyperagents.agents.transplant import Transplant, transplant
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import Prepared
from hyperagents.archive import transcripts
from hyperagents.archive.history import History
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree
from hyperagents.domain import AgentFailure
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.orders import EditOrder, Order
from hyperagents.records.trial_faults import Ending, disturbed_runs, fault_of, limit_reached, must_run_again
from hyperagents.sandbox.host.environment import Environments
from hyperagents.search.policies import required_modules
from hyperagents.worker.edit.drafts.session import Drafts


class Rejected(Exception):
    """What the editor proposed cannot be used, so there is no child."""


@dataclass(frozen=True)
class Edit:
    order: Order
    work: EditOrder
    history: History
    environments: Environments
    relay: Relay
    session: Session
    drafts: Drafts
    notes: list[transcripts.Section] = field(default_factory=list)
    """For the end of the edit's transcript."""
    notes_for_editors: list[str] = field(default_factory=list)

    @property
    def prepared(self) -> Prepared:
        assert self.order.prepared
        return self.order.prepared

    @cached_property
    def parent(self) -> Tree:
        return self.history.tree(self.work.lineage[-1])

    @cached_property
    def seed(self) -> Tree:
        return self.history.tree(self.work.lineage[0])

    @property
    def editors_files(self) -> Tree:
        """The files of the agent whose meta agent makes this child."""
        if self._transplant:
            return self._transplant.editor
        if self.order.spec.search.meta_agent.is_frozen:
            return self.seed
        if self.work.editor and not self._with_chosen_editor:
            return self.history.tree(self.work.editor[-1])
        return self.start

    @property
    def runs_in_place(self) -> bool:
        """Whether the editor is among the files that it edits."""
        return self.editors_files is self.start

    @property
    def start(self) -> Tree:
        """The files that the editor is given to change: the parent's, with the editor that the search chose."""
        return self._with_chosen_editor or self.parent

    @cached_property
    def start_commit(self) -> str:
        """Taking another editor is a commit of its own, so that the child's patch is just what its edit changed."""
        parent = self.work.lineage[-1]
        if not (tree := self._with_chosen_editor) or tree == self.parent:
            return parent
        version = editor_version(tree, self.prepared.editor_paths) or "of another agent"
        message = f"Generation {self.work.index}: take the editor {version}"
        # Every attempt at the edit must see the same history, or its replies would be paid for again.
        return self.history.commit(tree, parent, message, at=self.history.time_of(parent))

    @cached_property
    def _transplant(self) -> Transplant | None:
        if not (self.work.outside_id and self.work.editor):
            return None
        chosen = self.history.tree(self.work.editor[-1])
        return transplant(chosen, self.seed, self.order.spec, self.prepared.editor_paths)

    @cached_property
    def _with_chosen_editor(self) -> Tree | None:
        if not self.work.editor:
            return None
        if self._transplant:
            return self._transplant.start
        chosen = self.history.tree(self.work.editor[-1])
        return with_editor_of(chosen, self.parent, self.order.spec, self.prepared.editor_paths)

    @property
    def trials_run_here(self) -> bool:
        """Whether some domain's trials use the same image as this edit."""
        return not all(map(self.order.has_own_image, self.prepared.searched))

    @property
    def modules_that_run_here(self) -> list[str]:
        modules = required_modules(self.order.spec)
        return modules.all if self.trials_run_here else modules.elsewhere

    async def input_names(self) -> set[str] | None:
        """The names that a text agent's prompt may have in braces. None for an agent with code."""
        if not self.prepared.is_text:
            return None
        firsts = [await read_tasks(self.relay.gateway, each, "train", range(1)) for each in self.prepared.searched]
        given = ({DOMAIN: ""} | task.inputs for tasks in firsts for task in tasks.values())
        return {name for inputs in given for name in fillable(inputs)}

    async def run(self, editor: Callable[[], Awaitable[None]]) -> Fault | None:
        """Runs the editor on the edit's account. A limit is no fault, since the edits made by then become the child."""
        session, failure = self.session, None
        try:
            async with self.relay.holding(session):
                try:
                    await editor()
                finally:
                    await self.drafts.stop()
        except TimeoutError:
            self.notes.append(("stopped", f"The edit reached its limit of {session.seconds} s."))
        except AgentFailure as error:
            failure = Fault.of(Cause.CRASHED, str(error))
        calls = session.statement.calls
        if limit := limit_reached(calls):
            self.notes.append(("stopped", f"The edit was stopped: {limit.message}."))
            return None
        ending = Ending(failure, calls, session.waited, session.statement.gave_up)
        if must_run_again(ending, disturbed_runs(calls)):
            raise Blocked(Reason.DISRUPTED, "the meta agent gave up during an outage, so the edit is tried again")
        return fault_of(ending)
