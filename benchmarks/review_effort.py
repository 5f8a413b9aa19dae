"""Label quality against annotators' effort, with a simulated annotator, and the audit's coverage.

python -m benchmarks.review_effort LABELS IMAGES TRUTH [--plot FILE]
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.annotator import ACCEPTS_ABOVE, SimulatedAnnotator
from benchmarks.measure import print_markdown
from rsar_builder import pipeline
from rsar_builder.formats.dota.read import read_dota
from rsar_builder.geometry.boxes import envelope, from_corners, from_horizontal
from rsar_builder.geometry.overlap import match, paired_iou
from rsar_builder.labelling.stage import label
from rsar_builder.review.backlog import Backlog, Selection
from rsar_builder.review.queue import plan_queue
from rsar_builder.review.sampling import plan_audit
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.audit import mean_interval, read_estimate
from rsar_builder.workspace.inventory import PSEUDO_LABEL, read_images, read_labels

BAD, POOR = 0.6, 0.7
SHARES = {"above_bad": BAD, "above_poor": POOR}
GOAL = 0.97
CORRECTIONS = 100
AUDIT = 100
FIRST_SHARE = 0.2
OURS, BY_IMAGE = "our order, learning", "a task per image"


@dataclass(frozen=True)
class Step:
    """The effort so far, and the quality of all labels after it."""

    looked_at: int
    edits: int
    submits: int
    mean_iou: float
    above_bad: float
    above_poor: float

    @property
    def actions(self) -> int:
        return self.edits + self.submits


class Session:
    """One annotator's way through the objects."""

    def __init__(self, iou: np.ndarray) -> None:
        self.iou = iou.copy()
        self.steps = [Step(0, 0, 0, *self.quality())]

    def submit(self, rows: np.ndarray) -> None:
        wrong = rows[self.iou[rows] <= ACCEPTS_ABOVE]
        self.iou[wrong] = 1
        last = self.steps[-1]
        effort = last.looked_at + len(rows), last.edits + len(wrong), last.submits + 1
        self.steps.append(Step(*effort, *self.quality()))

    def quality(self) -> tuple[float, float, float]:
        return self.iou.mean(), (self.iou > BAD).mean(), (self.iou > POOR).mean()

    def at_goal(self, share: str) -> Step:
        return next(step for step in self.steps if getattr(step, share) >= GOAL)


def read_truth(workspace: Workspace, folder: Path) -> np.ndarray:
    """Each object's true box, by object id, paired through the source's box and never through a label."""
    labels, images = read_labels(workspace), read_images(workspace)
    truth = np.full((labels.id.max() + 1, 5), np.nan)
    for key, rows in labels.by_image():
        true = from_corners(read_dota(folder / f"{images[key].stem}.txt").corners)
        ours, theirs, _ = match(from_horizontal(labels.horizontal[rows]), from_horizontal(envelope(true)))
        truth[labels.id[rows][ours]] = true[theirs]
    if np.isnan(truth[labels.id]).any():
        raise SystemExit(f"{folder} lacks a true box for some objects")
    return truth


