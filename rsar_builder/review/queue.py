"""The priority queue: disputes, likely mistakes, possibly missed objects, then sheets of the rest."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rsar_builder.geometry.boxes import Floats, Integers, envelope
from rsar_builder.geometry.overlap import iou_table
from rsar_builder.review import cells
from rsar_builder.review.backlog import CANDIDATE, DISPUTE, NEEDLESS, Backlog, Scored
from rsar_builder.review.disputes import describe, read_voices
from rsar_builder.workspace import audit, review_decisions
from rsar_builder.workspace.review_tasks import Subject, Task, read_tasks

_SEEN_BEFORE = 0.3  # IoU from which a detection is an object already, or one that was asked about


def plan_queue(backlog: Backlog, budget: int) -> tuple[list[Scored], int]:
    """The tasks that the server lacks of every dispute and the `budget` most urgent objects.

    Also returns how many objects stay behind.
    """
    waiting, skipped = backlog.pushed("single", "sheet")
    open_to_queue = backlog.unreviewed & ~(backlog.sampled | backlog.disputed | skipped)
    ranked = backlog.in_order(backlog.selected & (open_to_queue | backlog.counted))
    rows = ranked[~backlog.counted[ranked]]
    mistakes = min(int((backlog.scores[rows] < CANDIDATE).sum()), budget)
    candidates_waiting, candidates = _candidates(backlog, budget - mistakes)
    chosen = rows[: max(budget - candidates_waiting - len(candidates), mistakes)]
    _choose_stand_ins(backlog, ranked, rows, len(chosen))
    new = chosen[~waiting[chosen]]
    singles, rest = np.split(new, [np.searchsorted(backlog.scores[new], CANDIDATE)])
    sheets = np.array_split(rest, math.ceil(len(rest) / cells.SHEET_CELLS)) if len(rest) else []
    tasks = [*_disputes(backlog), *(_single(backlog, row) for row in singles), *candidates]
    tasks += [_sheet(backlog, each) for each in sheets]
    return tasks, int((~waiting[rows[len(chosen) :]]).sum())


def renew(backlog: Backlog, task: Task) -> Scored:
    """A waiting task with the model's latest boxes, and the score that they give it."""
    subjects, scores = list(task.subjects), []
    for subject in task.offered.values():
        row = backlog.row(subject)
        if (
            row is not None
            and backlog.unreviewed[row]
            and not (backlog.disputed[row] or backlog.sampled[row])
        ):
            scores.append(backlog.scores[row])
            latest = backlog.subject(row, subject.cell)
            if latest != subject and cells.holds(task.cells[subject.cell], backlog.labels.boxes[row])[0]:
                subjects.append(latest)
    return replace(task, subjects=tuple(subjects)), float(np.mean(scores)) if scores else NEEDLESS


def _single(backlog: Backlog, row: int) -> Scored:
    grid = cells.close_up(backlog.image(row), _extents(backlog, [row], backlog.labels.boxes[row])[0])
    prompt = "Does the box fit the object in the orange outline?"
    return Task("single", grid, (backlog.subject(row),), prompt), float(backlog.scores[row])


def _sheet(backlog: Backlog, rows: Integers) -> Scored:
    rows = rows[np.argsort(backlog.labels.classes[rows], kind="stable")]
    grid = cells.sheet(
        [backlog.image(row) for row in rows], _extents(backlog, rows, backlog.labels.boxes[rows])
    )
    subjects = tuple(backlog.subject(row, place) for place, row in enumerate(rows))
    prompt = "These are likely right. Correct any that is not, then submit."
    return Task("sheet", grid, subjects, prompt), float(np.mean(backlog.scores[rows]))


def _disputes(backlog: Backlog) -> Iterator[Scored]:
    workspace = backlog.workspace
    asked = {each.task.overrules for each in read_tasks(workspace, ["dispute"])}
    for row in np.flatnonzero(backlog.disputed & backlog.selected).tolist():
        known = review_decisions.read_object(workspace, int(backlog.labels.id[row]))
        voices = read_voices(workspace, known)
        overrules = max(voice.id for voice in voices)
        if overrules in asked:
            continue
        *rivals, (box, shown) = [(each.opinion.box, each.opinion) for each in voices if each.opinion.box]
        by_model, reclassed = shown.verdict == "accepted", shown.class_name is not None
        class_name = shown.class_name or backlog.labels.classes[row]
        subject = Subject(0, known.id, known.revision, class_name, box, shown.ambiguous, by_model, reclassed)
        grid = cells.close_up(backlog.image(row), _extents(backlog, [row], box)[0])
        views = "; ".join(f"{annotator} {deeds}" for annotator, deeds in describe(voices).items())
        prompt, others = (
            f"Annotators disagree: {views}. Your answer settles it.",
            tuple(each for each, _ in rivals),
        )
        yield Task("dispute", grid, (subject,), prompt, others, overrules), DISPUTE


def _candidates(backlog: Backlog, room: int) -> tuple[int, list[Scored]]:
    """How many detections are waiting, and tasks for the surest that fit in `room` beside them."""
    workspace, selection = backlog.workspace, backlog.selection
    asked, waiting = defaultdict(list), 0
    for each in read_tasks(workspace, ["candidate"], with_answered=True):
        asked[each.task.cells[0].sha256].append(each.task.subjects[0].box)
        waiting += each.state == "waiting"
    tasks: list[Scored] = []
    for image_id, class_name, box, score in review_decisions.read_candidates(workspace):
        if waiting + len(tasks) >= room:
            break
        image = backlog.images.get(image_id)
        if image and selection.takes_image(image) and class_name in (selection.classes or [class_name]):
            there = [known.box for known in review_decisions.read_objects(workspace, image_id)]
            if iou_table(box, there + asked[image.sha256]).max(initial=0) < _SEEN_BEFORE:
                asked[image.sha256].append(box)
                grid, subject = cells.close_up(image, envelope(box)[0]), Subject(0, None, 0, class_name, box)
                prompt = f"Was this {class_name} missed? No source has it: delete the box unless it is real."
                tasks.append((Task("candidate", grid, (subject,), prompt), CANDIDATE + 1 - score))
    return waiting, tasks


def _choose_stand_ins(backlog: Backlog, ranked: Integers, rows: Integers, chosen: int) -> None:
    """Where the queue reaches an object of the audit's sample, the next one there stands in for it."""
    sampled, ids = backlog.counted[ranked], backlog.labels.id
    following = np.cumsum(~sampled)[sampled].clip(max=len(rows) - 1)
    reached = (following >= 0) & (following < chosen)
    pairs = np.column_stack([ids[rows[following[reached]]], ids[ranked[sampled][reached]]])
    audit.store_stand_ins(backlog.workspace, pairs.tolist())


def _extents(backlog: Backlog, rows: Integers | list[int], offered: ArrayLike) -> Floats:
    """The horizontal boxes (N, 4) around both the source's box and the offered one."""
    both = np.stack([backlog.labels.horizontal[rows], envelope(offered)])
    return np.hstack([both.min(0)[:, :2], both.max(0)[:, 2:]])
