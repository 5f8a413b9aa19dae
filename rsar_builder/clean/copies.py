"""Copies of one image: which to keep, and how each of the others lies on it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rsar_builder.clean.pairs import Pairs
from rsar_builder.clean.plan import Panel, Plan
from rsar_builder.duplicates.matches import ORIENTATION_NAMES, Box, Match, compose, invert
from rsar_builder.workspace.inventory import Image


@dataclass(frozen=True)
class Copies:
    kept: int
    others: list[Match]
    """Each has the kept image first and a copy second. The best copy comes first."""


def drop_copies(plan: Plan, pairs: Pairs) -> list[Copies]:
    groups = []
    for orientations in _groups(plan, pairs):
        kept, *others = sorted(orientations, key=lambda key: _merit(plan, key), reverse=True)
        back = invert(orientations[kept])
        matches = [
            Match(kept, key, "outline", compose(orientations[key], back), *_wholes(plan, kept, key))
            for key in others
        ]
        for match in matches:
            _drop(plan, match)
        groups.append(Copies(kept, matches))
    return groups


def _groups(plan: Plan, pairs: Pairs) -> Iterator[dict[int, int]]:
    """The images of each group, with the orientation that makes them all lie alike."""
    exact: defaultdict[int, list[int]] = defaultdict(list)
    for image in plan.images.values():
        exact[pairs.first_with[image.sha256]].append(image.id)
    links: defaultdict[int, list[Match]] = defaultdict(list)
    for match in map(pairs.match, pairs.confirmed_among([number for number, *_ in pairs.ends("outline")])):
        links[match.first].append(match)
        links[match.second].append(match.reversed())
    seen: dict[int, int] = {}
    for start in exact:
        if start in seen:
            continue
        seen[start], reached = 0, [start]
        for content in reached:
            for match in links.get(content, ()):
                if match.second not in seen:
                    seen[match.second] = compose(match.orientation, seen[content])
                    reached.append(match.second)
        group = {
            key: seen[content] for content in reached for key in exact[content] if not plan.is_dropped(key)
        }
        if len(group) > 1:
            yield group


def _merit(plan: Plan, image_id: int) -> tuple[int, ...]:
    """A split that we assigned and nobody has seen is a throw of the dice, so it does not count."""
    image, settled = plan.images[image_id], plan.is_settled(image_id)
    return (
        not plan.is_overruled("copy", image_id),
        plan.is_protected(image_id),
        plan.rank(image_id) if settled else -1,
        image_id in plan.history.released,
        image.file.width * image.file.height,
        len(plan.rows(image_id)),
        -image_id,
    )


def _wholes(plan: Plan, *image_ids: int) -> Iterator[Box]:
    return ((0, 0, plan.images[key].file.width, plan.images[key].file.height) for key in image_ids)


def _drop(plan: Plan, match: Match) -> None:
    kept, copy = plan.images[match.first], plan.images[match.second]
    reason = f"{plan.name(copy.id)} is a copy of {plan.name(kept.id)}: {_alteration(match, kept, copy)}."
    panels = [
        Panel(key, caption, plan.labels.horizontal[plan.rows(key)])
        for key, caption in ((copy.id, "the copy"), (kept.id, "the one kept"))
    ]
    if plan.note("copy", "dropped", reason, panels) == "dropped":
        plan.changes.dropped_images[copy.id] = "copy of another image"


def _alteration(match: Match, kept: Image, copy: Image) -> str:
    if kept.sha256 == copy.sha256:
        return "the same bytes"
    changes = [ORIENTATION_NAMES[match.orientation]] if match.orientation else []
    if sorted(match.first_box) != sorted(match.second_box):
        changes.append(f"resized to {copy.file.width} × {copy.file.height}")
    return " and ".join(changes) or "saved again"
