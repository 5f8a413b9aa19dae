"""A simulated annotator who knows the rotated truth, for the review benchmarks and tests."""

from dataclasses import dataclass, replace

import numpy as np

from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.review.answers import Annotation, record
from rsar_builder.review.regions import offer
from rsar_builder.workspace import Workspace, review_tasks
from rsar_builder.workspace.review_tasks import Task

ACCEPTS_ABOVE = 0.75


@dataclass(frozen=True)
class SimulatedAnnotator:
    truth: np.ndarray
    """(N, 5) rotated boxes, indexed by object id."""

    def answer(self, task: Task) -> list[dict]:
        """The result that Label Studio would hold: a good box as it was offered, any other as the truth."""
        subjects = list(task.subjects)
        for place, subject in task.offered.items():
            true = self.truth[subject.object_id]
            if task.kind == "audit" or paired_iou(subject.box, true)[0] <= ACCEPTS_ABOVE:
                subjects[place] = replace(subject, box=tuple(true.tolist()))
        return offer(replace(task, subjects=tuple(subjects)))

    def review(self, workspace: Workspace, task: Task) -> int:
        """Answers a task with no server in between. Returns how many boxes were edited."""
        with workspace.transaction():
            projects = review_tasks.read_projects(workspace)
            project = projects[0] if projects else review_tasks.store_project(workspace, "queue", 0, "")
            review_tasks.store_tasks(workspace, project, [(task, 0.0)])
            review_tasks.store_reading(workspace, task, "answered", None, 0)
            return record(workspace, task, [Annotation(0, "simulated", "", self.answer(task))], {})[
                "adjusted"
            ]
