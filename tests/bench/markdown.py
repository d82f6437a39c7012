"""Formats figures and tables."""

from collections.abc import Sequence


def seconds(value: float) -> str:
    return f"{value:.3f}" if value < 1 else f"{value:.3g}"


def megabytes(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:,.0f}"


def ratio(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.0f}"


def table_line(cells: Sequence[str]) -> str:
    # A cell may hold an error message, with bars and line breaks of its own.
    return "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Returns a table, filling up short rows with empty cells."""
    filled = [[*row, *[""] * (len(header) - len(row))] for row in rows]
    return "\n".join([table_line(header), "|" + "---|" * len(header), *map(table_line, filled)])
