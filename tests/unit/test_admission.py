"""Which runs of a namespace go ahead. tests/shared_cluster shows it under real quotas."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.api.base import BadInput
from hyperagents.api.run import EvolutionRun
from hyperagents.api.sandbox import as_number
from hyperagents.cluster.admission import GRIDLOCK, STUCK, Admission, Applicant
from hyperagents.cluster.claims import Claim, check_claim, claim_of, edits_hold_rationed_gpus, limits_of, most_jobs
from hyperagents.cluster.job_manifest import job_manifest
from hyperagents.cluster.settings import NamespaceCeilings, OperatorSettings
from support.manifests import OFFLINE, run_document
from support.world import World

START = datetime(2030, 1, 1, tzinfo=UTC)
PAID = {"meta": OFFLINE, "task": {"name": "openai/x"}}


def settings(**ceilings):
    return OperatorSettings(
        namespaces=["default"],
        storage="s3://b",
        images={"registry": "r", "tag": "t"},
        ceilings=ceilings,
        gateway_resources={"requests": {"cpu": "50m"}, "limits": {"memory": "2Gi"}},
        worker_resources={"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "4Gi"}},
    )


def run(**spec):
    return EvolutionRun.model_validate(run_document(**spec))


def gpus(count):
    return {"sandbox": {"resources": {"limits": {"nvidia.com/gpu": count}}}}


class Namespace:
    """A run has Pods for as long as it is admitted, and those in `lingering` longer."""

    def __init__(self, quota=None, **ceilings):
        self.settings, self.admission, self.now = settings(namespace=ceilings), Admission(), START
        self.limits = limits_of(NamespaceCeilings(**ceilings), {"q": {"hard": quota}} if quota else {})
        self.claims, self.created, self.stuck, self.lingering = {}, {}, {}, set()

    def apply(self, name, claim=None, **spec):
        self.claims[name] = claim or claim_of(run(**spec), self.settings)
        self.created.setdefault(name, self.now)
        return self.decide()

    def finish(self, name):
        self.admission.ask(name, False)
        return self.decide()

    def decide(self, after=timedelta(seconds=1)):
        self.now += after
        applicants = [Applicant(n, n, self.created[n], c, True, self.stuck.get(n)) for n, c in self.claims.items()]
        self.admission.decide(applicants, self.lingering, self.limits, self.now)
        return [name for name in self.claims if self.admission.has_admitted(name)]

    def says(self, name):
        return self.admission.wait_of(name).message


@pytest.mark.parametrize(("memory", "at_once"), [("8Gi", 1), ("10Gi", 2), ("12Gi", 3)])
def test_gateways_leave_room_for_a_job(memory, at_once):
    namespace = Namespace({"limits.memory": memory})
    assert [namespace.apply(name) for name in "cba"][-1] == list("cba")[:at_once]


def test_runs_wait_in_order_and_say_what_for():
    namespace = Namespace(usd=10)
    for name, usd in (("first", 6), ("large", 9), ("small", 1)):
        active = namespace.apply(name, models=PAID, budget={"usd": usd})
    assert active == ["first"]
    assert namespace.says("large") == "next in line for room under the namespace's ceiling on dollars of budget (10.0)"
    assert namespace.says("small").startswith("in line behind earlier runs")
    assert namespace.finish("first") == ["large", "small"]


def test_a_run_that_goes_on_after_its_end_joins_the_back_of_the_line():
    namespace = Namespace(runs=1)
    for name in "abc":
        namespace.apply(name)
    namespace.finish("a")
    namespace.admission.ask("a", True)
    assert (namespace.finish("b"), namespace.finish("c")) == (["c"], ["a"])


def test_a_place_is_free_only_once_its_pods_are_gone_also_if_the_run_was_deleted():
    namespace = Namespace(runs=1)
    namespace.apply("a"), namespace.apply("b")
    namespace.lingering.add("a")
    del namespace.claims["a"]
    assert namespace.decide() == []
    namespace.lingering.clear()
    assert namespace.decide() == ["b"]


def test_a_new_operator_leaves_runs_with_pods_in_their_places():
    namespace = Namespace(runs=1)
    namespace.apply("older"), namespace.apply("newer")
    namespace.admission, namespace.lingering = Admission(), {"newer"}
    assert namespace.decide() == ["newer"]


def test_a_run_cannot_raise_its_budget_at_anothers_cost():
    namespace = Namespace(usd=0.3)
    namespace.apply("a", models=PAID, budget={"usd": 0.1})
    assert namespace.apply("b", models=PAID, budget={"usd": 0.2}) == ["a", "b"]
    assert namespace.apply("a", models=PAID, budget={"usd": 0.2}) == ["b"]


def test_a_run_that_can_never_fit_says_so_and_holds_up_nobody():
    namespace = Namespace({"requests.nvidia.com/gpu": "2"})
    namespace.apply("huge", domain=gpus(4))
    assert namespace.apply("modest", domain=gpus(2)) == ["modest"]
    assert "exceed the quota q (requests.nvidia.com/gpu: 2)" in namespace.says("huge")


def test_runs_that_are_all_refused_their_pods_take_turns():
    namespace = Namespace({"limits.memory": "12Gi"})
    for name in "abc":
        namespace.apply(name)
    namespace.stuck = dict.fromkeys("ab", "Refused")
    assert (namespace.decide(), namespace.decide(STUCK)) == (list("abc"), list("abc"))
    namespace.stuck["c"] = "Refused"
    assert (namespace.decide(), namespace.decide(GRIDLOCK)) == (list("abc"), ["a"])
    assert (namespace.decide(), namespace.decide(STUCK)) == (["a"], ["b"])  # a is refused even when alone
    namespace.stuck = {}
    assert namespace.decide(10 * STUCK) == ["b"]
    assert namespace.finish("b") == ["a", "c"]


def test_a_stalled_run_keeps_its_place_only_while_nobody_waits():
    namespace = Namespace(runs=1)
    namespace.stuck["a"] = "Stalled"
    assert (namespace.apply("a"), namespace.decide(), namespace.decide(10 * STUCK)) == (["a"],) * 3
    namespace.apply("b")
    assert (namespace.decide(), namespace.finish("b")) == (["b"], ["a"])
    namespace.apply("c")
    assert (namespace.decide(STUCK), namespace.decide(STUCK)) == (["a"], ["c"])  # its second turn is twice as long


SIZES = st.tuples(st.integers(1, 4), st.integers(1, 8))


@given(st.lists(SIZES, min_size=1, max_size=8), st.integers(2, 16), st.integers(0, 3), st.randoms())
def test_every_run_that_fits_alone_finishes(sizes, quota, runs, chance):
    namespace = Namespace({"pods": str(quota)}, runs=runs)
    for name, (gateway, job) in enumerate(sizes):
        active = namespace.apply(str(name), Claim({"pods": gateway, "runs": 1}, {"pods": job}))
    finished = set()
    while active:
        free = quota - sum(sizes[int(name)][0] for name in active)
        assert all(sizes[int(name)][1] <= free for name in active)
        assert len(active) <= (runs or len(sizes))
        finished.add(name := chance.choice(active))
        active = namespace.finish(name)
    assert finished == {str(name) for name, size in enumerate(sizes) if sum(size) <= quota}


@pytest.mark.parametrize(
    "resources", [{}, {"limits": {"cpu": 0.5, "nvidia.com/gpu": 2}}, {"requests": {"memory": "3Gi"}}]
)
def test_a_claim_is_what_the_largest_real_job_asks_for(resources):
    world = World(domain={"sandbox": {"resources": resources}}).play()
    pods = [
        job_manifest(world.run, "j", each, "ip", settings())["spec"]["template"]["spec"]
        for each in world.orders.values()
    ]

    def asked(pod, side, name):
        amounts = [each["resources"] for each in (*pod["containers"], *pod.get("initContainers", ()))]
        return sum(as_number((each["limits"] | each[side]).get(name, 0)) for each in amounts)

    claimed = claim_of(world.run, settings()).job
    for side in ("requests", "limits"):
        for name in ("cpu", "memory", "ephemeral-storage", "nvidia.com/gpu"):
            assert claimed.get(f"{side}.{name}", 0) == pytest.approx(max(asked(pod, side, name) for pod in pods))


@pytest.mark.parametrize(("spec", "jobs"), [({}, 1), ({"parallelism": 3}, 3), ({"maxJobs": 50}, 4)])
def test_a_run_is_held_to_the_gpus_that_it_claims(spec, jobs):
    chosen, asking = settings(namespace={"gpus": 1}, namespaces={"default": {"gpus": 9}}), run(domain=gpus(2), **spec)
    assert (most_jobs(asking, chosen), claim_of(asking, chosen).held["gpus"]) == (jobs, 2 * jobs)
    assert most_jobs(run(**spec), chosen) is None


@pytest.mark.parametrize(
    ("spec", "ceiling", "holds"),
    [(gpus(1), {"gpus": 2}, True), (gpus(1), {}, False), ({"domain": gpus(1)}, {"gpus": 2}, False)],
)
def test_only_an_edit_with_gpus_under_a_ceiling_keeps_its_place_from_its_drafts(spec, ceiling, holds):
    assert edits_hold_rationed_gpus(run(**spec), settings(namespace=ceiling)) == holds


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"domain": gpus("500m")}, r"domains\[0\].sandbox.resources: nvidia.com/gpu comes only in whole units"),
        (gpus(0.5), "spec.sandbox.resources: nvidia.com/gpu comes only in whole units"),
        (gpus(3), "allows this namespace 2 GPUs"),
        ({"models": PAID, "budget": {"usd": 11}}, "spec.budget.usd: .* 10.0 in all"),
        ({"models": PAID, "budget": {"tokens": 1}}, "spec.budget.usd"),
    ],
)
def test_what_no_wait_would_fix_is_bad_input(spec, said):
    chosen = settings(namespace={"gpus": 2, "usd": 10})
    check_claim(run(**gpus("2000m")), chosen)
    with pytest.raises(BadInput, match=said):
        check_claim(run(**spec), chosen)
