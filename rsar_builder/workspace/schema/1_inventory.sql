-- What the sources hold. Rows are never deleted, so ids and the history behind them survive re-ingesting.

-- The workspace's own `id`, and for each stage a digest of the inputs it last finished with.
CREATE TABLE stamps (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    format TEXT NOT NULL,
    root TEXT NOT NULL,  -- the folder that images.file starts from; absolute or relative to the workspace
    signature TEXT DEFAULT '',  -- a digest of its settings and files when last read; NULL half way through
    notes TEXT NOT NULL DEFAULT '[]'  -- JSON: what ingest decided or doubted, as sentences
) WITHOUT ROWID;

CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL REFERENCES sources,
    file TEXT NOT NULL,
    stem TEXT NOT NULL UNIQUE COLLATE NOCASE,  -- its name in every release
    split TEXT NOT NULL CHECK (split IN ('train', 'val', 'test')),
    split_given INTEGER NOT NULL,  -- 1: the source's own split; 0: assigned by us
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    suffix TEXT NOT NULL,
    stretch TEXT,  -- JSON
    georeference TEXT,  -- JSON
    sha256 TEXT NOT NULL,
    pixels_crc INTEGER,  -- of its grey pixels, which a file saved again may keep
    bytes INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    present INTEGER NOT NULL DEFAULT 1,  -- 0 once the source no longer has it
    dropped TEXT,  -- why cleaning leaves it out
    UNIQUE (source, file)
);

CREATE TABLE objects (
    id INTEGER PRIMARY KEY,
    image_id INTEGER NOT NULL REFERENCES images,
    revision INTEGER NOT NULL DEFAULT 1,  -- raised when its box or its pixels change
    added_by TEXT NOT NULL DEFAULT 'ingest' CHECK (added_by IN ('ingest', 'clean', 'review')),
    class TEXT NOT NULL,
    earlier_class TEXT,  -- what it was before the ingest that is under way
    x0 REAL NOT NULL, y0 REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL,
    cx REAL, cy REAL, w REAL, h REAL, theta REAL,  -- the rotated box, where it arrived with one
    origin TEXT,  -- of that box: 'source', or what one of our own releases recorded
    expected_iou REAL,  -- likewise
    difficult INTEGER NOT NULL DEFAULT 0,
    present INTEGER NOT NULL DEFAULT 1,
    dropped TEXT,
    proposal_id INTEGER,  -- the proposal and the decision that stand for this revision
    decision_id INTEGER
);
CREATE INDEX objects_of_image ON objects (image_id);

CREATE TABLE earlier_revisions (
    object_id INTEGER NOT NULL REFERENCES objects,
    revision INTEGER NOT NULL,
    class TEXT NOT NULL,
    x0 REAL, y0 REAL, x1 REAL, y1 REAL, cx REAL, cy REAL, w REAL, h REAL, theta REAL,
    PRIMARY KEY (object_id, revision)
) WITHOUT ROWID;

CREATE TRIGGER object_revised AFTER UPDATE OF revision ON objects WHEN new.revision != old.revision
BEGIN
    INSERT INTO earlier_revisions
    VALUES (old.id, old.revision, old.class, old.x0, old.y0, old.x1, old.y1, old.cx, old.cy, old.w, old.h, old.theta);
    UPDATE objects SET proposal_id = NULL, decision_id = NULL WHERE id = new.id;
END;

-- What ingest could not use. An 'image' row is one source image, with the `boxes` that were on it.
CREATE TABLE set_aside (
    source TEXT NOT NULL REFERENCES sources,
    kind TEXT NOT NULL CHECK (kind IN ('image', 'box', 'file')),
    file TEXT NOT NULL,  -- relative to the source
    reason TEXT NOT NULL,  -- a few words, the same for every case of its kind
    detail TEXT NOT NULL,
    boxes INTEGER NOT NULL
);
