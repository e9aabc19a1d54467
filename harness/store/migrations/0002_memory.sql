-- A row for each role holds its facts. The row whose role is '' holds the owner's profile, and its revision counts
-- every change to any of the owner's rows.
CREATE TABLE memory (
    owner    TEXT NOT NULL,
    role     TEXT NOT NULL,
    revision BIGINT NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (owner, role)
);

-- The runs that have yet to be learnt from, each named by the event after which it begins.
CREATE TABLE memory_jobs (
    thread    TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    after_seq BIGINT NOT NULL,
    role      TEXT NOT NULL,
    model     TEXT NOT NULL,
    queued_at BIGINT NOT NULL,
    -- The process that is at work on it, and the count that lets only one of two claims succeed.
    holder    TEXT,
    attempts  BIGINT NOT NULL DEFAULT 0,
    retry_at  BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (thread, after_seq)
);
