"""Keeping a workspace's drawing styles up to date: one for each source and class."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import torch

from rsar_builder.errors import ConfigError
from rsar_builder.geometry.boxes import Floats
from rsar_builder.labelling.chip.engine import start_engine
from rsar_builder.labelling.inputs import Inputs, digest
from rsar_builder.labelling.style_search import search_styles
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import Style, read_classes, read_styles
from rsar_builder.workspace.proposals import replace_styles

_STAMP = "styles"


def find_styles(inputs: Inputs, sources: Iterable[str], device: torch.device) -> list[Style]:
    engine, samples, styles = start_engine(device), inputs.samples(), []
    for source in sorted(sources):
        groups = {name: rows for (owner, name), rows in inputs.groups.items() if owner == source}
        findings = search_styles([samples[rows] for rows in groups.values()], engine)
        for (name, rows), found in zip(groups.items(), findings, strict=True):
            styles.append(Style(source, name, "", found.q, len(rows), found.looks_round))
    return styles


def name_styles(workspace: Workspace, styles: list[Style]) -> list[Style]:
    """A class is round if the settings say so or, where they are silent, most of its boxes look it."""
    round_classes = workspace.config.labelling.round
    if round_classes and (unknown := sorted(round_classes.keys() - set(read_classes(workspace)))):
        raise ConfigError(
            f"[labelling.round] in rsar.toml names {unknown[0]!r}, which is not a class. Correct it."
        )
    votes: Counter[str] = Counter()
    for each in styles:
        votes[each.class_name] += each.boxes if each.looks_round else -each.boxes

    def name(style: Style) -> str:
        if round_classes.get(style.class_name, votes[style.class_name] > 0):
            return "round"
        return "envelope" if style.q == 1 else "tight"

    return [replace(each, style=name(each)) for each in styles]


def store_styles(workspace: Workspace, styles: list[Style], boxes: Floats) -> None:
    with workspace.transaction():
        replace_styles(workspace, styles)
        workspace.set_stamp(_STAMP, digest(boxes))


def current_styles(workspace: Workspace, inputs: Inputs, device: torch.device) -> list[Style]:
    """The stored styles. Those of groups that are new, or whose boxes mostly are, are found first."""
    stored = read_styles(workspace)
    known = {(each.source, each.class_name): each for each in stored}
    same_boxes = workspace.stamp(_STAMP) == digest(inputs.labels.horizontal)
    wanted = {
        key
        for key, rows in inputs.groups.items()
        if key not in known or (not same_boxes and (inputs.labels.model_id[rows] == 0).mean() > 0.5)
    }
    if wanted:
        found = find_styles(inputs, {source for source, _ in wanted}, device)
        known |= {key: each for each in found if (key := (each.source, each.class_name)) in wanted}
    styles = name_styles(workspace, [known[key] for key in inputs.groups])
    if wanted or styles != stored:
        store_styles(workspace, styles, inputs.labels.horizontal)
    return styles
