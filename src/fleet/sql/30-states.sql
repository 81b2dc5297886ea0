-- Where each job stands. A job exists for users once it has a row here, which its submission adds. After that only
-- the dispatcher's round changes it.
CREATE TABLE states (
    job bigint PRIMARY KEY,
    state text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'frozen', 'done', 'failed', 'cancelled', 'lost')),
    -- The core's keyword for the reason, the job that it names, and a sentence.
    why text,
    other bigint,
    reason text,
    -- Of its latest binding, which stays named after the end.
    host text,
    n integer NOT NULL DEFAULT 0,
    attempt integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    paused boolean NOT NULL DEFAULT false,
    proximity text,
    need text,
    started_at bigint,
    retry_at bigint,
    ended_at bigint,
    -- What its hosts have reported: its exit, times and usage.
    facts jsonb
) WITH (fillfactor = 70);

-- The live bindings. A host's report counts only if it matches one.
CREATE TABLE attempts (
    job bigint PRIMARY KEY,
    n integer NOT NULL,
    host text NOT NULL
);

-- What the dispatcher has told a host, until that host has stored it. The seal covers the other three columns.
CREATE TABLE orders (
    host text,
    number bigint,
    body text NOT NULL,
    seal text NOT NULL,
    PRIMARY KEY (host, number)
);
