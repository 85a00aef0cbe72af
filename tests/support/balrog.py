"""Short runs of the balrog domain, in which the scripted meta model writes a child that can play."""

from collections import deque
from pathlib import Path

from support.balrog_player import STEPS
from support.manifests import run_document

# Of the shape of BALROG's progression table.
TABLE = {"Dlvl:1": 0, "Xp:1": 0} | {f"Dlvl:{depth}": depth / 100 for depth in range(2, 51)}
OPTIONS = {
    "babyai": {"tasks": ["goto", "pickup"], "maxSteps": 16},
    "babaisai": {"tasks": ["goto_win"], "maxSteps": 16},
    "minihack": {"tasks": ["MazeWalk-9x9"], "maxSteps": 60},
    "nle": {"maxSteps": 400},
}


def short_domain(game):
    return {"name": game, "type": "balrog", "options": {"game": game, "episodes": 2} | OPTIONS[game], "stages": [{}]}


def evolving_run(name, model, domains, **spec):
    player = Path(__file__).with_name("balrog_player.py").read_text()
    return run_document(
        name,
        domains=domains,
        models={"meta": model("shell"), "task": model("says-ok")},
        budget={"tokens": 10**8},
        agent={"instructions": f"<<<cat > task_agent.py <<'END'\n{player}END\n>>>"},
        **spec,
    )


def solve_boxoban(text):
    """The fewest moves that solve the map in an observation."""
    rows = text.partition("map:\n")[2].split("\n")[:21]
    tiles = {(x, y): tile for y, row in enumerate(rows) for x, tile in enumerate(row)}
    floor, goals, boxes, (player,) = (
        frozenset(place for place, tile in tiles.items() if tile in kinds) for kinds in (".{`@", "{", "`", "@")
    )

    def is_cornered(x, y):
        return not ({(x - 1, y), (x + 1, y)} <= floor or {(x, y - 1), (x, y + 1)} <= floor)

    usable = goals | {place for place in floor if not is_cornered(*place)}
    queue, seen = deque([(player, boxes, ())]), set()
    while queue:
        (x, y), boxes, moves = queue.popleft()
        if boxes == goals:
            return moves
        for move, (east, south) in STEPS.items():
            step, behind = (x + east, y + south), (x + 2 * east, y + 2 * south)
            if step not in floor or (step in boxes and (behind in boxes or behind not in usable)):
                continue
            state = (step, boxes - {step} | {behind} if step in boxes else boxes)
            if state not in seen:
                seen.add(state)
                queue.append((*state, (*moves, move)))
    raise AssertionError(f"this map has no solution:\n{text}")
