"""Drawing the audit's random sample, and the tasks in which people label it blind."""

import hashlib
from dataclasses import replace

import numpy as np

from rsar_builder.geometry.boxes import from_horizontal
from rsar_builder.review import cells
from rsar_builder.review.backlog import Backlog, Scored
from rsar_builder.workspace import audit
from rsar_builder.workspace.review_tasks import Task


def plan_audit(backlog: Backlog, size: int) -> list[Scored]:
    """Tasks that bring the sample up to `size`. They are in random order, so half an audit is fair too.

    Each object has one lot for good, so a larger draw holds a smaller one, and new objects get their share.
    """
    workspace, ids = backlog.workspace, backlog.labels.id
    rows = np.flatnonzero(backlog.counted | (backlog.unreviewed & ~backlog.sampled & ~backlog.disputed))
    salt = bytes.fromhex(workspace.stamp("id") or "")
    lots = b"".join(hashlib.blake2b(b"%d" % key, digest_size=8, key=salt).digest() for key in ids[rows])
    rows = rows[np.argsort(np.frombuffer(lots, ">u8"))[: max(size, int(backlog.counted.sum()))]]
    audit.store_draw(workspace, ids[rows].tolist())
    waiting, skipped = backlog.pushed("audit")
    return [(_blind(backlog, row), 0.0) for row in rows[(backlog.unreviewed & ~waiting & ~skipped)[rows]]]


def _blind(backlog: Backlog, row: int) -> Task:
    horizontal = backlog.labels.horizontal[row]
    subject = replace(
        backlog.subject(row), box=tuple(from_horizontal(horizontal)[0].tolist()), by_model=False
    )
    prompt = f"Draw the rotated box of the {subject.class_name} in the orange outline."
    return Task("audit", cells.close_up(backlog.image(row), horizontal), (subject,), prompt)
