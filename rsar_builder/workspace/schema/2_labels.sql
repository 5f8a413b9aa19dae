-- Each object's history: what models proposed and what people decided. Rows are only ever added.

CREATE TABLE models (
    id INTEGER PRIMARY KEY,
    engine TEXT NOT NULL,
    file TEXT NOT NULL,  -- in the workspace's models folder
    sha256 TEXT NOT NULL,
    inputs TEXT NOT NULL,  -- a digest of what it was trained on
    description TEXT NOT NULL  -- JSON: its settings and what it was trained on, as the manifest shows them
);

CREATE TABLE proposals (
    id INTEGER PRIMARY KEY,
    object_id INTEGER NOT NULL REFERENCES objects,
    revision INTEGER NOT NULL,
    model_id INTEGER NOT NULL REFERENCES models,
    cx REAL NOT NULL, cy REAL NOT NULL, w REAL NOT NULL, h REAL NOT NULL, theta REAL NOT NULL,
    expected_iou REAL NOT NULL,
    basis INTEGER NOT NULL DEFAULT 0  -- a digest of the drawing style and the corrections that it was fitted with
);

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    object_id INTEGER NOT NULL REFERENCES objects,
    revision INTEGER NOT NULL,
    verdict TEXT NOT NULL CHECK (verdict IN ('accepted', 'adjusted', 'added', 'deleted')),
    class TEXT,  -- only where the annotator changed it
    cx REAL, cy REAL, w REAL, h REAL, theta REAL,  -- NULL when deleted
    ambiguous INTEGER NOT NULL DEFAULT 0,  -- the heading cannot be told
    audit INTEGER NOT NULL DEFAULT 0,  -- drawn blind for the audit, so kept out of training
    annotator TEXT NOT NULL,
    decided_at TEXT NOT NULL
);
CREATE INDEX decisions_of_object ON decisions (object_id);

-- Confident detections that match no source box. Only a person can make an object of one.
CREATE TABLE candidates (
    id INTEGER PRIMARY KEY,
    image_id INTEGER NOT NULL REFERENCES images,
    model_id INTEGER NOT NULL REFERENCES models,
    class TEXT NOT NULL,
    cx REAL NOT NULL, cy REAL NOT NULL, w REAL NOT NULL, h REAL NOT NULL, theta REAL NOT NULL,
    score REAL NOT NULL
);

-- The label that stands for each object: a person's, else the source's, else a model's.
-- A class that a person chose has the name that it had then: `read_labels` gives today's.
CREATE VIEW labels AS
SELECT
    o.id, o.image_id, o.revision, i.source, i.split, o.added_by,
    coalesce(d.class, o.class) AS class,
    o.x0, o.y0, o.x1, o.y1,
    coalesce(d.cx, o.cx, p.cx) AS cx,
    coalesce(d.cy, o.cy, p.cy) AS cy,
    coalesce(d.w, o.w, p.w) AS w,
    coalesce(d.h, o.h, p.h) AS h,
    coalesce(d.theta, o.theta, p.theta) AS theta,
    coalesce(d.verdict, o.origin, iif(p.id IS NULL, 'unlabelled', 'pseudo_label')) AS origin,
    iif(d.id IS NULL, iif(o.origin IS NULL, p.expected_iou, o.expected_iou), NULL) AS expected_iou,
    o.difficult OR coalesce(d.ambiguous, 0) AS difficult,
    coalesce(d.ambiguous, 0) AS ambiguous,
    coalesce(d.audit, 0) AS audit,
    o.origin IS NULL AND o.added_by != 'review' AS arrived_horizontal,
    p.model_id,
    coalesce(i.dropped, o.dropped, iif(d.verdict = 'deleted', 'deleted in review', NULL)) AS excluded
FROM objects o
JOIN images i ON i.id = o.image_id
LEFT JOIN proposals p ON p.id = o.proposal_id
LEFT JOIN decisions d ON d.id = o.decision_id
WHERE o.present AND i.present;

-- How each source draws each class, as found from the data.
CREATE TABLE styles (
    source TEXT NOT NULL,
    class TEXT NOT NULL,
    style TEXT NOT NULL CHECK (style IN ('envelope', 'tight', 'round')),
    q REAL NOT NULL,
    boxes INTEGER NOT NULL,
    looks_round INTEGER NOT NULL DEFAULT 0,  -- what the data say; `style` also follows `[labelling.round]`
    PRIMARY KEY (source, class)
) WITHOUT ROWID;
