-- Pause, Resume, Cancel, Requeue and Clean.

-- Those of a request's jobs that are on a host, with ids above "after", for the agent to seal their permits.
CREATE FUNCTION nigh.call_bound_jobs(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    most_bytes CONSTANT integer := 1000000;
BEGIN
    RETURN (
        SELECT jsonb_build_object('more', max(before) >= most_bytes, 'rows', jsonb_agg(jsonb_build_object(
            'id', id, 'user', username, 'spec', spec, 'origin', origin, 'seal', seal, 'requeues', requeues) ORDER BY id)
            FILTER (WHERE before < most_bytes))
        FROM (SELECT j.*, sum(octet_length(j.spec)) OVER (ORDER BY j.id) - octet_length(j.spec) AS before
              FROM (SELECT DISTINCT job FROM named_jobs(request) WHERE job > (request->>'after')::bigint) n,
                   LATERAL (SELECT FROM attempts WHERE job = n.job OFFSET 0) a,
                   LATERAL (SELECT * FROM jobs WHERE id = n.job OFFSET 0) j) found);
END $$;

-- Takes a list of [id, permit], and returns an object with the ids of those that it has stored. Any other job has been
-- requeued by another call meanwhile, which serves for both.
CREATE FUNCTION store_permits(permits jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    stored jsonb;
BEGIN
    -- In the order of the ids, as a Set does.
    PERFORM FROM jobs WHERE id = ANY (ARRAY(SELECT (p->0)::bigint FROM jsonb_array_elements(permits) p)) ORDER BY id FOR UPDATE;
    WITH changed AS (
        UPDATE jobs j SET requeues = p->1 FROM jsonb_array_elements(permits) p
        WHERE j.id = (p->0)::bigint AND coalesce(whole(j.requeues->0), 0) + 1 = whole(p->1->0) RETURNING j.id)
    SELECT jsonb_object_agg(id, true) INTO stored FROM changed;
    RETURN stored;
END $$;

-- Checks all of a request's jobs, and then passes them to the dispatcher, or for "clean" forgets them. If one stands in
-- the way, nothing is done, and the reply has its id as "missing" or its row as "refused".
CREATE FUNCTION nigh.call_steer(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    deed text := request->>'do';
    wanted jsonb := request->'states';
    missing bigint;
    refused bigint;
    announcing bigint;
    answering bigint[];
    chosen bigint[];
    places jsonb;
BEGIN
    IF deed IS NULL OR deed NOT IN ('pause', 'resume', 'cancel', 'requeue', 'clean') THEN
        PERFORM refuse('invalid', 'that is nothing that can be done to a job');
    END IF;
    WITH found AS MATERIALIZED (
        SELECT *, state IN ('queued', 'running', 'frozen') AS is_unfinished FROM named_jobs(request)
        WHERE wanted IS NULL OR wanted ? state),
    -- Of an array, only the unfinished tasks are steered. With none, its last task answers for it.
    hindrances AS (
        SELECT max(job) AS job FROM found GROUP BY named
        HAVING deed IN ('pause', 'resume', 'requeue') AND NOT bool_or(is_unfinished)
        UNION ALL
        SELECT job FROM found
        WHERE is_unfinished AND (deed = 'clean' OR
            deed = 'requeue' AND (SELECT stop FROM states s WHERE s.job = found.job) = 'cancel'))
    SELECT min(named) FILTER (WHERE job IS NULL), (SELECT min(job) FROM hindrances), array_agg(DISTINCT named),
           array_agg(DISTINCT job) FILTER (WHERE is_unfinished OR deed = 'clean')
    INTO missing, refused, answering, chosen FROM found;

    -- A selection leaves out the jobs whose --cleanup has yet to end.
    IF deed = 'clean' AND missing IS NULL AND refused IS NULL THEN
        SELECT min(job) FILTER (WHERE is_kept), array_agg(job) FILTER (WHERE NOT is_kept) INTO announcing, chosen
        FROM (SELECT job, is_announcing(job) AS is_kept FROM unnest(chosen) job OFFSET 0) judged;
    END IF;
    IF announcing IS NOT NULL AND wanted IS NULL THEN
        PERFORM refuse('invalid',
            format('the --cleanup or --notify command of job %s has not ended; try again once it has', announcing));
    ELSIF missing IS NOT NULL THEN
        RETURN jsonb_build_object('missing', missing);
    ELSIF refused IS NOT NULL THEN
        RETURN jsonb_build_object('refused', (SELECT brief_row(s) FROM states s WHERE job = refused));
    ELSIF cardinality(chosen) > 250000 THEN
        PERFORM refuse('limit', 'one call takes at most 250000 jobs, tasks included; name fewer arrays');
    ELSIF chosen IS NULL THEN
        RETURN jsonb_build_object('ids', CASE WHEN deed <> 'clean' THEN coalesce(answering, '{}') ELSE '{}' END);
    ELSIF deed <> 'clean' THEN
        PERFORM post(own, deed, jsonb_build_object('ids', chosen, 'hold', request->'hold',
            'permitted', CASE WHEN deed = 'requeue' THEN store_permits(request->'permits') END));
        RETURN jsonb_build_object('ids', answering, 'count', cardinality(chosen),
                                  'inbox', currval(pg_get_serial_sequence('inbox', 'id')));
    END IF;
    places := (SELECT jsonb_agg(place) FROM (
        SELECT host, array_agg(job) AS ids FROM states
        WHERE job = ANY (chosen) AND host IN (SELECT name FROM hosts WHERE state = 'up') GROUP BY host) place);
    PERFORM forget_jobs(chosen);
    RETURN jsonb_build_object('ids', chosen, 'hosts', places);
END $$;

-- Has "rows" once the change has taken effect, and in any case with "is_last". A host that is cut off is not waited for.
CREATE FUNCTION nigh.call_steered(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    deed text := request->>'do';
    is_pending boolean := EXISTS (SELECT FROM inbox WHERE id = (request->>'inbox')::bigint);
BEGIN
    IF request->'is_last' = 'false' AND (is_pending OR EXISTS (
        SELECT FROM named_jobs(request) n, LATERAL (SELECT * FROM states WHERE job = n.job
            AND n.state IN ('queued', 'running', 'frozen') OFFSET 0) s
        WHERE CASE deed WHEN 'pause' THEN s.state = 'running' OR s.why = 'starting'
                        WHEN 'resume' THEN s.why = 'paused' AND NOT s.paused
                        ELSE deed = 'cancel' END
          AND NOT EXISTS (SELECT FROM hosts WHERE name = s.host AND state <> 'up' AND s.state <> 'queued')))
    THEN
        RETURN '{}';
    END IF;
    RETURN jsonb_build_object('rows', (
        SELECT coalesce(jsonb_agg(CASE WHEN is_pending AND outcome->>'state' IN ('queued', 'running', 'frozen')
            THEN outcome || '{"reason": "the dispatcher has yet to take the change in"}' ELSE outcome END), '[]')
        FROM jsonb_array_elements(outcome_rows(request)) outcome));
END $$;
