-- Times are milliseconds since 1970. JSON is TEXT, which can hold an escaped NUL on every database.

CREATE TABLE threads (
    id           TEXT PRIMARY KEY,
    owner        TEXT NOT NULL,
    metadata     TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    -- Copies of what the log says, written with each append, so that a list needs no fold.
    updated_at   BIGINT NOT NULL,
    last_seq     BIGINT NOT NULL DEFAULT 0,
    title        TEXT,
    status       TEXT,
    -- The one process that may append, and the count that fences out those before it.
    lease_holder TEXT,
    lease_epoch  BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX threads_by_recency ON threads (owner, updated_at);

CREATE TABLE runs (
    id         TEXT PRIMARY KEY,
    thread     TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    options    TEXT NOT NULL,
    -- What the run was asked, until that is in the log.
    input      TEXT,
    status     TEXT NOT NULL,
    error      TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX runs_by_thread ON runs (thread, id);
CREATE INDEX runs_unfinished ON runs (id) WHERE status IN ('pending', 'running');

CREATE TABLE events (
    thread  TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    seq     BIGINT NOT NULL,
    run     TEXT NOT NULL,
    scope   TEXT NOT NULL,
    kind    TEXT NOT NULL,
    version BIGINT NOT NULL,
    at      BIGINT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (thread, seq)
);
CREATE INDEX events_rewinds ON events (thread, seq) WHERE kind = 'rewound';
