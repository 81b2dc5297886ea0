-- Jobs and arrays as the agent reads them, and forgetting them.
--
-- A request's "user" is the only one whose jobs it reaches, or null for all. "confined" is likewise a token's subject.
-- These functions go from id to id through the indexes, whatever the tables' statistics say: a queue can grow from
-- nothing to 100,000 jobs before it is next analyzed. OFFSET 0 keeps the planner from undoing that.

CREATE TABLE forgotten_tasks (
    array_id bigint,
    state text,
    count bigint NOT NULL,
    PRIMARY KEY (array_id, state)
);

CREATE TABLE wait_marks (
    username text PRIMARY KEY,
    -- What the user's last `wait --all` covered.
    through bigint NOT NULL DEFAULT 0,
    -- The highest id among their forgotten jobs that were not done.
    forgotten_failure bigint NOT NULL DEFAULT 0
);

CREATE FUNCTION id_list(list jsonb) RETURNS bigint[] LANGUAGE sql IMMUTABLE STRICT
RETURN translate(list::text, '[]', '{}')::bigint[];

CREATE FUNCTION reaches(request jsonb, username text, subject bytea) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN (request->>'user' IS NULL OR username = request->>'user')
   AND (request->>'confined' IS NULL OR subject IS NOT DISTINCT FROM label(request->>'confined'));

-- A job that is queued again still names its last binding's host.
CREATE FUNCTION shown_host(s states) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN s.state <> 'queued' AND s.attempt > 0 THEN s.host END;

CREATE FUNCTION shown_proximity(proximity text, subject bytea) RETURNS text LANGUAGE sql IMMUTABLE
RETURN coalesce(proximity, CASE WHEN subject IS NULL THEN 'near' ELSE 'distant' END);

-- Enough for an outcome.
CREATE FUNCTION brief_row(s states) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'id', s.job, 'state', s.state, 'host', shown_host(s), 'paused', s.paused,
        'reason', coalesce(s.reason,
                           CASE WHEN s.why = 'starting' THEN s.why WHEN s.state = 'queued' THEN standstill() END),
        'unreachable', CASE WHEN s.state IN ('running', 'frozen')
            THEN (SELECT state <> 'up' FROM hosts WHERE name = s.host) END,
        'facts', jsonb_build_object('exit_code', s.facts->'exit_code', 'signal', s.facts->'signal',
                                    'reason', s.facts->'reason')));
END $$;

CREATE FUNCTION job_row(j jobs, s states) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN to_jsonb(s) - 'host' - 'refusals' || (brief_row(s) - 'facts') || window_row(j.id) || jsonb_build_object(
        'user', j.username, 'spec', j.spec, 'seal', j.seal, 'origin', j.origin, 'submitted_at', j.submitted_at,
        'submitted_on', j.submitted_on, 'proximity', shown_proximity(s.proximity, j.subject),
        'directory', (SELECT label_text(directory) FROM origins WHERE digest = j.origin));
END $$;

-- The row of its last task that is kept, with the array's own id and "tasks". NULL if no task is.
CREATE FUNCTION array_row(a arrays) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH kept AS (
            SELECT state, count(*), min(job) AS first, max(job) AS last, min(started_at) AS started_at,
                   max(ended_at) AS ended_at,
                   sum(greatest((facts->>'run_usec')::numeric, run_usec, 0) +
                       CASE WHEN state = 'running' THEN greatest(usec(now()) - since, 0) ELSE 0 END) AS run_usec,
                   sum((facts->>'cpu_usec')::numeric) AS cpu_usec
            FROM states WHERE job > a.id AND job <= a.last GROUP BY state),
        whole AS (
            SELECT max(last) AS last, jsonb_build_object(
                'last', a.last, 'indices', a.indices, 'running_max', a.running_max,
                'started_at', min(started_at), 'ended_at', max(ended_at),
                'run_usec', sum(run_usec), 'cpu_usec', sum(cpu_usec),
                'kept', jsonb_object_agg(state, count),
                'first', jsonb_object_agg(state, (
                    SELECT brief_row(s) || jsonb_build_object('index', (SELECT array_index FROM jobs WHERE id = first))
                    FROM states s WHERE job = first)),
                'forgotten', (SELECT jsonb_object_agg(state, count) FROM forgotten_tasks
                    WHERE array_id = a.id)) AS tasks
            FROM kept)
        SELECT job_row(j, s) || jsonb_build_object('id', a.id, 'tasks', whole.tasks)
        FROM whole, LATERAL (SELECT * FROM jobs WHERE id = whole.last OFFSET 0) j,
             LATERAL (SELECT * FROM states WHERE job = whole.last OFFSET 0) s);
