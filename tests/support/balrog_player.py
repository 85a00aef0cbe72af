"""A task agent that plays the easiest levels from the observation's text alone, which shows that the text is true."""

import re
from collections import Counter, deque

STEPS = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}


def distance(line, negative, positive):
    found = re.search(rf"(\d+) steps? (?:to the )?({negative}|{positive})", line)
    return 0 if not found else int(found[1]) * (1 if found[2] == positive else -1)


class TaskAgent:
    def __init__(self, **_):
        self.floor, self.visited, self.tries, self.stairs = set(), set(), Counter(), set()

    def forward(self, inputs):
        play = {"balrog_babyai": self.fetch, "balrog_babaisai": self.walk_to_win}.get(inputs["domain"], self.explore)
        return play(inputs["observation"]["text"]["long_term_context"]), []

    def fetch(self, text):
        if not (line := re.search(r"^a \w+ (ball|box|key) .*", text, re.MULTILINE)):
            return "turn left"
        right, ahead = distance(line[0], "left", "right"), distance(line[0], "back", "forward")
        if (right, ahead) == (0, 1):
            return "pick up"
        return "go forward" if ahead else "turn right" if right > 0 else "turn left"

    def walk_to_win(self, text):
        goal = re.search(r"(\w+) is win", text)[1]
        line = re.search(rf"^{goal} \d.*", text, re.MULTILINE)[0]
        right, down = distance(line, "left", "right"), distance(line, "up", "down")
        return "right" if right > 0 else "left" if right else "down" if down > 0 else "up"

    def explore(self, text):
        """Depends on being the same object for a whole episode."""
        if "[yn" in text:
            return "n"
        here = tuple(map(int, re.search(r"\(x=(\d+), y=(\d+)\)", text).groups()))
        for y, row in enumerate(text.partition("map:\n")[2].split("\n")[:21], 1):
            self.floor |= {(x, y) for x, tile in enumerate(row) if tile not in " |-`"}
            self.stairs |= {(x, y) for x, tile in enumerate(row) if tile == ">"}
        self.visited.add(here)
        if here in self.stairs:
            self.__init__()
            return "down"
        route = self.route(here, self.stairs) or self.route(here, self.floor - self.visited)
        if not route:
            return "wait"
        self.tries[route[1]] += 1
        return route[0]

    def route(self, start, goals):
        """The first move towards the nearest goal, and the tile that it leads to."""
        queue, seen = deque([(start, None)]), {start}
        while queue:
            (x, y), first = queue.popleft()
            if first and (x, y) in goals:
                return first
            for move, (east, south) in STEPS.items():
                tile = (x + east, y + south)
                if tile in self.floor and tile not in seen and (tile in self.visited or self.tries[tile] < 5):
                    seen.add(tile)
                    queue.append((tile, first or (move, tile)))
        return None
