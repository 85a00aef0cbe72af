"""Where a folder's symbolic links lead. It is worked out from their text, so no link is ever followed on disk."""

from collections.abc import Mapping

# As in Linux.
MOST_HOPS = 40


def resolved(path: str, links: Mapping[str, str]) -> str | None:
    """The path with all links resolved, or None if resolving it leaves the folder or loops."""
    place, ahead, hops = list[str](), path.split("/")[::-1], 0
    while ahead:
        part = ahead.pop()
        if part == "..":
            if not place:
                return None
            place.pop()
        elif (target := links.get("/".join([*place, part]))) is not None:
            if (hops := hops + 1) > MOST_HOPS or target.startswith("/"):
                return None
            ahead += target.split("/")[::-1]
        elif part not in ("", "."):
            place.append(part)
    return "/".join(place)


def stray_link(links: Mapping[str, str]) -> str | None:
    """A message about the first link that leads out of the folder, if there is one."""
    for path, target in links.items():
        if resolved(path, links) is None or ".git" in target.lower().split("/"):
            rule = "a link must be relative, and lead to a place inside the folder"
            return f"{path[:200]!r} is a link to {target[:200]!r}, but {rule}"
    return None
