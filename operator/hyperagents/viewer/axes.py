"""The frame of a plot: round ticks, grid lines and a legend."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hyperagents.viewer.drawing import Label, Line, Mark, Point, Shape

# Text is not measured. This is a wide character at the usual size.
CHARACTER_WIDTH = 6.4
LEFT, RIGHT, TOP, BOTTOM = 48, 20, 38, 44


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float
    prefix: str = ""
    padding: float = 0
    """Room beyond both ends, for bars that stand on them."""

    @classmethod
    def over(cls, low: float, high: float, *, least_step: float, prefix: str = "", tight: bool = False) -> "Axis":
        """Ends on round numbers, or if `tight` at `high` itself."""
        rough = max((high - low) / 6, least_step)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * (1 - 1e-9))
        low = math.floor(low / step + 1e-9) * step
        high = high if tight else math.ceil(high / step - 1e-9) * step
        return cls(low, max(high, low + step), step, prefix)

    @property
    def ticks(self) -> list[float]:
        return [self.low + self.step * n for n in range(int((self.high - self.low) / self.step + 1e-9) + 1)]

    def share(self, value: float) -> float:
        return (value - self.low + self.padding) / (self.high - self.low + 2 * self.padding)

    def name(self, value: float) -> str:
        for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
            if value and self.high >= 5 * size:
                return f"{self.prefix}{value / size:g}{suffix}"
        digits = max(0, -math.floor(math.log10(self.step) + 1e-9))
        return f"{self.prefix}{value:,.{max(2, digits) if digits and self.prefix else digits}f}"


@dataclass(frozen=True)
class Frame:
    width: float
    height: float
    x: Axis
    y: Axis

    @property
    def left(self) -> float:
        return max(LEFT, 14 + CHARACTER_WIDTH * len(self.y.name(self.y.high)))

    def at(self, x: float, y: float) -> Point:
        across, up = self.width - self.left - RIGHT, self.height - TOP - BOTTOM
        return self.left + self.x.share(x) * across, self.height - BOTTOM - self.y.share(y) * up

    def shapes(self, x_title: str, y_title: str) -> list[Shape]:
        right, bottom = self.width - RIGHT, self.height - BOTTOM
        shapes: list[Shape] = [Label(0, 10, y_title, "ink")]
        shapes.append(Label((self.left + right) / 2, self.height - 8, x_title, "ink", "middle"))
        for tick in self.y.ticks:
            y = self.at(0, tick)[1]
            shapes.append(Line([(self.left, y), (right, y)], "faint" if tick == self.y.low else "grid"))
            shapes.append(Label(self.left - 10, y, self.y.name(tick), anchor="end"))
        for tick in self.x.ticks:
            x = self.at(tick, 0)[0]
            shapes.append(Line([(x, bottom), (x, bottom + 4)], "faint"))
            shapes.append(Label(x, bottom + 16, self.x.name(tick), anchor="middle"))
        return shapes


Sample = Callable[[float, float], Shape]
"""Draws a legend's sample around a point."""


def stroke(colour: str, width: float = 2) -> Sample:
    return lambda x, y: Line([(x - 7, y), (x + 7, y)], colour, width)


def like(mark: Mark) -> Sample:
    return lambda x, y: replace(mark, x=x + 2, y=y)


def legend(entries: Sequence[tuple[Sample, str]], right: float, y: float = 10) -> list[Shape]:
    shapes: list[Shape] = []
    for sample, text in reversed(entries):
        right -= CHARACTER_WIDTH * len(text)
        shapes += [Label(right, y, text), sample(right - 12, y)]
        right -= 37
    return shapes
