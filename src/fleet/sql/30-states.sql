-- Where each job stands. A job exists for users once it has a row here, which its submission adds. After that only
-- the dispatcher's round changes it.
CREATE TABLE states (
    job bigint PRIMARY KEY,
    state text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'frozen', 'done', 'failed', 'cancelled', 'lost')),
    -- The core's keyword for the reason, the job that it names, and a sentence. A queued job that only waits its
    -- turn has none of them, and one that its host has yet to confirm is 'starting'.
    why text,
    other bigint,
    reason text,
    -- Of its latest binding, which stays named after the end.
    host text,
    -- Where the attempts ran after which it was queued again. Each has a part of its log.
    earlier_hosts text[],
    n integer NOT NULL DEFAULT 0,
    attempt integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    paused boolean NOT NULL DEFAULT false,
    -- What follows the stop that is under way.
    stop text,
    -- The hosts that have refused it for good, with their words.
    refusals jsonb,
    -- NULL is 'distant' for a job with a subject, and otherwise 'near'.
    proximity text,
    -- NULL is the same as its proximity.
    need text,
    -- When its state last changed, and its times up to then.
    since bigint,
    run_usec bigint,
    frozen_usec bigint,
    started_at bigint,
    retry_at bigint,
    ended_at bigint,
    -- What its hosts have reported: its exit, times and usage.
    facts jsonb
) WITH (fillfactor = 70);
CREATE INDEX states_unfinished ON states (job) WHERE ended_at IS NULL;

-- The live bindings. The dispatcher counts a host's report only if it matches one.
CREATE TABLE attempts (
    job bigint PRIMARY KEY,
    n integer NOT NULL,
    host text NOT NULL,
    -- So its host fences it, and it runs elsewhere once that host's lease has ended.
    may_retry boolean NOT NULL DEFAULT false,
    -- Of the order that starts it.
    order_number bigint NOT NULL DEFAULT 0
);

-- What the dispatcher has told a host, until that host has stored it. The seal covers the three columns before it.
CREATE TABLE orders (
    host text,
    number bigint,
    body text NOT NULL,
    seal text NOT NULL,
    -- Of the descriptions and origins that go with it.
    bytes bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (host, number)
);
