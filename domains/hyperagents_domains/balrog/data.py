"""The two things that no simulator's package has: Boxoban's levels and NetHack's progression table."""

import json
import re
from pathlib import Path

from hyperagents.domain import BadInput

TABLE_PLACES = ("achievements.json", "balrog/environments/nle/achievements.json")
TABLE_FIX = "name achievements.json of balrog-ai/BALROG, a folder that has it, or a checkout of that repository"
MILESTONE = re.compile(r"(Dlvl|Xp):\d+")
BOXOBAN_FIX = "name a checkout of google-deepmind/boxoban-levels"
BOXOBAN_HEADING = re.compile(r"^;.*$", re.MULTILINE)
# The size of NetHack's map.
MOST_ROWS, MOST_COLUMNS = 21, 76


def read_progression(data: Path | None) -> dict[str, float]:
    """The worth of each dungeon level (`Dlvl:3`) and experience level (`Xp:2`)."""
    if data is None:
        raise BadInput(f"data: NetHack is scored by a progression table; {TABLE_FIX}")
    file = next((path for path in (data, *(data / place for place in TABLE_PLACES)) if path.is_file()), None)
    if file is None:
        raise BadInput(f"data: it has no achievements.json; {TABLE_FIX}")
    try:
        table = json.loads(file.read_bytes())
    except ValueError as error:
        raise BadInput(f"data: {file.name} is not JSON ({error}); {TABLE_FIX}") from None
    milestones = {name: table[name] for name in table if MILESTONE.fullmatch(name)} if isinstance(table, dict) else {}
    if not milestones:
        raise BadInput(f"data: {file.name} has no entry such as 'Dlvl:2' or 'Xp:2'; {TABLE_FIX}")
    for name, worth in milestones.items():
        if type(worth) not in (int, float) or not 0 <= worth <= 1:
            raise BadInput(f"data: {file.name} gives {name!r} the value {worth!r:.40}; make it a number from 0 to 1")
    return milestones


def read_boxoban(data: Path | None, folder: str) -> list[str]:
    """The distinct puzzles in one folder, each as rows of text."""
    if data is None:
        raise BadInput(f"data: Boxoban's levels are not in its package; {BOXOBAN_FIX}")
    puzzles: dict[str, None] = {}
    for file in sorted((data / folder).glob("*.txt")):
        blocks = BOXOBAN_HEADING.split(file.read_text(encoding="utf-8-sig", errors="replace"))
        for number, puzzle in enumerate((block.strip("\n") for block in blocks if block.strip()), 1):
            if fault := _fault(puzzle):
                raise BadInput(f"data: puzzle {number} of {folder}/{file.name} {fault}; fix it, or {BOXOBAN_FIX}")
            puzzles[puzzle] = None
    if not puzzles:
        raise BadInput(f"data: it has no puzzles in {folder}/*.txt; {BOXOBAN_FIX}")
    return list(puzzles)


def _fault(puzzle: str) -> str | None:
    rows = puzzle.split("\n")
    if odd := puzzle.strip("# .$@\n"):
        return f"has the character {odd[0]!r}, which is none of '# .$@'"
    if len(set(map(len, rows))) > 1 or len(rows) > MOST_ROWS or len(rows[0]) > MOST_COLUMNS:
        return f"is not a rectangle of at most {MOST_ROWS} rows and {MOST_COLUMNS} columns"
    if puzzle.count("@") != 1 or not 0 < puzzle.count("$") == puzzle.count("."):
        return "needs one player (@), and as many goals (.) as boxes ($)"
    return None
