"""The long fault run. CHAOS_SEEDS chooses its seeds."""

import os

import pytest

from support.chaos import EVERY_FAULT, Chaos


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("seed", [int(seed) for seed in os.environ.get("CHAOS_SEEDS", "1 2 3 4 5").split()])
def test_thirty_children_come_through_every_fault(cluster, system, workplace, seed):
    Chaos(cluster, system, seed).run(workplace, 30, [*EVERY_FAULT, "gateway", "evict", "pod", "job"])
