"""What is wrong with a hand-edited `rsar.toml`, in the words of its author."""

import difflib
import re
from tomllib import TOMLDecodeError
from typing import get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

BACKSLASHES = "Write a path with / between its folders, or put it in 'single quotes'"

_SLIPS = {
    r"\\": BACKSLASHES,
    "[“”‘’]": 'Use straight quotes, as in "ship"',
    r"=\s*(True|False|TRUE|FALSE|yes|no)\b": "Write true or false",
    r"^\s*\[sources\.[^\"']*[^\w\"'\]-].*\]": 'Put quotes around the name, as in [sources."SSDD v1.0"]',
}


def syntax_fault(error: TOMLDecodeError, text: str) -> str:
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1] if found else ""
    remedy = next((remedy for slip, remedy in _SLIPS.items() if re.search(slip, line)), "Correct that line")
    return f"{error}. {remedy}."


def setting_fault(fault: ErrorDetails, config: type[BaseModel]) -> str:
    place = [str(part) for part in fault["loc"]]
    if fault["type"] == "extra_forbidden":
        cause = f"there is no such key{_meant(place, config)}"
    elif place[0] == "sources" and fault["type"] in ("dict_type", "model_type") and len(place) < 3:
        cause = "each source needs a table of its own, such as [sources.ssdd]"
    elif fault["type"] == "list_type":
        cause = f"it must be a list in brackets, such as [{fault['input']!r}]"
    else:
        cause = fault["msg"].removeprefix("Value error, ")
    return f"{'.'.join(place)}: {cause}"


def _meant(place: list[str], config: type[BaseModel]) -> str:
    """A key of that table with a like name, or else the tables that have this key."""
    keys = {
        table: list((get_args(field.annotation) or [field.annotation])[-1].model_fields)  # type: ignore[union-attr]
        for table, field in config.model_fields.items()
    }
    *table, key = place
    if homes := [name for name in keys if key in keys[name]]:
        titles = ("[sources.NAME]" if name == "sources" else f"[{name}]" for name in homes)
        return f" here, but it can stand under {' or '.join(titles)}"
    like = difflib.get_close_matches(key.lower(), keys[table[0]] if table else keys, 1)
    return f" (did you mean {like[0]}?)" if like else ""
