"""Finds other people's NetworkPolicies that would open a sandbox Pod's egress. Any one policy can allow traffic."""

from collections.abc import Iterable, Mapping

from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, Reason
from hyperagents.cluster.pods import RUN_UID_LABEL


def refuse_openings(policies: Iterable[Json], labels: Mapping[str, str]) -> None:
    """The canary only detects a policy that opens everything. This also finds narrower ones, such as for DNS."""
    for policy in policies:
        spec, metadata = policy["spec"], policy["metadata"]
        is_ours = metadata.get("labels", {}).get(RUN_UID_LABEL) == labels[RUN_UID_LABEL]
        opens = "Egress" in spec.get("policyTypes", ()) and spec.get("egress")
        if opens and not is_ours and _selects(spec.get("podSelector", {}), labels):
            raise Blocked(
                Reason.POLICY_NOT_ENFORCED,
                f"the NetworkPolicy {metadata['name']} would open the egress of sandbox Pods, so no agent code is run. "
                "Delete it, or add {key: hyperagents.dev/role, operator: NotIn, values: [sandboxed]} to its selector",
            )


def _selects(selector: Json, labels: Mapping[str, str]) -> bool:
    def holds(term: Json) -> bool:
        found = labels.get(term["key"]) in term["values"] if term.get("values") else term["key"] in labels
        return found == (term["operator"] in ("In", "Exists"))

    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        map(holds, selector.get("matchExpressions", ()))
    )
