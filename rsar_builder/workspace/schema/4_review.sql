-- What was sent to Label Studio and what came back. No credentials or e-mail addresses are kept here.

CREATE TABLE review_projects (
    id INTEGER PRIMARY KEY,
    purpose TEXT NOT NULL,
    remote_id INTEGER NOT NULL,
    created_at TEXT NOT NULL,  -- by the server's clock: with remote_id, it tells one server's project from another's
    current INTEGER NOT NULL DEFAULT 1,  -- whether the server last used has it
    pulled_to TEXT,  -- every change before this time has been read
    UNIQUE (remote_id, created_at)
);

CREATE TABLE review_tasks (
    key TEXT PRIMARY KEY,  -- travels with the task, so that one whose import was cut off is found again
    project_id INTEGER NOT NULL REFERENCES review_projects,
    kind TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'sending',
    remote_id INTEGER,
    score REAL,  -- its place in the server's queue; NULL while that is being changed
    objects INTEGER NOT NULL,
    seconds REAL NOT NULL DEFAULT 0,  -- that annotators spent on it
    digest TEXT,  -- of its annotations, as last read
    layout TEXT NOT NULL  -- JSON: its cells and every box that it has shown
);
CREATE INDEX review_tasks_by_state ON review_tasks (project_id, state);

-- The annotation that each decision came from. It is withdrawn when the annotation changes or goes.
CREATE TABLE review_answers (
    decision_id INTEGER PRIMARY KEY REFERENCES decisions,
    task_key TEXT NOT NULL REFERENCES review_tasks,
    annotation INTEGER NOT NULL,
    overrules INTEGER NOT NULL,  -- the object's decisions up to this id, which the annotator was asked to settle
    withdrawn INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX review_answers_of_task ON review_answers (task_key);

-- Every class_map entry that annotators have worked under, so that the classes they chose can follow a later one.
CREATE TABLE shown_classes (
    source TEXT NOT NULL,
    written TEXT NOT NULL,
    shown TEXT NOT NULL,
    UNIQUE (source, written, shown)
);

CREATE TABLE review_disputes (
    object_id INTEGER PRIMARY KEY REFERENCES objects,
    revision INTEGER NOT NULL
);

CREATE TABLE audit_sample (
    object_id INTEGER PRIMARY KEY REFERENCES objects,
    revision INTEGER NOT NULL,
    counted INTEGER NOT NULL,  -- whether the latest draw holds it
    stand_in INTEGER REFERENCES objects  -- the object that took its place in the queue
);
