-- The process that answers for a run which a server admitted. Another adopts the run once that one is dead.
ALTER TABLE runs ADD COLUMN holder TEXT;

-- Word for a run from a process that does not have it. `words` is NULL for a cancellation.
CREATE TABLE controls (
    id     TEXT PRIMARY KEY,
    run    TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    words  TEXT,
    undoes BIGINT NOT NULL,
    state  TEXT NOT NULL
);

-- On PostgreSQL only. Each commit moves its process's `expires_at` on, by the database's clock, and counts itself.
CREATE TABLE processes (
    id         TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    commits    BIGINT NOT NULL
);

-- On PostgreSQL only: the name of a file that every process must be able to see.
CREATE TABLE volume (
    only_row BIGINT PRIMARY KEY,
    marker   TEXT NOT NULL
);
