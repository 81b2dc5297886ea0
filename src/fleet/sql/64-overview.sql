-- The fleet's part in an overview. Its lists are in the order of src/agent/views/job_search.c.

-- Whether the text is in a job's name or command, in any letter case.
CREATE FUNCTION spec_has_text(spec text, typed text, folded text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    job jsonb;
    words text;
BEGIN
    job := spec::jsonb;
    words := lower(concat_ws(E'\n', job->>'name',
                             array_to_string(ARRAY(SELECT jsonb_array_elements_text(job->'argv')), ' ')));
    RETURN strpos(words, lower(typed)) > 0 OR strpos(words, folded) > 0;
EXCEPTION WHEN data_exception THEN
    -- One description that cannot be read must not fail every search.
    RETURN false;
END $$;

-- The ids that an overview looks at: the unfinished jobs, at least the latest 10,000 that have ended, and those that it names.
CREATE FUNCTION overview_ids(request jsonb) RETURNS SETOF bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner text := request->>'user';
    wanted bigint := (request->>'array')::bigint;
    named bigint := (request->>'named')::bigint;
    latest bigint[];
    reach bigint := 10000 + (SELECT count(*) FROM states WHERE ended_at IS NULL);
BEGIN
    IF wanted > 0 THEN
        RETURN QUERY SELECT generate_series(id + 1, last) FROM arrays WHERE id = wanted;
        RETURN;
    ELSIF request->'states' <@ '["queued", "running", "frozen"]' THEN
        latest := '{}';
    ELSIF owner IS NULL THEN
        latest := ARRAY(SELECT job FROM states ORDER BY job DESC LIMIT reach);
    ELSE
        latest := ARRAY(SELECT id FROM jobs WHERE username = owner ORDER BY username DESC, id DESC LIMIT reach);
    END IF;
    RETURN QUERY SELECT unnest(latest) UNION SELECT job FROM states WHERE ended_at IS NULL
        UNION SELECT generate_series(named, coalesce((SELECT last FROM arrays WHERE id = named), named));
END $$;

-- How many of an array's tasks are in each state.
CREATE FUNCTION task_counts(whole bigint) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    last_task bigint := (SELECT last FROM arrays WHERE id = whole);
BEGIN
    RETURN (SELECT jsonb_object_agg(state, count) FROM (
        SELECT state, sum(count) AS count FROM (
            SELECT state, 1 AS count FROM states WHERE job > whole AND job <= last_task
            UNION ALL SELECT state, count FROM forgotten_tasks WHERE array_id = whole) tasks
        GROUP BY state) counts);
END $$;

-- "local" has the asking host's own rows, as [list, index, named, rank, id]. In the reply's pages each is its index.
CREATE FUNCTION nigh.call_overview(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off
SET work_mem = '32MB' AS $$
DECLARE
    own text := me();
    filter jsonb := request - 'local';
    wanted_states jsonb := request->'states';
    wanted_subject bytea := coalesce(label(request->>'confined'), label(request->>'for'));
    owner text := request->>'user';
    named_id bigint := (request->>'named')::bigint;
    named_index bigint := (request->>'index')::bigint;
    typed text := request->>'typed';
    folded text := request->>'folded';
    folds boolean := request->'fold' = 'true';
    pinned bigint := (request->>'pinned')::bigint;
    skipped bigint := (request->>'offset')::bigint;
    size bigint := (request->>'limit')::bigint;
    proximities constant text[] := '{in, near, distant, out, closed}';
BEGIN
    RETURN (
        WITH seen AS MATERIALIZED (
            SELECT id, username, subject, array_id, state, array_position(proximities, proximity) AS nearness,
                   coalesce(-ended_at, CASE WHEN state = 'queued'
                       THEN array_position(proximities, coalesce(need, proximity)) - 1 END, 0) AS rank,
                   CASE WHEN ended_at IS NOT NULL THEN 'ended' WHEN state = 'queued' THEN 'queued'
                        WHEN state = 'running' AND pinned > 0 THEN 'running' ELSE 'started' END AS list,
                   is_named, is_named AND (id = named_id OR named_index IS NOT NULL) AS is_named_alone,
                   wanted_states ? state AND (typed IS NULL OR is_named
                       OR spec_has_text(spec, typed, folded)) AS is_found
            FROM overview_ids(filter) c (job), LATERAL (
                SELECT id, username, subject, array_id, spec, coalesce(
                    id = named_id AND named_index IS NULL OR
                    array_id = named_id AND array_index = coalesce(named_index, array_index),
                    false) AS is_named
                FROM jobs WHERE id = c.job AND (owner IS NULL OR username = owner)
                AND (wanted_subject IS NULL OR subject = wanted_subject) OFFSET 0) j, LATERAL (
                SELECT state, ended_at, need, shown_proximity(proximity, j.subject) AS proximity
                FROM states WHERE job = j.id OFFSET 0) s),
        tasks AS (
            SELECT *, folds AND array_id IS NOT NULL AND list IN ('queued', 'ended') AND NOT is_named_alone AS is_folded
            FROM seen WHERE is_found),
        listed AS MATERIALIZED (
            SELECT list, is_named, rank, id, 1::bigint AS jobs FROM tasks WHERE NOT is_folded
            UNION ALL
            SELECT list, first[1] = 0, first[2], abs(first[3]), jobs FROM (
                SELECT list, count(*) AS jobs,
                       min(ARRAY[(NOT is_named)::integer, rank, CASE WHEN list = 'ended' THEN -id ELSE id END]) AS first
                FROM tasks WHERE is_folded GROUP BY list, array_id) arrays),
        merged AS MATERIALIZED (
            SELECT *, NULL::jsonb AS local FROM listed
            UNION ALL
            SELECT p->>0, (p->>2)::boolean, (p->>3)::bigint, (p->>4)::bigint, 1, p->1
                FROM jsonb_array_elements(request->'local') p),
        paged AS (
            SELECT page.*, row_number() OVER () AS place
                FROM unnest('{running, started, queued, ended}'::text[]) l (name), LATERAL (
                SELECT * FROM merged WHERE list = l.name
                ORDER BY is_named DESC, rank, CASE WHEN list = 'ended' THEN -id ELSE id END
                OFFSET CASE WHEN l.name = 'running' THEN 0 ELSE skipped END
                LIMIT CASE WHEN l.name = 'running' THEN pinned ELSE size END) page),
        described AS (
            SELECT list, place, coalesce(local, job_row(j, s) || jsonb_build_object(
                'named', is_named, 'jobs', paged.jobs, 'array', j.array_id,
                'counts', CASE WHEN paged.jobs > 1 THEN task_counts(j.array_id) END,
                -- One job's description can take megabytes.
                'spec', CASE WHEN sum(octet_length(j.spec)) OVER (ORDER BY place) <= 1 << 20
                    OR octet_length(j.spec) <= 1000
                             THEN j.spec ELSE '{"argv": ["..."]}' END)) AS shown
            FROM paged LEFT JOIN LATERAL (SELECT * FROM jobs WHERE id = paged.id OFFSET 0) j ON true
                       LEFT JOIN LATERAL (SELECT * FROM states WHERE job = paged.id OFFSET 0) s ON true)
        SELECT jsonb_build_object(
            'pages', (SELECT jsonb_object_agg(list, page) FROM (
                SELECT list, jsonb_agg(shown ORDER BY place) AS page FROM described GROUP BY list) pages),
            'rows', (SELECT jsonb_object_agg(list, count)
                FROM (SELECT list, count(*) FROM listed GROUP BY list) totals),
            'counts', (SELECT jsonb_object_agg(name, count) FROM (
                SELECT CASE WHEN list = 'ended' THEN list ELSE state END AS name, count(*) FROM seen WHERE is_found
                    GROUP BY 1) counts),
            'subjects', (SELECT jsonb_agg(subjects) FROM (
                SELECT username AS user, label_text(subject) AS subject, proximities[min(seen.nearness)] AS nearest,
                       count(*) FILTER (WHERE state = 'queued') AS queued,
                           count(*) FILTER (WHERE state = 'running') AS running,
                       count(*) FILTER (WHERE state = 'frozen') AS frozen
                FROM seen WHERE subject IS NOT NULL AND list <> 'ended' GROUP BY username, seen.subject
                ORDER BY min(seen.nearness), username, seen.subject LIMIT 10000) subjects)));
END $$;
