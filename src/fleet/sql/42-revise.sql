-- Reading sealed jobs for Set and Rerun, and changing them.

-- The pieces of a Set, until its last.
CREATE TABLE revisions (
    token uuid,
    id bigint,
    old_seal text NOT NULL,
    spec text NOT NULL,
    seal text NOT NULL,
    -- A job that has started could not take it.
    is_for_queued boolean NOT NULL,
    name bytea,
    kind bytea,
    subject bytea,
    account bytea,
    PRIMARY KEY (token, id)
);
