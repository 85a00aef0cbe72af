"""Tells the user, once and at once, of a cause that hits most of an agent's train trials."""

from collections.abc import Mapping, Sequence

from hyperagents.api.progress import Blocked, Reason
from hyperagents.gateway.client import GatewayClient
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.orders import EvaluateOrder
from hyperagents.records.trial import Trial
from hyperagents.records.trial_faults import FIRST_TRIALS, common_fault


class CauseWatch:
    def __init__(self, work: EvaluateOrder, gateway: GatewayClient, *, strict: bool) -> None:
        self._work, self._gateway = work, gateway
        # By position, since the first to end are the ones that crash.
        self.first = range(*work.positions["train"])[:FIRST_TRIALS]
        self._is_preflight = work.agent == 0 and self.first.start == 0
        self.is_strict = strict and self._is_preflight
        self._has_seen_first = False

    def stall(self, trials: Mapping[int, Trial]) -> Blocked | None:
        if not (fault := self._fault_of_all_first(trials)):
            return None
        fix = "Fix that and the run goes on, or set spec.preflight to Warn"
        return Blocked(Reason.SEED_FAILING, f"{self._of_the_seed()}. {fix}. The cause: {fault.message}")

    async def see_first(self, trials: Mapping[int, Trial]) -> None:
        if self._has_seen_first or not all(position in trials for position in self.first):
            return
        self._has_seen_first = True
        if self._is_preflight:
            await self._gateway.withdraw(f"{self._work.domain}/")  # what was said of a seed that has been replaced
            if not self.is_strict and (fault := self._fault_of_all_first(trials)):
                await self._gateway.say(f"{self._work.domain}/{fault.cause}", f"{self._of_the_seed()}: {fault.message}")

    async def see_all(self, trials: Sequence[Trial]) -> None:
        if fault := common_fault(trials):
            hit = sum(trial.fault is not None and trial.fault.cause is fault.cause for trial in trials)
            text = f"{hit} of {len(trials)} train trials of agent {self._work.agent} on {self._work.domain} failed"
            await self._gateway.say(f"{self._work.domain}/{fault.cause}", f"{text}: {fault.message}")

    def _fault_of_all_first(self, trials: Mapping[int, Trial]) -> Fault | None:
        faults = [trials[position].fault for position in self.first]
        if self._work.containers and faults[0] and faults[0].cause in (Cause.TIMED_OUT, Cause.OVER_LIMIT):
            return None  # its Job has only this task, which may just be hard
        return faults[0] if all(faults) else None

    def _of_the_seed(self) -> str:
        if len(self.first) == 1:
            return f"the seed fails on its first train task of {self._work.domain}"
        return f"the seed fails on each of its first {len(self.first)} train tasks of {self._work.domain}"
