"""Draws speed against drift, from the tables under "Quantizing" in docs/performance.md.

After those change, run: python -m tests.bench.chart
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/performance.md"
CHART = PAGE.with_name("speed-and-drift.svg")

# The model's table, the column of the speed-up, and the panel's title.
PANELS = (
    ("embedder", "32 sentences", "MiniLM embedder, 32 sentences"),
    ("classifier", "32 sentences", "DistilBERT classifier, 32 sentences"),
    ("smollm", "decode, past 32", "SmolLM2-135M, one decoding step"),
)
# The start of a row's name, its mark, and its entry in the legend.
MARKS = (
    ("`int8`", "circle", "int8"),
    ("`int8_weights`", "diamond", "int8_weights"),
    ("`int4_weights`", "square", "int4_weights"),
    ("quantize_dynamic", "circle", "quantize_dynamic"),
    ("MatMulNBitsQuantizer", "square", "MatMulNBitsQuantizer"),
)
SHAPES = {
    "circle": "m-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0",
    "diamond": "m0-7l7 7-7 7-7-7z",
    "square": "m-5-5h10v10h-10z",
}
OURS, THEIRS, INK, GRID = "#0b62d6", "#c2570c", "#24292f", "#dfe3e8"
WIDTH, HEIGHT = 900, 336
LEFT, TOP, PLOT_WIDTH, PLOT_HEIGHT, STRIDE = 58, 60, 240, 170, 290


@dataclass(frozen=True)
class Point:
    name: str
    drift: float
    speedup: float


def read(page: str, model: str, column: str) -> tuple[str, list[Point]]:
    """Returns the name of the measure of drift, and every row but the original's."""
    section = page.partition("\n## Quantizing\n")[2].partition(f"\n### {model}\n\n")[2]
    lines = section.partition("\n\n")[0].splitlines()
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    [drift] = (i for i, title in enumerate(head) if title.startswith("Drift"))
    speed = head.index(column)
    return head[drift], [Point(r[0], float(r[drift]), float(r[speed])) for r in rows if r[drift]]


def text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{escape(words)}</text>'


def mark(x: float, y: float, shape: str, color: str, *, is_filled: bool = True) -> str:
    paint = f'fill="{color if is_filled else "none"}" stroke="{color}" stroke-width="1.6"'
    return f'<path d="M{x:.1f} {y:.1f}{SHAPES[shape]}" {paint}/>'


def color_of(name: str) -> str:
    return OURS if name.startswith("`") else THEIRS


def panel(left: float, title: str, measure: str, points: list[Point]) -> Iterator[str]:
    low = math.floor(math.log10(min(point.drift for point in points)))
    high = math.ceil(math.log10(max(point.drift for point in points)))
    fastest = math.ceil(max(point.speedup for point in points) + 0.2)

    def x(exponent: float) -> float:
        return left + PLOT_WIDTH * (exponent - low) / (high - low)

    def y(speedup: float) -> float:
        return TOP + PLOT_HEIGHT * (1 - speedup / fastest)

    yield text(left + PLOT_WIDTH / 2, TOP - 12, title, more=' font-weight="bold"')
    for exponent in range(low, high + 1):
        yield f'<path d="M{x(exponent):.0f} {TOP}v{PLOT_HEIGHT}" stroke="{GRID}"/>'
        yield text(x(exponent), y(0) + 17, f"{10.0**exponent:g}")
    for speedup in range(1, fastest + 1):
        stroke = f'"{INK}" stroke-dasharray="4 3"' if speedup == 1 else f'"{GRID}"'
        yield f'<path d="M{left} {y(speedup):.0f}h{PLOT_WIDTH}" stroke={stroke}/>'
        yield text(left - 7, y(speedup) + 4, f"{speedup}\N{MULTIPLICATION SIGN}", "end")
    yield f'<path d="M{left} {y(0):.0f}h{PLOT_WIDTH}" stroke="{INK}"/>'
    yield text(left + PLOT_WIDTH / 2, y(0) + 36, measure)
    for point in points:
        [(start, shape)] = ((s, shape) for s, shape, _ in MARKS if point.name.startswith(s))
        place = x(math.log10(point.drift)), y(point.speedup)
        yield mark(*place, shape, color_of(start), is_filled=point.name == start)


def legend() -> Iterator[str]:
    rows = (
        (OURS, "onnxfuse", "hollow: with samples"),
        (THEIRS, "ONNX Runtime", "hollow: with careful settings"),
    )
    for row, (color, tool, hollow) in enumerate(rows):
        y = HEIGHT - 40 + 22 * row
        yield text(LEFT, y + 4, tool, "start", f' font-weight="bold" fill="{color}"')
        entries = [(shape, label) for start, shape, label in MARKS if color_of(start) == color]
        for column, (shape, label) in enumerate(entries):
            yield mark(190 + 150 * column, y, shape, color)
            yield text(203 + 150 * column, y + 4, label, "start")
        yield mark(660, y, "circle", color, is_filled=False)
        yield text(673, y + 4, hollow, "start")


def draw(page: str) -> str:
    heading = "Speed-up over the original on one CPU thread. Higher and further left is better."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" role="img"',
        f'  font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">',
        f"<title>{heading}</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',  # For dark themes.
        text(WIDTH / 2, 22, heading, more=' font-size="14"'),
    ]
    for index, (model, column, title) in enumerate(PANELS):
        parts += panel(LEFT + STRIDE * index, title, *read(page, model, column))
    return "\n".join([*parts, *legend(), "</svg>\n"])


if __name__ == "__main__":
    CHART.write_text(draw(PAGE.read_text()))
