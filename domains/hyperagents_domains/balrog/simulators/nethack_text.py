"""NetHack's screen in words, for both NetHack and MiniHack."""

from collections import Counter
from typing import Any

from hyperagents_domains.balrog.simulators.interface import offset, text

OBSERVATION_KEYS = ("blstats", "inv_letters", "inv_strs", "screen_descriptions", "tty_chars", "tty_cursor")
MORE = "--More--"
AROUND = {
    "north": (0, -1),
    "east": (1, 0),
    "south": (0, 1),
    "west": (-1, 0),
    "northeast": (1, -1),
    "southeast": (1, 1),
    "southwest": (-1, 1),
    "northwest": (-1, -1),
}
# The map shows these well enough.
SCENERY = {"wall", "floor of a room", "dark part of a room", "corridor", "lit corridor", "iron bars", "stone"}
MOST_OF_A_KIND = 6


def screen(seen: dict[str, Any]) -> list[str]:
    return [_decode(row).rstrip() for row in seen["tty_chars"]]


def waiting_page(env: Any, seen: dict[str, Any]) -> str | None:
    """The text of a waiting --More-- prompt. Adapters dismiss these, so that the agent spends no steps on them."""
    waits_for_key = env.last_observation[env._internal_index][3]  # the words alone could be the agent's engraving
    return page_before_more(screen(seen)) if waits_for_key else None


def page_before_more(rows: list[str]) -> str | None:
    """The text that a --More-- prompt waits on, if there is one."""
    for number, row in enumerate(rows):
        if (column := row.find(MORE)) >= 0:
            # A message ends at the prompt. In a window the prompt has its own line, and the map may be to its left.
            left = column if number and row[column - 1 : column] in ("", " ") else 0
            return "\n".join(line[left:].replace(MORE, "").strip() for line in rows[: number + 1]).strip()
    return None


def game_over(env: Any) -> str:
    return f"the game was over ({env.nethack.how_done().name.lower()})"


def observation(seen: dict[str, Any], skipped_pages: list[str]) -> dict[str, Any]:
    rows, (cursor_y, cursor_x) = screen(seen), seen["tty_cursor"]
    sections = {
        "message": "\n".join(filter(None, [*skipped_pages, rows[0].strip()])),
        "language observation": _surroundings(seen),
        "cursor": f"(x={cursor_x}, y={cursor_y})",
        "map": "\n".join(rows[1:]),
    }
    items = zip(seen["inv_letters"], seen["inv_strs"], strict=True)
    inventory = "".join(f"{chr(letter)}: {_decode(name)}\n" for letter, name in items if letter)
    return text("\n".join(f"{title}:\n{body}\n" for title, body in sections.items()), f"inventory:\n{inventory}")


def _surroundings(seen: dict[str, Any]) -> str:
    """The eight neighbouring tiles, then everything of note that the map shows, nearest first."""
    x, y = map(int, seen["blstats"][:2])
    descriptions = seen["screen_descriptions"]
    rows, columns = descriptions[:, :, 0].nonzero()
    names = {
        (column - x, row - y): _decode(descriptions[row, column])
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
    }
    lines = [f"{side}: {names.get(place, 'rock or unseen')}" for side, place in AROUND.items()]
    listed: Counter[str] = Counter()
    for (east, south), name in sorted(names.items(), key=lambda entry: max(map(abs, entry[0]))):
        if (east or south) and name not in SCENERY and listed[name] < MOST_OF_A_KIND:
            listed[name] += 1
            lines.append(f"{name} {offset((east, 'west', 'east'), (south, 'north', 'south'))}")
    return "\n".join(lines)


def _decode(characters: Any) -> str:
    return bytes(characters.tobytes()).partition(b"\0")[0].decode("latin-1")