def score(workspace: Workspace, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's IoU with the truth, and whether it is unreviewed."""
    labels = read_labels(workspace)
    return paired_iou(labels.boxes, truth[labels.id]), labels.origin == PSEUDO_LABEL


def queue(workspace: Workspace, budget: int = 10**9) -> list:
    """The product's tasks in the order in which Label Studio serves them, each with its rows."""
    backlog = Backlog(workspace, Selection())
    tasks = sorted(plan_queue(backlog, budget)[0], key=lambda scored: scored[1])
    return [(task, np.array([backlog.row(each) for each in task.subjects])) for task, _ in tasks]


def without_learning(iou: np.ndarray, tasks: list[np.ndarray]) -> Session:
    session = Session(iou)
    for rows in tasks:
        session.submit(rows)
    return session


def with_learning(workspace: Workspace, truth: np.ndarray) -> tuple[Session, float, float]:
    """The closed loop, with `label` after 100 corrections and whenever their number has doubled.

    Also returns the mean IoU of the boxes untouched by the first 100, before and after learning.
    """
    annotator, (first, _) = SimulatedAnnotator(truth), score(workspace, truth)
    session, gains, corrections = Session(first), [], CORRECTIONS
    while tasks := queue(workspace):
        for task, rows in tasks:
            annotator.review(workspace, task)
            session.submit(rows)
            if session.steps[-1].edits >= corrections:
                label(workspace)
                session.iou, untouched = score(workspace, truth)
                gains.append((first[untouched].mean(), session.iou[untouched].mean()))
                corrections *= 2
                break
    return session, *gains[0]


@contextmanager
def rolled_back(workspace: Workspace) -> Iterator[None]:
    workspace.database.execute("BEGIN")
    try:
        yield
    finally:
        workspace.database.rollback()


def audit_coverage(workspace: Workspace, truth: np.ndarray, draws: int) -> float:
    """The share of audits whose interval holds the true mean, when review goes on after the draw."""
    annotator, covered = SimulatedAnnotator(truth), 0
    iou, _ = score(workspace, truth)
    for draw in range(draws):
        with rolled_back(workspace):
            workspace.set_stamp("id", f"{draw:032x}")
            for task, _ in plan_audit(Backlog(workspace, Selection()), AUDIT):
                annotator.review(workspace, task)
            for task, _ in queue(workspace, CORRECTIONS):
                annotator.review(workspace, task)
            interval = read_estimate(workspace).mean_iou
            true = iou[read_labels(workspace).origin == PSEUDO_LABEL].mean()
            covered += interval.low <= true <= interval.high
    return covered / draws


def interval_coverage(iou: np.ndarray, draws: int) -> float:
    """The same for the interval alone, which is quick enough for many more draws."""
    random, covered = np.random.default_rng(0), 0
    for _ in range(draws):
        shuffled = random.permutation(iou)
        interval = mean_interval(shuffled[:AUDIT])
        covered += interval.low <= shuffled[AUDIT:].mean() <= interval.high
    return covered / draws


def plot(sessions: dict[str, Session], path: Path) -> None:
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    grid = figure.subplots(3, 3, sharex="col", sharey="row")
    qualities = {share: f"share above {iou} IoU" for share, iou in SHARES.items()} | {"mean_iou": "mean IoU"}
    efforts = {"looked_at": "boxes looked at", "edits": "edits", "submits": "submits"}
    for row, (quality, quality_name) in zip(grid, qualities.items(), strict=True):
        row[0].set_ylabel(quality_name)
        for axes, (effort, effort_name) in zip(row, efforts.items(), strict=True):
            for name, session in sessions.items():
                axes.plot(
                    *np.array([(getattr(s, effort), getattr(s, quality)) for s in session.steps]).T,
                    label=name,
                )
            axes.set_xlabel(effort_name)
            axes.grid(alpha=0.3)
            axes.label_outer()
    for axes in grid[:2].flat:
        axes.axhline(GOAL, color="grey", linestyle=":")
    grid[-1, -1].legend(loc="lower right")
    figure.savefig(path, dpi=100)


def report(workspace: Workspace, truth: np.ndarray, draws: int, picture: Path | None) -> None:
    iou, _ = score(workspace, truth)
    ours = [rows for _, rows in queue(workspace)]
    first = np.concatenate(ours)[: round(FIRST_SHARE * len(iou))]
    random = np.random.default_rng(0)
    images = [np.arange(len(iou))[rows] for _, rows in read_labels(workspace).by_image()]
    coverage = audit_coverage(workspace, truth, draws) if draws else float("nan")
    learning, before, after = with_learning(workspace, truth)
    sessions = {
        OURS: learning,
        "our order, no learning": without_learning(iou, ours),
        "a random order": without_learning(iou, list(random.permutation(len(iou))[:, None])),
        BY_IMAGE: without_learning(iou, [images[place] for place in random.permutation(len(images))]),
    }
    print(f"{len(iou):,} boxes with a mean IoU of {iou.mean():.3f}.\n")
    figures = [
        [f"untouched boxes after {CORRECTIONS} corrections", f"{after - before:+.3f} from {before:.3f}"]
    ]
    for share, least in SHARES.items():
        goals = {name: session.at_goal(share) for name, session in sessions.items()}
        goal, under = f"to bring {GOAL:.0%} of boxes above {least} IoU", (iou < least).sum()
        ratio = "none needed"
        if goals[BY_IMAGE].actions:
            ratio = f"{goals[OURS].actions / goals[BY_IMAGE].actions:.2f}"
            rows = [[name, step.looked_at, step.edits, step.submits] for name, step in goals.items()]
            print_markdown([goal, "boxes looked at", "edits", "submits"], rows)
            print()
        found = f"{(iou[first] < least).sum() / max(under, 1):.0%} of {under}"
        figures.append([f"boxes under {least} IoU in the first {FIRST_SHARE:.0%} of the queue", found])
        figures.append([f"edits + submits {goal}, against a task per image", ratio])
    figures.append([f"audits whose 95% interval covers the truth, of {draws}", f"{coverage:.1%}"])
    figures.append(["the same for the interval alone, of 10,000", f"{interval_coverage(iou, 10_000):.1%}"])
    print_markdown(["figure", "measured"], figures)
    if picture:
        plot(sessions, picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("truth", type=Path, help="a folder of DOTA text")
    parser.add_argument("--workspace", type=Path, help="start from a copy of this one, which spares training")
    parser.add_argument("--draws", type=int, default=100, help="whole audits to run")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        if arguments.workspace:
            shutil.copytree(
                arguments.workspace, root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("releases")
            )
        with Workspace.create(root) as workspace:
            pipeline.run(workspace, arguments.labels, arguments.images)
            report(workspace, read_truth(workspace, arguments.truth), arguments.draws, arguments.plot)


if __name__ == "__main__":
    main()
