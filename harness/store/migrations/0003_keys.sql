-- A key's name is the user that it signs in as. The key itself is never stored.
CREATE TABLE keys (
    name       TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    admin      BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);

-- What a server was asked. NULL for a run that none admitted, which no server may carry on.
ALTER TABLE runs ADD COLUMN admission TEXT;
CREATE INDEX events_by_run ON events (thread, run, seq);
