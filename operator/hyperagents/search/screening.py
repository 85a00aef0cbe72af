"""The few train tasks at which an edit aims, and whether its child may go on."""

MOST_TASKS = 100


def aimed_at(child: int, tasks: int, doublings: int, size: int) -> range:
    """Children take turns through the split, so that each edit learns from other tasks than the last."""
    count = min(tasks << doublings, size, MOST_TASKS)
    first = min((child - 1) * tasks % size, size - count)
    return range(first, first + count)


def passes(parent: float, child: float) -> bool:
    """A parent that fails no task cannot be beaten, so its child need only keep up."""
    return child > parent or child == 1