END $$;

-- A token that is confined to a subject sees no array, since its tasks need not have one subject.
CREATE FUNCTION row_of(request jsonb, wanted bigint) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(
        (SELECT job_row(j, s) FROM jobs j, states s
         WHERE j.id = wanted AND s.job = wanted AND reaches(request, j.username, j.subject)),
        (SELECT array_row(a) FROM arrays a WHERE a.id = wanted AND reaches(request, a.username, NULL)));
END $$;

-- The jobs of a request's "ids", with an array's tasks in its place. An id that reaches none has one row with no job.
CREATE FUNCTION named_jobs(request jsonb) RETURNS TABLE (named bigint, job bigint, state text, reason text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    scope jsonb := request - 'ids';
BEGIN
    RETURN QUERY
    SELECT n.id, found.job, found.state, found.reason
    FROM unnest(id_list(request->'ids')) n (id)
    LEFT JOIN LATERAL (
        SELECT s.job, s.state, s.reason FROM states s
        WHERE s.job = n.id AND (SELECT reaches(scope, j.username, j.subject) FROM jobs j WHERE j.id = n.id)
        UNION ALL
        SELECT s.job, s.state, s.reason
        FROM arrays a, LATERAL (SELECT * FROM states t WHERE t.job > a.id AND t.job <= a.last OFFSET 0) s
        WHERE a.id = n.id AND reaches(scope, a.username, NULL)) found ON true;
END $$;

CREATE FUNCTION nigh.call_job(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM me();
    RETURN jsonb_build_object('row', row_of(request, (request->>'id')::bigint));
END $$;

-- Drops those of the jobs that have ended, and each array with its last task.
CREATE FUNCTION forget_jobs(ids bigint[]) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    touched bigint[];
BEGIN
    -- Two of these could otherwise deadlock, or each leave an array to the other.
    LOCK TABLE forgotten_tasks IN SHARE ROW EXCLUSIVE MODE;
    WITH ended AS (DELETE FROM states WHERE job = ANY (ids) AND ended_at IS NOT NULL RETURNING job, state),
    dropped AS (DELETE FROM jobs WHERE id = ANY (ARRAY(SELECT job FROM ended)) RETURNING id, username, array_id),
    gone AS (SELECT max(username) AS username, max(array_id) AS array_id, max(state) AS state, id
             FROM (SELECT id, username, array_id, NULL AS state FROM dropped
                   UNION ALL SELECT job, NULL, NULL, state FROM ended) halves GROUP BY id),
    marks AS (
        INSERT INTO wait_marks AS m (username, forgotten_failure)
        SELECT username, max(id) FROM gone WHERE state <> 'done' AND username IS NOT NULL GROUP BY username
        ON CONFLICT (username) DO UPDATE
        SET forgotten_failure = greatest(m.forgotten_failure, excluded.forgotten_failure)),
    uncounted AS (
        INSERT INTO tally_changes
        SELECT 'jobs', username, '', state, -count(*) FROM gone WHERE username IS NOT NULL GROUP BY username, state),
    tasks AS (
        INSERT INTO forgotten_tasks AS f
        SELECT array_id, state, count(*) FROM gone WHERE array_id IS NOT NULL GROUP BY array_id, state
        ON CONFLICT (array_id, state) DO UPDATE SET count = f.count + excluded.count RETURNING array_id)
    SELECT array_agg(DISTINCT array_id) INTO touched FROM tasks;

    WITH emptied AS (
        DELETE FROM arrays a WHERE id = ANY (touched)
        AND NOT EXISTS (SELECT FROM states WHERE job > a.id AND job <= a.last OFFSET 0) RETURNING id)
    DELETE FROM forgotten_tasks WHERE array_id = ANY (ARRAY(SELECT id FROM emptied));
END $$;
