"""Four kinds of shape, and the three forms that a drawing of them takes: part of a page, an SVG file, a PNG file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Literal

# The colours that shapes may name, in light and in dark. A shape may also give one as #rrggbb.
PALETTE = {
    "paper": ("#ffffff", "#181c23"),
    "ink": ("#1b2230", "#e7eaf0"),
    "muted": ("#5b6575", "#9ba5b4"),
    "faint": ("#aab2bf", "#596373"),
    "grid": ("#e6e9ee", "#2a303b"),
    "best": ("#1f62d0", "#6ea8fe"),
    "mean": ("#0f8a7d", "#3fc7b7"),
    "lineage": ("#cf5a0a", "#ff9f52"),
}
FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
MARGIN, TITLE_HEIGHT, NOTE_HEIGHT = 16, 44, 22
# A diamond looks as large as a circle when it reaches this much further.
DIAMOND_REACH = 1.3
MOST_PIXELS = 40_000_000

Point = tuple[float, float]


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    colour: str
    width: float = 1


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    colour: str


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    """Of the text's middle."""
    text: str
    colour: str = "muted"
    anchor: Literal["start", "middle", "end"] = "start"
    size: float = 12


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    radius: float
    colour: str
    outline: str = "paper"
    diamond: bool = False
    agent: int | None = None
    """In a page, the mark opens this agent."""
    tip: str = ""

    @property
    def corners(self) -> list[Point]:
        x, y, reach = self.x, self.y, self.radius * DIAMOND_REACH
        return [(x, y - reach), (x + reach, y), (x, y + reach), (x - reach, y)]


Shape = Line | Box | Label | Mark


@dataclass(frozen=True)
class Drawing:
    title: str
    width: float
    height: float
    shapes: Sequence[Shape]
    origin: Point = (0, 0)

    def titled(self, note: str) -> "Drawing":
        """A file has no page around it to say what it shows."""
        width, height = self.width + 2 * MARGIN, self.height + TITLE_HEIGHT + MARGIN
        if note:
            height += NOTE_HEIGHT
        paper = Box(-MARGIN, -TITLE_HEIGHT, width, height, "paper")
        words = [Label(0, -TITLE_HEIGHT / 2, self.title, "ink", size=16), Label(0, self.height + MARGIN, note, size=11)]
        shapes = [paper, *self.shapes, *(label for label in words if label.text)]
        return replace(self, width=width, height=height, shapes=shapes, origin=(paper.x, paper.y))


def as_page_svg(drawing: Drawing) -> str:
    """Its colours follow the page's theme, and its agents are links."""
    return _svg(drawing, f'role="group" aria-label="{escape(drawing.title)}"', in_page=True)


def as_svg_file(drawing: Drawing) -> bytes:
    return _svg(drawing, f'xmlns="http://www.w3.org/2000/svg" font-family="{FONT}"', in_page=False).encode()


def _svg(drawing: Drawing, attributes: str, *, in_page: bool) -> str:
    (x, y), width, height = drawing.origin, round(drawing.width), round(drawing.height)
    head = f'<svg {attributes} width="{width}" height="{height}" viewBox="{x} {y} {width} {height}">'
    return "\n".join([head, *(_element(shape, in_page) for shape in drawing.shapes), "</svg>"])


def _element(shape: Shape, in_page: bool) -> str:
    def paint(name: str) -> str:
        return f"var(--{name})" if in_page and name in PALETTE else _light(name)

    def listed(points: Sequence[Point]) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)

    if isinstance(shape, Line):
        style = f"fill:none;stroke:{paint(shape.colour)};stroke-width:{shape.width};stroke-linejoin:round"
        return f'<polyline points="{listed(shape.points)}" style="{style}"/>'
    fill = f"fill:{paint(shape.colour)}"
    if isinstance(shape, Box):
        size = f'width="{shape.width:.2f}" height="{shape.height:.2f}"'
        return f'<rect x="{shape.x:.2f}" y="{shape.y:.2f}" {size} style="{fill}"/>'
    if isinstance(shape, Label):
        place = f'x="{shape.x:.1f}" y="{shape.y + shape.size * 0.35:.1f}" text-anchor="{shape.anchor}"'
        return f'<text {place} font-size="{shape.size}" style="{fill}">{escape(shape.text)}</text>'
    circle = f'circle cx="{shape.x:.1f}" cy="{shape.y:.1f}" r="{shape.radius:.1f}"'
    outline = f'polygon points="{listed(shape.corners)}"' if shape.diamond else circle
    mark = f'<{outline} style="{fill};stroke:{paint(shape.outline)}"/>'
    if shape.agent is None or not in_page:
        return mark
    return f'<a href="#agent-{shape.agent}" tabindex="-1"><title>{escape(shape.tip)}</title>{mark}</a>'


def _light(colour: str) -> str:
    return PALETTE[colour][0] if colour in PALETTE else colour


def as_png(drawing: Drawing) -> bytes:
    """At twice the size, for print. It is drawn larger still and then shrunk, since Pillow does not smooth edges."""
    from PIL import Image, ImageDraw, ImageFont

    scale = min(4, (MOST_PIXELS / (drawing.width * drawing.height)) ** 0.5)
    image = Image.new("RGB", (round(drawing.width * scale), round(drawing.height * scale)), _light("paper"))
    pen, thin = ImageDraw.Draw(image), max(1, round(scale))
    # Pillow's own font, so that a machine without fonts draws the same picture.
    sizes = {shape.size for shape in drawing.shapes if isinstance(shape, Label)}
    fonts = {size: ImageFont.load_default(size * scale) for size in sizes}

    def at(x: float, y: float) -> Point:
        return (x - drawing.origin[0]) * scale, (y - drawing.origin[1]) * scale

    for shape in drawing.shapes:
        colour = _light(shape.colour)
        if isinstance(shape, Line):
            pen.line([at(*point) for point in shape.points], colour, max(1, round(shape.width * scale)), "curve")
        elif isinstance(shape, Box):
            pen.rectangle((at(shape.x, shape.y), at(shape.x + shape.width, shape.y + shape.height)), colour)
        elif isinstance(shape, Label):
            anchor = {"start": "lm", "middle": "mm", "end": "rm"}[shape.anchor]
            pen.text(at(shape.x, shape.y), shape.text, colour, fonts[shape.size], anchor)
        elif shape.diamond:
            corners = [at(*corner) for corner in shape.corners]
            pen.polygon(corners, colour)
            pen.line([*corners, corners[0]], _light(shape.outline), thin)
        else:
            pen.circle(at(shape.x, shape.y), shape.radius * scale, colour, _light(shape.outline), thin)
    file = io.BytesIO()
    image.reduce(2 if scale >= 2 else 1).save(file, "PNG")
    return file.getvalue()
