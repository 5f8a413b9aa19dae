import numpy as np
import pytest

from rsar_builder.ingest import ingest_path
from rsar_builder.simulation import write_source


@pytest.fixture
def quick(workspace):
    """A workspace that trains for a few steps only."""
    workspace.config_path.write_text("[labelling]\neffort = 0.05\n")
    workspace.reload_config()
    return workspace


@pytest.fixture(scope="session")
def add_scenes():
    """Ingests simulated scenes, by default of ships at sea. Their truth goes beside the workspace."""

    def add(workspace, name="sea", images=20, **settings):
        beside, settings = (
            workspace.root.parent,
            {"shares": {"ship": 1}, "lengths": (16, 90), "inshore": 0} | settings,
        )
        source = write_source(beside / name, beside / "truth", images, **settings)
        ingest_path(workspace, source.labels, source.images, name)
        return source

    return add


@pytest.fixture(scope="session")
def decide():
    """Records that a person drew these boxes for these objects."""

    def record(workspace, ids, boxes, audit=False):
        with workspace.transaction() as database:
            for key, box in zip(np.asarray(ids).tolist(), np.asarray(boxes).tolist(), strict=True):
                made = database.execute(
                    "INSERT INTO decisions (object_id, revision, verdict, cx, cy, w, h, theta, audit,"
                    " annotator, decided_at) VALUES (?, 1, 'adjusted', ?, ?, ?, ?, ?, ?, 'simulated', '')",
                    (key, *box, audit),
                )
                database.execute("UPDATE objects SET decision_id = ? WHERE id = ?", (made.lastrowid, key))

    return record
