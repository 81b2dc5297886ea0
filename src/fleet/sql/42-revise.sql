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
    allowed jsonb,
    PRIMARY KEY (token, id)
);

-- The jobs of "ids", with some of an array's tasks in its place, and the counts of each array that is concerned.
CREATE FUNCTION nigh.call_find_originals(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    scope jsonb := request - 'ids';
    is_for_rerun boolean := request->'is_for_rerun';
BEGIN
    RETURN (
        WITH named AS MATERIALIZED (
            SELECT n.id, j.id AS job, coalesce(j.array_id, a.id) AS array_id
            FROM unnest(id_list(request->'ids')) n (id)
            LEFT JOIN LATERAL (SELECT id, array_id FROM jobs WHERE id = n.id AND reaches(scope, username, subject)
                               AND EXISTS (SELECT FROM states WHERE job = n.id) OFFSET 0) j ON true
            LEFT JOIN LATERAL (SELECT id FROM arrays WHERE id = n.id AND reaches(scope, username, NULL) OFFSET 0) a ON true),
        counted AS MATERIALIZED (
            SELECT a.id, a.last, a.running_max, kept.*, gone.*
            FROM arrays a,
                 LATERAL (SELECT count(*) FILTER (WHERE ended_at IS NULL) AS unfinished,
                                 count(*) FILTER (WHERE state IN ('failed', 'cancelled', 'lost')) AS unsuccessful
                          FROM states WHERE job > a.id AND job <= a.last) kept,
                 LATERAL (SELECT sum(count) AS forgotten, sum(count) FILTER (WHERE state <> 'done') AS forgotten_failures
                          FROM forgotten_tasks WHERE array_id = a.id) gone
            WHERE a.id = ANY (ARRAY(SELECT DISTINCT array_id FROM named)))
        SELECT jsonb_build_object(
            'missing', (SELECT min(id) FROM named WHERE job IS NULL AND array_id IS NULL),
            'arrays', (SELECT jsonb_object_agg(id, to_jsonb(counted)) FROM counted),
            'hosts', host_sizes(),
            'ids', ARRAY(
                SELECT job FROM named WHERE job IS NOT NULL
                UNION ALL
                SELECT s.job FROM counted a, LATERAL (SELECT * FROM states WHERE job > a.id AND job <= a.last OFFSET 0) s
                WHERE a.id IN (SELECT id FROM named)
                  AND CASE WHEN is_for_rerun THEN a.unsuccessful = 0 OR s.state <> 'done' ELSE s.ended_at IS NULL END
                LIMIT (request->>'most')::integer + 1)));
END $$;

-- The first rows of "ids" that fill a megabyte.
CREATE FUNCTION nigh.call_read_originals(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    scope jsonb := request - 'ids';
BEGIN
    RETURN jsonb_build_object('rows', (
        SELECT jsonb_agg(jsonb_build_object(
            'id', id, 'user', username, 'spec', spec, 'origin', origin, 'seal', seal, 'state', state, 'attempt', attempt,
            'is_bound', (SELECT true FROM attempts WHERE job = id),
            'directory', (SELECT label_text(directory) FROM origins WHERE digest = origin)) ORDER BY id)
        FROM (SELECT j.*, s.state, s.attempt, sum(octet_length(j.spec)) OVER (ORDER BY j.id) - octet_length(j.spec) AS before
              FROM unnest(id_list(request->'ids')) n (id),
                   LATERAL (SELECT * FROM jobs WHERE id = n.id AND reaches(scope, username, subject) OFFSET 0) j,
                   LATERAL (SELECT * FROM states WHERE job = n.id OFFSET 0) s) found
        WHERE before < 1000000));
END $$;

CREATE FUNCTION apply_revisions(own text, request jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    mine uuid := request->>'token';
    scope jsonb := request - 'jobs' - 'ids';
    ids bigint[] := ARRAY(SELECT id FROM revisions WHERE token = mine ORDER BY id);
    for_queued bigint[] := ARRAY(SELECT id FROM revisions WHERE token = mine AND is_for_queued);
    overtaken bigint;
BEGIN
    -- In the order of the ids, so that two of these cannot deadlock.
    PERFORM FROM jobs WHERE id = ANY (ids) ORDER BY id FOR UPDATE;
    overtaken := (SELECT min(id) FROM revisions r
                  WHERE token = mine AND old_seal IS DISTINCT FROM (SELECT seal FROM jobs WHERE id = r.id));
    IF overtaken IS NOT NULL THEN
        PERFORM refuse('stale', format('job %s keeps being changed by others; try again', overtaken));
    END IF;
    UPDATE jobs j SET (spec, seal, name, kind, subject, account, allowed) =
        (SELECT spec, seal, name, kind, subject, account,
                CASE WHEN whole(r.allowed->0) > coalesce(whole(j.allowed->0), 0) THEN r.allowed ELSE j.allowed END
         FROM revisions r WHERE token = mine AND r.id = j.id)
    WHERE id = ANY (ids);
    DELETE FROM revisions WHERE token = mine;
    PERFORM post(own, 'revised', jsonb_build_object('ids', ids, 'renews_start', request->'renews_start')) WHERE ids <> '{}';
    IF request ? 'cap' THEN
        WITH capped AS (
            UPDATE arrays SET running_max = nullif((request->>'cap')::bigint, 0)
            WHERE id = ANY (id_list(request->'ids')) AND reaches(scope, username, NULL) RETURNING id)
        SELECT array_agg(id) INTO ids FROM capped;
        PERFORM post(own, 'array', jsonb_build_object('id', id)) FROM unnest(ids) id;
    END IF;

    -- No round can bind a job from here to the commit. One that does so afterwards with the old seal has it handed back.
    PERFORM FROM leader WHERE for_queued <> '{}' FOR SHARE;
    overtaken := least((SELECT min(job) FROM attempts WHERE job = ANY (for_queued)),
                       (SELECT min(job) FROM states WHERE job = ANY (for_queued) AND ended_at IS NOT NULL AND attempt > 0));
    IF overtaken IS NOT NULL THEN
        PERFORM refuse('invalid', format('job %s has just started, and so cannot take this change', overtaken));
    END IF;
END $$;

-- Rows are lists, in the order of the columns of revisions. The last piece is answered with the outcomes of "ids".
CREATE FUNCTION nigh.call_revise(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    mine uuid := request->>'token';
BEGIN
    IF request->'piece' = '0' THEN
        INSERT INTO reservations (token, host, agent) VALUES (mine, own, (request->>'agent')::uuid) ON CONFLICT DO NOTHING;
        -- Only now, since that may have waited for the first sending of this piece.
        DELETE FROM reservations WHERE token = mine AND EXISTS (SELECT FROM receipts WHERE token = mine);
    END IF;
    IF (take_piece(own, request)).token IS NOT NULL THEN
        INSERT INTO revisions
        SELECT mine, (r->0)::bigint, r->>1, r->>2, r->>3, (r->4)::boolean, label(r->>5), label(r->>6), label(r->>7), label(r->>8),
               r->9
        FROM jsonb_array_elements(request->'jobs') r;
        PERFORM apply_revisions(own, request) WHERE request->'is_last' = 'true';
    END IF;
    RETURN jsonb_build_object('rows', CASE WHEN request->'is_last' = 'true' THEN outcome_rows(request - 'jobs') END);
END $$;
