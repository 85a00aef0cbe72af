"""Reads the inputs for admission from a namespace's cache."""

from collections.abc import Hashable
from datetime import datetime
from typing import Literal

from hyperagents.api.base import Json
from hyperagents.api.progress import Reason
from hyperagents.api.run import EvolutionRun, RunStatus
from hyperagents.cluster import pods
from hyperagents.cluster.admission import Applicant
from hyperagents.cluster.cache import Cache
from hyperagents.cluster.claims import Claim, Limit, basis_of, claim_of, limits_of
from hyperagents.cluster.events import PASS_FAILED
from hyperagents.cluster.pod_states import SLOW_START
from hyperagents.cluster.settings import OperatorSettings


class Applicants:
    def __init__(self, cache: Cache, settings: OperatorSettings, namespace: str) -> None:
        self._cache, self._settings, self._namespace = cache, settings, namespace
        self._claims: dict[Hashable, Claim] = {}

    def gather(self, runs: list[EvolutionRun], now: datetime) -> tuple[list[Applicant], set[str], list[Limit]]:
        """Returns the applicants, the uids of the runs that have Pods (even deleted runs), and the limits in effect."""
        entries = (entry.value for key in self._cache.runs() for entry in self._cache.of(key, "Pod").values())
        labels = [pod["metadata"]["labels"] for pod in entries if isinstance(pod, dict) and _takes_room(pod, now)]
        # When another Job ends, it may free the resources that a refused Job needs.
        has_jobs = any(each.get(pods.ROLE_LABEL) != "gateway" for each in labels)
        known, self._claims, applicants = self._claims, {}, []
        for run in runs:
            metadata, status = run.metadata, run.status
            claim = self._claims[basis_of(run)] = known.get(basis_of(run)) or claim_of(run, self._settings)
            is_under_way = status.phase in ("Pending", "Running") and not run.spec.suspend
            created, stuck = metadata.creation_timestamp or now, _stuck(status, has_jobs)
            if not metadata.deletion_timestamp:
                applicants.append(Applicant(metadata.uid, run.name, created, claim, is_under_way, stuck))
        quotas = self._cache.of((self._namespace, ""), "ResourceQuota")
        specs = {name: entry.value["spec"] for name, entry in quotas.items() if isinstance(entry.value, dict)}
        limits = limits_of(self._settings.ceilings.of(self._namespace), specs)
        return applicants, {each.get(pods.RUN_UID_LABEL, "") for each in labels}, limits


def _takes_room(pod: Json, now: datetime) -> bool:
    deleted = pod["metadata"].get("deletionTimestamp")
    is_lost = deleted and now - datetime.fromisoformat(deleted) > SLOW_START  # as on a node that is gone
    return pod["status"].get("phase") not in ("Succeeded", "Failed") and not is_lost


def _stuck(status: RunStatus, has_jobs: bool) -> Literal["Refused", "Stalled"] | None:
    reasons = {each.reason for each in status.conditions if each.status == "True"}
    if reasons & {"NoPod", Reason.REFUSED.value} and not has_jobs:
        return "Refused"
    return "Stalled" if status.phase == "Stalled" or PASS_FAILED in reasons else None
