"""The cleaning stage."""

from dataclasses import dataclass

from rsar_builder.memory import collecting_seldom
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.cleaning import count_changes, is_cleaned, store_cleaning
from rsar_builder.workspace.findings import Finding, read_findings

# Each picture costs two decodes, and nobody looks through more than this many unasked.
PICTURES = 500


@dataclass(frozen=True)
class Cleaned:
    """How cleaning stands for the whole workspace."""

    changed: bool
    """False if there was nothing new to clean."""
    images: int
    dropped_images: int
    moved_images: int
    dropped_boxes: int
    """The sources' boxes, with those on dropped images."""
    carried_boxes: int
    """Labels placed on kept images from their dropped copies."""
    findings: list[Finding]


def clean(workspace: Workspace, *, all_pictures: bool = False) -> Cleaned:
    """Finds what is wrong with the ingested images and boxes, and acts on it as `[clean]` says."""
    with workspace.writing(), collecting_seldom():
        changed = not is_cleaned(workspace)
        findings = read_findings(workspace)
        pictured = findings if all_pictures else findings[:PICTURES]
        if changed or not all(each.picture and (workspace.root / each.picture).exists() for each in pictured):
            findings = _clean_anew(workspace, None if all_pictures else PICTURES)
        return Cleaned(changed, *count_changes(workspace), findings)


def _clean_anew(workspace: Workspace, pictures: int | None) -> list[Finding]:
    # These need OpenCV, SciPy and shapely, which take longer to import than a run with nothing to do.
    from rsar_builder.clean import copies, empty, overlaps, pairs, reconcile, repeats
    from rsar_builder.clean.pictures import draw_findings
    from rsar_builder.clean.plan import Plan

    plan = Plan(workspace)
    pairs.search_new_images(workspace, plan.images)
    found = pairs.Pairs(workspace, plan.images, plan.scenes)
    empty.drop_empty_images(workspace, plan)
    groups = copies.drop_copies(plan, found)
    overlaps.close_leaks(plan, found, groups)
    repeats.drop_repeated_boxes(plan)
    reconcile.reconcile(plan, groups)
    found.store(workspace)

    findings = draw_findings(workspace, plan, pictures)
    store_cleaning(workspace, plan.changes, findings)
    return findings
