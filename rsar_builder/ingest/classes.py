"""The dataset's name for each of a source's classes, and the classes that look like mistakes."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rsar_builder.config import Config
from rsar_builder.config.dataset import tidy
from rsar_builder.formats.records import UNNAMED
from rsar_builder.ingest.ledger import Ledger
from rsar_builder.workspace.class_names import mapped, plain

_STRAY_SHARE = 0.2  # a class this much rarer than one with a like name is taken for a slip of the hand
_MOST_SHOWN = 10  # class names in one note


@dataclass(frozen=True)
class Stray:
    source: str
    class_name: str
    boxes: int
    why: str
    suggestion: str | None


def map_classes(
    counts: Counter[str], class_map: Mapping[str, str], known: Iterable[str], ledger: Ledger
) -> dict[str, str]:
    """Each written name's class, or "" to leave it out.

    Names that differ only in case or width become one: as `known` spells it, or else as most boxes do.
    """
    by_count = sorted(counts, key=lambda name: (-counts[name], not name.islower(), name))
    wanted = [*known, *filter(None, map(tidy, class_map.values()))]
    spellings = {plain(name): name for name in reversed([*wanted, *map(tidy, by_count)])}
    classes = {}
    for written in by_count:
        name = tidy(written)
        if (target := mapped(class_map, name)) is not None:
            classes[written] = target
            continue
        classes[written] = name if name in wanted else spellings[plain(name)]
        if classes[written] != name:
            ledger.note(f"Class {name!r} is read as {classes[written]!r}.")
    _note_idle_keys(class_map, list(map(tidy, by_count)), ledger)
    return classes


def _note_idle_keys(class_map: Mapping[str, str], names: Sequence[str], ledger: Ledger) -> None:
    held, keys = set(map(plain, names)), set(map(plain, class_map))
    unmapped = [name for name in names if plain(name) not in keys]
    for key in (key for key in class_map if plain(key) not in held):
        if like := _most_like(key, unmapped):
            hint = f"Did you mean {like!r}?"
        else:
            shown = ", ".join(map(repr, names[:_MOST_SHOWN])) + " and more" * (len(names) > _MOST_SHOWN)
            hint = f"The source has {shown or 'no boxes'}."
        ledger.note(f"The class_map key {key!r} matches no class of the source. {hint}")


def find_strays(counts: Mapping[str, Mapping[str, int]], config: Config) -> list[Stray]:
    """`counts` has the boxes of each class in each source."""
    totals = sum(map(Counter, counts.values()), Counter[str]())
    listed = config.dataset.classes
    strays = []
    for source, classes in counts.items():
        for name, boxes in classes.items():
            if name in listed or (not listed and name in config.sources[source].class_map.values()):
                continue
            others = listed or [other for other, total in totals.most_common(100) if other != name]
            like = _most_like(name, others)
            if listed:
                why = "is not in [dataset] classes"
            elif name.isdecimal() or name == UNNAMED:
                why = "has no name in the source"
            elif len(name) == 1 and name.isascii() and any(len(other) > 1 for other in others):
                why = "is a single letter"
            elif like and _is_slip(name, like, totals, beside=like in classes):
                why = f"looks like {like!r}"
            else:
                continue
            named = [other for other in others if not other.isdecimal()]
            strays.append(Stray(source, name, boxes, why, like or (named[0] if len(named) == 1 else None)))
    return strays


def _is_slip(name: str, like: str, totals: Counter[str], beside: bool) -> bool:
    """Two common classes in one source are both meant, unless only punctuation or a plural parts them."""
    first, second = (re.sub(r"[\W_]|s$", "", plain(each)) for each in (name, like))
    if beside and first != second:
        return totals[name] <= _STRAY_SHARE * totals[like]
    return (totals[name], like) < (totals[like], name)


def _most_like(name: str, others: Sequence[str]) -> str | None:
    # Boeing737 is no misspelling of Boeing787.
    rivals = {plain(other): other for other in others if re.findall(r"\d", other) == re.findall(r"\d", name)}
    folded = plain(name)
    close = difflib.get_close_matches(folded, rivals, 1, 0.75)
    close = close or [other for other in rivals if other.startswith(folded) or other.endswith(folded)]
    return rivals[close[0]] if close else None
