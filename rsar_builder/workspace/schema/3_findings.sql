-- What cleaning knows about the pixels, what it found and what it changed.

CREATE TABLE fingerprints (
    image_id INTEGER PRIMARY KEY REFERENCES images,
    fingerprint BLOB NOT NULL  -- its first byte is its format
);

-- Images that have been searched for among all the others.
CREATE TABLE searched (
    image_id INTEGER PRIMARY KEY REFERENCES images,
    plain INTEGER NOT NULL  -- nothing stands out in its thumbnail
);

-- Pairs that may show the same pixels. They are keyed by content, so exact copies share their rows.
CREATE TABLE matches (
    first TEXT NOT NULL,  -- images.sha256
    second TEXT NOT NULL,
    clue TEXT NOT NULL CHECK (clue IN ('outline', 'landmarks', 'georeference')),
    orientation INTEGER NOT NULL,
    first_x0 INTEGER, first_y0 INTEGER, first_x1 INTEGER, first_y1 INTEGER,
    second_x0 INTEGER, second_y0 INTEGER, second_x1 INTEGER, second_y1 INTEGER,
    confirmed INTEGER  -- NULL until something depends on it and the pixels are compared
);

-- Replaced as a whole by each cleaning.
CREATE TABLE findings (
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    action TEXT NOT NULL,
    image_id INTEGER NOT NULL REFERENCES images,
    other_id INTEGER REFERENCES images,
    reason TEXT NOT NULL,
    picture TEXT  -- relative to the workspace
);

-- Images that have been in a release, and so keep their split.
CREATE TABLE released (image_id INTEGER PRIMARY KEY REFERENCES images);

-- Images that cleaning moved out of the split that ingest assigned them.
CREATE TABLE moves (image_id INTEGER PRIMARY KEY REFERENCES images, assigned TEXT NOT NULL);

-- Objects that cleaning added to a kept image, and the labels on its copies that they stand for.
CREATE TABLE carried (
    object_id INTEGER PRIMARY KEY REFERENCES objects,
    copy_id INTEGER NOT NULL REFERENCES images,
    original TEXT NOT NULL UNIQUE,  -- a digest of the label and of the image that received it
    decision_id INTEGER,  -- the decision that came with it
    replaced_id INTEGER  -- the kept image's own object that gave way to it
);
