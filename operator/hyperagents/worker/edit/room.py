"""How long a briefing may be. Sizes are bytes of UTF-8, which follow tokens more closely than characters do."""

from collections.abc import Sequence

from hyperagents.gateway.protocol import Outlook

BYTES_PER_TOKEN = 3
LEAST_ROOM, MOST_ROOM = 3000, 48_000
ROOM_IN_UNKNOWN_WINDOW = 24_000


def room_for(outlook: Outlook, role: str, *, calls: int, other_bytes: int) -> int:
    """The briefing gets half of what `other_bytes` leave of the window, and the edit can pay for it `calls` times."""
    rooms = [(outlook.window * BYTES_PER_TOKEN - other_bytes) / 2 if outlook.window else ROOM_IN_UNKNOWN_WINDOW]
    tokens: list[float | None] = [outlook.limits.tokens, outlook.tokens_left]
    if (price := outlook.prices.get(role)) and price.input_per_million:
        tokens += [usd and 1e6 * usd / price.input_per_million for usd in (outlook.limits.usd, outlook.usd_left)]
    rooms += [each * BYTES_PER_TOKEN / calls for each in tokens if each is not None]
    return int(max(LEAST_ROOM, min(MOST_ROOM, *rooms)))


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def last_that_fit(lines: Sequence[str], room: int) -> Sequence[str]:
    for count, line in enumerate(reversed(lines)):
        if (room := room - size_of(line) - 1) < 0:
            return lines[len(lines) - count :]
    return lines
