"""Printing a command's result on stdout. Users' text is never read as markup."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import click
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table

T = TypeVar("T")


def print_result(result: T, show: Callable[[T], None], as_json: bool) -> None:
    """Under torchrun only the first process prints."""
    if os.environ.get("RANK", "0") == "0":
        (print_json if as_json else show)(result)


def print_json(result: object) -> None:
    """Prints a dataclass, a pydantic model or plain containers of them."""
    click.echo(to_json(result, indent=2, inf_nan_mode="null", fallback=lambda array: array.tolist()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers go to the right: counts with thousands separators, others to three decimals."""
    lines = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for column, title in enumerate(header):
        numeric = any(isinstance(line[column], int | float) for line in lines)
        table.add_column(title, justify="right" if numeric else "left", overflow="fold")
    for line in lines:
        table.add_row(*map(_cell, line))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)


def counted(count: int, noun: str) -> str:
    """`1 box`, `2,500 boxes`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("x") else "s")


def images_and_boxes(images: int, boxes: int) -> str:
    return f"{counted(images, 'image')} and {counted(boxes, 'box')}"
