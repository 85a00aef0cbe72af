"""Makes the API server refuse a fraction of a GPU, or of any other extended resource.

A rule in the CRD cannot. An amount may be a number or a string, as in a Pod, so its schema has no type, and a CRD's
rules cannot read such a value. An admission policy can.
"""

from hyperagents.api.base import GROUP, VERSION, Json
from hyperagents.api.run import EvolutionRun

NAME = f"whole-devices.{GROUP}"


def _amounts_in(run: str) -> str:
    """CEL for a list of every `requests` and `limits` in a run. The CRD's defaults fill in both."""
    owners = f"([dyn({run}.spec)] + {run}.spec.domains).filter(o, has(o.sandbox) && has(o.sandbox.resources))"
    return " + ".join(f"{owners}.map(o, o.sandbox.resources.{side})" for side in ("requests", "limits"))


def _fractions() -> str:
    """CEL for a list with one entry per `requests` or `limits` that has a new fraction. Each entry lists messages."""
    amount = "quantity(string(amounts[name]))"
    # `isInteger` is false for 1000m, which is whole.
    is_fraction = f"{amount}.compareTo(quantity(string(int({amount}.asApproximateFloat() + 0.5)))) != 0"
    # A run that was stored with a fraction can still be labelled, suspended and deleted.
    is_new = "!variables.before.exists(old, name in old && old[name] == amounts[name])"
    names = f"amounts.filter(name, name.contains('/') && {is_fraction} && {is_new})"
    message = "name + ' comes only in whole units, not ' + string(amounts[name])"
    return f"variables.now.map(amounts, {names}.map(name, {message})).filter(messages, size(messages) > 0)"


def policy_and_binding() -> list[Json]:
    head = {"apiVersion": "admissionregistration.k8s.io/v1"}
    runs = {
        "apiGroups": [GROUP],
        "apiVersions": [VERSION],
        "resources": [EvolutionRun.plural],
        "operations": ["CREATE", "UPDATE"],
    }
    message = "'sandbox.resources: ' + variables.fractions[0][0] + '; ask for 1, or for a slice'"
    policy = {
        "matchConstraints": {"resourceRules": [runs]},
        "variables": [
            {"name": "now", "expression": _amounts_in("object")},
            {"name": "before", "expression": f"oldObject == null ? [] : {_amounts_in('oldObject')}"},
            {"name": "fractions", "expression": _fractions()},
        ],
        "validations": [{"expression": "size(variables.fractions) == 0", "messageExpression": message}],
    }
    binding = {"policyName": NAME, "validationActions": ["Deny"]}
    return [
        head | {"kind": "ValidatingAdmissionPolicy", "metadata": {"name": NAME}, "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": NAME}, "spec": binding},
    ]
