-- Jobs as they were submitted. A host that runs one checks its seal, which covers the id, the user, the spec and
-- the origin. The other columns repeat parts of the spec, for queries.

-- A submitter's directory, environment and limits, encrypted.
CREATE TABLE origins (
    digest text PRIMARY KEY,
    directory bytea NOT NULL,
    sealed text NOT NULL,
    -- Renewed by each submission, so that it is not collected before its jobs are there.
    used_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE jobs (
    id bigint PRIMARY KEY,
    username text NOT NULL,
    spec text NOT NULL,
    origin text NOT NULL,
    seal text NOT NULL,
    submitted_at bigint NOT NULL,
    submitted_on text NOT NULL,
    key bytea,
    name bytea,
    kind bytea,
    subject bytea,
    account bytea,
    array_id bigint,
    array_index bigint,
    dependencies integer,
    origin_bytes integer NOT NULL DEFAULT 0,
    -- Each is [count, seal]: how often it was requeued, and the most attempts that an earlier spec allowed.
    requeues jsonb,
    allowed jsonb
);
CREATE INDEX jobs_by_user ON jobs (username, id);
CREATE INDEX jobs_by_origin ON jobs (origin);
CREATE UNIQUE INDEX jobs_by_key ON jobs (username, key) WHERE key IS NOT NULL;

-- Its tasks have the ids after its own, through `last`.
CREATE TABLE arrays (
    id bigint PRIMARY KEY,
    username text NOT NULL,
    last bigint NOT NULL,
    indices text NOT NULL,
    running_max bigint,
    key bytea
);
CREATE UNIQUE INDEX arrays_by_key ON arrays (username, key) WHERE key IS NOT NULL;
