"""The audit: a random sample that people draw blind, and what it says of the unreviewed labels.

Review takes the worst labels out of the unreviewed ones, and the sample must lose its like with them.
So a sampled object stops counting once the queue has dealt with it, or with the stand-in that took
its place there.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rsar_builder.geometry.boxes import Floats, Integers
from rsar_builder.workspace.class_names import ClassNames
from rsar_builder.workspace.folder import Workspace

LEAST_SAMPLE = 10
_CONFIDENCE = 0.95

_SAMPLE = """
FROM audit_sample s
JOIN objects o ON o.id = s.object_id AND o.revision = s.revision
JOIN images i ON i.id = o.image_id
LEFT JOIN proposals p ON p.id = o.proposal_id
LEFT JOIN objects stand_in ON stand_in.id = s.stand_in
WHERE o.present AND i.present AND o.dropped IS NULL AND i.dropped IS NULL
"""
_COUNTS = """
s.counted AND stand_in.decision_id IS NULL AND NOT EXISTS (
    SELECT 1 FROM decisions d JOIN review_answers a ON a.decision_id = d.id
    WHERE d.object_id = o.id AND d.revision = o.revision AND NOT d.audit AND NOT a.withdrawn
)
"""


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """How well the unreviewed labels, as they stand now, agree with boxes that people drew blind."""

    sample: int
    """Audited boxes that the estimate rests on."""
    population: int
    """Unreviewed boxes that it speaks for."""
    uncovered: int
    """Unreviewed boxes that arrived after the sample was drawn."""
    mean_iou: Interval
    iou_50: Interval
    """The share with an IoU of at least 0.5."""
    iou_75: Interval


@dataclass(frozen=True)
class Sample:
    held_out: Integers
    """Every sampled object: none goes to the queue."""
    counted: Integers
    """Those that still stand for the unreviewed labels."""
    expected_iou: Floats
    """Of the model's box for each of `counted`."""


def read_sample(workspace: Workspace) -> Sample:
    rows = workspace.database.execute(
        f"SELECT o.id, {_COUNTS}, coalesce(o.expected_iou, p.expected_iou, 0) {_SAMPLE} ORDER BY o.id"
    )
    table = np.array(rows.fetchall(), float).reshape(-1, 3)
    ids, counts = table[:, 0].astype(np.int64), table[:, 1] > 0
    return Sample(ids, ids[counts], table[counts, 2])


def store_draw(workspace: Workspace, objects: Iterable[int]) -> None:
    """Makes these objects the sample. Earlier ones stay out of the queue, but no longer count."""
    with workspace.transaction() as database:
        database.execute("UPDATE audit_sample SET counted = 0")
        database.executemany(
            "INSERT INTO audit_sample SELECT id, revision, 1, NULL FROM objects WHERE id = ?"
            " ON CONFLICT DO UPDATE SET counted = 1, revision = excluded.revision,"
            " stand_in = iif(revision = excluded.revision, stand_in, NULL)",
            [(key,) for key in objects],
        )
        (newest,) = database.execute("SELECT max(id) FROM objects").fetchone()
        workspace.set_stamp("audit_covers", str(newest))


def store_stand_ins(workspace: Workspace, pairs: Iterable[tuple[int, int]]) -> None:
    """Records (stand-in, sampled object) pairs."""
    with workspace.transaction() as database:
        database.executemany("UPDATE audit_sample SET stand_in = ? WHERE object_id = ?", pairs)


def read_estimate(workspace: Workspace) -> Estimate | None:
    """None until `LEAST_SAMPLE` audited boxes count, and when no box is left to speak for.

    A box that the annotator deleted, or gave another class, has an IoU of 0.
    """
    rows = workspace.database.execute(
        "SELECT d.cx, d.cy, d.w, d.h, d.theta, sampled.*, d.class FROM ("
        " SELECT coalesce(o.cx, p.cx) AS x, coalesce(o.cy, p.cy), coalesce(o.w, p.w), coalesce(o.h, p.h),"
        f" coalesce(o.theta, p.theta), o.decision_id, i.source, o.class {_SAMPLE} AND {_COUNTS}"
        ") sampled JOIN decisions d ON d.id = sampled.decision_id WHERE x IS NOT NULL"
    ).fetchall()
    if len(rows) < LEAST_SAMPLE:
        return None
    unreviewed, population = workspace.database.execute(
        "SELECT count(*), total(id <= ?) FROM labels WHERE origin = 'pseudo_label' AND excluded IS NULL",
        (int(workspace.stamp("audit_covers") or 0),),
    ).fetchone()
    if not population:
        return None
    from rsar_builder.geometry.overlap import paired_iou

    names, table = ClassNames(workspace), np.array([row[:10] for row in rows], float)
    same = [not chosen or names.now(source, chosen) == own for *_, source, own, chosen in rows]
    right = ~np.isnan(table[:, 0]) & same
    iou = np.zeros(len(table))
    iou[right] = paired_iou(table[right, :5], table[right, 5:10])
    shares = share_interval(iou >= 0.5), share_interval(iou >= 0.75)
    return Estimate(len(iou), int(population), unreviewed - int(population), mean_interval(iou), *shares)


def mean_interval(iou: Floats) -> Interval:
    """Student's interval with Hall's correction for skew, since IoUs have a long tail of bad boxes."""
    from scipy import stats

    count, mean, deviation = len(iou), float(iou.mean()), float(iou.std(ddof=1))
    quantiles = stats.t.ppf([(1 + _CONFIDENCE) / 2, (1 - _CONFIDENCE) / 2], count - 1) / np.sqrt(count)
    skew = float(np.mean((iou - mean) ** 3)) / max(deviation, 1e-6) ** 3
    if abs(skew) > 1e-6:
        quantiles = 3 / skew * (np.cbrt(1 + skew * (quantiles - skew / (6 * count))) - 1)
    low, high = (mean - deviation * quantiles).clip(0, 1).tolist()
    return Interval(mean, low, high)


def share_interval(hits: Iterable[bool]) -> Interval:
    """Wilson's interval."""
    from scipy import stats

    flags = list(hits)
    test = stats.binomtest(int(sum(flags)), len(flags))
    interval = test.proportion_ci(_CONFIDENCE, method="wilson")
    return Interval(float(test.statistic), float(interval.low), float(interval.high))
