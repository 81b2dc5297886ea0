-- Subjects' context and accounts' terms: the latest change of each key, and no history. Its value and its times are
-- in `sealed`, which the database cannot read. See format/shared_fact.h.
CREATE TABLE context (
    username text,
    subject bytea,
    key text,
    stamp bigint NOT NULL,
    author text COLLATE "C" NOT NULL,
    sealed text NOT NULL,
    seal text NOT NULL,
    -- Since when it has had no value. The row stays until every host has heard that.
    over_at bigint,
    version bigint NOT NULL,
    PRIMARY KEY (username, subject, key)
);
CREATE INDEX context_by_version ON context (version);
CREATE INDEX context_over ON context (over_at) WHERE over_at IS NOT NULL;

-- A locked row, so that versions become visible in order.
CREATE TABLE context_version (version bigint NOT NULL) WITH (fillfactor = 10);
INSERT INTO context_version VALUES (0);

-- Every host has been in touch for an hour since this time.
CREATE FUNCTION context_horizon() RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT usec(least(now(), min(lease_until)) - interval '1 hour') FROM hosts
            WHERE state IN ('up', 'unreachable'));
END $$;

CREATE FUNCTION context_prune() RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    horizon bigint := context_horizon();
BEGIN
    DELETE FROM context WHERE ctid = ANY (ARRAY(SELECT ctid FROM context WHERE over_at < horizon
                                               LIMIT 2000 FOR UPDATE SKIP LOCKED));
END $$;

CREATE FUNCTION nigh.context_send(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
    next bigint;
    taken jsonb;
BEGIN
    UPDATE context_version SET version = version + 1 RETURNING version INTO next;
    WITH given AS (
        SELECT * FROM jsonb_to_recordset(request->'rows')
            AS (username text, subject text, key text, stamp bigint, author text, sealed text, seal text,
                over_at bigint, late boolean)
    ), kept AS (
        INSERT INTO context AS old
        SELECT username, label(subject), key, stamp, author, sealed, seal,
               CASE WHEN over_at IS NOT NULL THEN greatest(over_at, usec(now())) END, next
        FROM given
        ON CONFLICT (username, subject, key) DO UPDATE
        SET (stamp, author, sealed, seal, over_at, version) =
            (excluded.stamp, excluded.author, excluded.sealed, excluded.seal, excluded.over_at, next)
        WHERE (excluded.stamp, excluded.author) > (old.stamp, old.author)
        RETURNING seal
    )
    SELECT jsonb_agg(jsonb_build_object('sealed', sealed, 'late', late) ORDER BY username, subject, key COLLATE "C")
    INTO taken FROM given JOIN kept USING (seal);
    IF taken IS NOT NULL THEN
        -- A subject that closes takes with it only the jobs that there are now.
        PERFORM post(own, 'context', jsonb_build_object('rows', taken, 'through',
            CASE WHEN request @> '{"rows": [{"key": "#closed"}]}' THEN (SELECT max(job) FROM states) END));
        NOTIFY nigh_context;
    END IF;
    IF next % 16 = 0 OR jsonb_array_length(taken) > 64 THEN
        PERFORM context_prune();
    END IF;
    RETURN '{}';
END $$;

-- The changes of the next versions: about 500, since it never parts those of one call.
CREATE FUNCTION nigh.context_fetch(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    after bigint := (request->>'after')::bigint;
    latest bigint := (SELECT version FROM context_version);
    through bigint;
BEGIN
    through := least(latest, (SELECT version FROM context WHERE version > after ORDER BY version OFFSET 499 LIMIT 1));
    RETURN jsonb_build_object(
        'after', after, 'through', through, 'version', latest, 'horizon', context_horizon(),
        'rows', (SELECT jsonb_agg(jsonb_build_object('sealed', sealed, 'seal', seal)) FROM context
                 WHERE version > after AND version <= through));
END $$;
