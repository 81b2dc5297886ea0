-- Pause, Resume, Cancel, Requeue and Clean.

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
        PERFORM post(own, deed, jsonb_build_object('ids', chosen, 'hold', request->'hold'));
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
