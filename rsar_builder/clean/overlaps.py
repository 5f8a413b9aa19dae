"""Closing leaks: images in different splits that share pixels.

Where the splits are ours and unreleased, overlapping images are put together and nothing is lost.
Otherwise the image in the lower split is dropped.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, product
from typing import NamedTuple, TypeAlias

import numpy as np

from rsar_builder.clean.copies import Copies
from rsar_builder.clean.pairs import Pairs
from rsar_builder.clean.plan import Panel, Plan
from rsar_builder.config.section import SPLITS, Split
from rsar_builder.images.parallel import map_ahead
from rsar_builder.progress import track


class Link(NamedTuple):
    """A kept image that may overlap this one."""

    other: int
    pair: int
    is_first: bool
    """Whether this image stands for the pair's first."""


Links: TypeAlias = dict[int, list[Link]]


def close_leaks(plan: Plan, pairs: Pairs, copies: list[Copies]) -> None:
    links = _links(plan, pairs, copies)
    _regroup(plan, pairs, links)
    for image_id in track(sorted(links, key=lambda key: (-plan.rank(key), key)), "Closing leaks"):
        _drop_if_leaking(plan, pairs, image_id, links[image_id])
    for image_id in plan.changes.splits:
        if plan.finding_id("overlap", image_id) not in plan.findings:
            _note_move(plan, pairs, image_id, links.get(image_id, []))


def _links(plan: Plan, pairs: Pairs, copies: list[Copies]) -> Links:
    """Overlaps between kept images. What overlaps a dropped copy overlaps the image kept in its place."""
    original = {match.second: group.kept for group in copies for match in group.others}
    showing: defaultdict[int, set[int]] = defaultdict(set)
    for image in plan.images.values():
        key = original.get(image.id, image.id) if plan.is_dropped(image.id) else image.id
        if not plan.is_dropped(key):
            showing[pairs.first_with[image.sha256]].add(key)
    links: Links = defaultdict(list)
    for number, first, second in pairs.ends("landmarks", "georeference"):
        for one, other in product(sorted(showing[first]), sorted(showing[second])):
            if original.get(one, one) != original.get(other, other):
                links[one].append(Link(other, number, True))
                links[other].append(Link(one, number, False))
    return dict(links)


def _regroup(plan: Plan, pairs: Pairs, links: Links) -> None:
    for image_id in plan.history.assigned.keys() & plan.history.released & plan.images.keys():
        if not plan.is_overruled("overlap", image_id):
            plan.changes.splits[image_id] = plan.images[image_id].split
    free = {key for key in links if not plan.is_settled(key) and not plan.is_overruled("overlap", key)}

    def holds(link: Link) -> bool:
        # Moving loses nothing, so the same ground is reason enough.
        return pairs.match(link.pair).clue == "georeference" or pairs.is_confirmed(link.pair)

    # Pixels are compared only in the groups that would cross a split.
    doubtful = [
        group
        for group in _connected(sorted(free), links, lambda _: True)
        if len({plan.split(link.other) for key in group for link in links[key]} | {plan.split(group[0])}) > 1
    ]
    confirmed = map_ahead(lambda group: list(_connected(group, links, holds)), doubtful, batch=4)
    unanchored = []
    for group in chain.from_iterable(track(confirmed, "Grouping overlaps", len(doubtful))):
        outward = [link for key in group for link in links[key] if plan.is_settled(link.other)]
        # The lowest split, so that no settled image is ever dropped for the group's sake.
        anchor = next(filter(holds, sorted(outward, key=lambda link: plan.rank(link.other))), None)
        if anchor:
            _move(plan, group, plan.split(anchor.other))
        elif len(group) > 1:
            unanchored.append(group)
    _share_out(plan, unanchored)


def _connected(images: list[int], links: Links, holds: Callable[[Link], bool]) -> Iterator[list[int]]:
    """The groups that links join, trying no link between two images already joined."""
    waiting = set(images)
    for start in images:
        if start not in waiting:
            continue
        waiting.remove(start)
        group = [start]
        for image_id in group:
            for link in links[image_id]:
                if link.other in waiting and holds(link):
                    waiting.remove(link.other)
                    group.append(link.other)
        yield group


def _share_out(plan: Plan, groups: list[list[int]]) -> None:
    """Gives each group one of its members' splits, keeping the splits' sizes as nearly as may be."""
    room = Counter(plan.split(key) for group in groups for key in group)
    shares = dict(room)
    for group in sorted(groups, key=len, reverse=True):
        held = {plan.split(key) for key in group}
        # The split that would be emptiest with half the group in it: large groups go where there is room.
        split = max(
            (each for each in SPLITS if each in held),
            key=lambda each: (room[each] - len(group) / 2) / shares[each],
        )
        room[split] -= len(group)
        _move(plan, group, split)


def _move(plan: Plan, group: Iterable[int], split: Split) -> None:
    plan.changes.splits |= {key: split for key in group if plan.assigned(key) != split}


def _drop_if_leaking(plan: Plan, pairs: Pairs, image_id: int, links: list[Link]) -> None:
    across = [link for link in links if _answers_for(plan, image_id, link.other)]
    if leak := next((link for link in across if pairs.is_confirmed(link.pair)), None):
        reason, panels = _evidence(plan, pairs, image_id, leak, "pixels")
        if plan.note("overlap", "dropped", f"{reason}.", panels) == "dropped":
            plan.changes.dropped_images[image_id] = "overlaps another split"
    elif ground := next((link for link in across if pairs.match(link.pair).clue == "georeference"), None):
        reason, panels = _evidence(plan, pairs, image_id, ground, "ground")
        plan.note("same_ground", "reported", f"{reason}, but the pixels differ, as on another date.", panels)


def _answers_for(plan: Plan, image_id: int, other: int) -> bool:
    """The lower split answers for a leak, unless a user has made it by overruling a move."""
    if plan.is_dropped(other) or plan.rank(other) == plan.rank(image_id):
        return False
    ours, theirs = (
        plan.is_overruled("overlap", key) and not plan.images[key].split_given for key in (image_id, other)
    )
    return ours or (not theirs and plan.rank(other) > plan.rank(image_id))


def _note_move(plan: Plan, pairs: Pairs, image_id: int, links: list[Link]) -> None:
    for link in links:
        on_pixels = pairs.is_compared(link.pair) and pairs.is_confirmed(link.pair)
        if plan.split(link.other) == plan.split(image_id) and (
            on_pixels or pairs.match(link.pair).clue == "georeference"
        ):
            reason, panels = _evidence(plan, pairs, image_id, link, "pixels" if on_pixels else "ground")
            plan.note(
                "overlap", "moved", f"{reason}, so it was moved from {plan.assigned(image_id)}.", panels
            )
            return


def _evidence(plan: Plan, pairs: Pairs, image_id: int, link: Link, shared: str) -> tuple[str, list[Panel]]:
    match = pairs.match(link.pair) if link.is_first else pairs.match(link.pair).reversed()
    (x0, y0, x1, y1), file = match.first_box, plan.images[match.first].file
    share = (x1 - x0) * (y1 - y0) / (file.width * file.height)
    ours = plan.split(image_id)
    reason = (
        f"{plan.images[image_id].stem} ({ours}) shares {share:.0%} of its {shared} "
        f"with {plan.images[link.other].stem} ({plan.split(link.other)})"
    )
    return reason, [
        Panel(image_id, ours, np.array([match.first_box], float), drawn_from=match.first),
        Panel(
            link.other, plan.split(link.other), np.array([match.second_box], float), drawn_from=match.second
        ),
    ]
