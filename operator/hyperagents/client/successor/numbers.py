"""The runs of a schedule are numbered: NAME, NAME-2, NAME-3. So two that overlap ask for the same name."""

import re

# It leaves room for the number within a run's 63 characters.
LONGEST_STEM = 56


def numbered(first: str, number: int) -> str:
    return first if number == 1 else f"{first[:LONGEST_STEM].rstrip('-.')}-{number}"


def number_of(name: str, first: str) -> int | None:
    """None for a name outside the line."""
    if name == first:
        return 1
    found = re.search(r"-([1-9][0-9]{0,5})$", name)
    return int(found[1]) if found and numbered(first, int(found[1])) == name else None
