-- Adding jobs: reserve, and then add_jobs for each piece.

-- `unfinished` is the last count plus all that were reserved since, so it is never too low. Counting again is needed
-- only when it reaches the user's jobs-max. The row's lock also puts the claims on the user's keys in order.
CREATE TABLE submitters (
    username text PRIMARY KEY,
    unfinished bigint NOT NULL,
    -- Likewise of the jobs that their queued jobs come after.
    dependencies bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);

-- Every submission reads this, so nothing in one host's terms may make it unreadable.
CREATE FUNCTION host_sizes() RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT jsonb_agg(jsonb_build_object(
                'name', name, 'slots', whole(terms->'slots'), 'memory_bytes', whole(terms->'memory_bytes'),
                'resources', CASE WHEN jsonb_typeof(terms->'resources') = 'object' THEN
                    (SELECT jsonb_object_agg(key, whole(value)) FROM jsonb_each(terms->'resources')) END))
            FROM hosts WHERE state <> 'removed' AND (state <> 'invited' OR version IS NOT NULL));
END $$;

-- Whether its subject's context cancelled a job or an array, or one that it came after.
CREATE FUNCTION context_cancelled(wanted bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    last_task bigint;
    cause states;
BEGIN
    FOR step IN 0..64 LOOP
        last_task := (SELECT last FROM arrays WHERE id = wanted);
        IF last_task IS NOT NULL THEN
            IF EXISTS (SELECT FROM states WHERE job > wanted AND job <= last_task AND ended_at IS NULL) THEN
                RETURN false;
            END IF;
            wanted := (SELECT min(job) FROM states WHERE job > wanted AND job <= last_task AND state <> 'done');
        END IF;
        SELECT * INTO cause FROM states WHERE job = wanted;
        EXIT WHEN cause.why IS DISTINCT FROM 'dependency-failed';
        wanted := cause.other;
    END LOOP;
    RETURN coalesce(cause.state = 'cancelled' AND cause.why IN ('proximity', 'no-room', 'calendar'), false);
END $$;

-- The job or array that has each key, or 0. One that context has cancelled loses its key.
CREATE FUNCTION key_holders(caller text, keys bytea[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    holders bigint[] := ARRAY(
        SELECT coalesce((SELECT id FROM jobs WHERE username = caller AND key = k.key),
                        (SELECT id FROM arrays WHERE username = caller AND key = k.key), 0)
        FROM unnest(keys) WITH ORDINALITY k (key, place) ORDER BY place);
    freed bigint[] := ARRAY(
        SELECT id FROM unnest(holders) id
        WHERE CASE WHEN id > 0 AND coalesce((SELECT state = 'cancelled' FROM states WHERE job = id), true)
                   THEN context_cancelled(id) END);
BEGIN
    IF freed = '{}' THEN
        RETURN holders;
    END IF;
    UPDATE jobs SET key = NULL WHERE id = ANY (freed);
    UPDATE arrays SET key = NULL WHERE id = ANY (freed);
    RETURN key_holders(caller, keys);
END $$;

-- For a job that stays on its host. A batch that is still being accepted holds no key yet.
CREATE FUNCTION nigh.call_find_keys(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    holders bigint[] := key_holders(request->>'caller', ARRAY(SELECT label(key) FROM jsonb_array_elements_text(request->'keys') key));
BEGIN
    RETURN jsonb_build_object('holders', ARRAY(
        SELECT holder FROM unnest(holders) WITH ORDINALITY h (holder, place)
        WHERE EXISTS (SELECT FROM states WHERE job = holder) OR EXISTS (SELECT FROM arrays WHERE id = holder) ORDER BY place));
END $$;

CREATE FUNCTION count_against_limit(name text, jobs bigint, terms jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    room bigint := (terms->>'most')::bigint - (terms->>'local')::bigint;
    counted bigint;
BEGIN
    UPDATE submitters SET unfinished = unfinished + jobs WHERE username = name AND unfinished + jobs <= room;
    IF FOUND THEN
        RETURN;
    END IF;
    counted := (SELECT count(*) FROM states s
                WHERE ended_at IS NULL AND (SELECT username FROM jobs j WHERE j.id = s.job) = name)
             + (SELECT coalesce(sum((users->>name)::bigint), 0) FROM reservations);
    IF counted + jobs > room THEN
        PERFORM refuse('limit', format(
            'you may have %s unfinished jobs, and these %s would make %s in the fleet and on this host; wait for some, or cancel them',
            terms->>'most', jobs, counted + jobs + (terms->>'local')::bigint));
    END IF;
    UPDATE submitters SET unfinished = counted + jobs WHERE username = name;
END $$;

-- The new jobs are queued already.
CREATE FUNCTION count_dependencies(applicant text, added bigint, most bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    counted bigint;
BEGIN
    UPDATE submitters SET dependencies = dependencies + added WHERE username = applicant RETURNING dependencies INTO counted;
    IF counted <= most THEN
        RETURN;
    END IF;
    counted := (SELECT coalesce(sum((SELECT dependencies FROM jobs WHERE id = s.job AND username = applicant)), 0)
                FROM states s WHERE ended_at IS NULL AND attempt = 0);
    IF counted > most THEN
        PERFORM refuse('limit', format('your jobs together may wait for %s earlier jobs', most));
    END IF;
    UPDATE submitters SET dependencies = counted WHERE username = applicant;
END $$;

-- An array's state, as far as a dependency cares. NULL if the request does not reach it.
CREATE FUNCTION array_end(scope jsonb, wanted bigint) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT CASE WHEN EXISTS (SELECT FROM states WHERE job > a.id AND job <= a.last AND ended_at IS NULL) THEN 'queued'
                    WHEN scope->'wants_ends' = 'false' THEN 'done'
                    WHEN EXISTS (SELECT FROM states WHERE job > a.id AND job <= a.last AND state <> 'done')
                      OR EXISTS (SELECT FROM forgotten_tasks WHERE array_id = a.id AND state <> 'done') THEN 'failed'
                    ELSE 'done' END
        FROM arrays a WHERE a.id = wanted AND reaches(scope, a.username, NULL));
END $$;

-- The caller's jobs in each range, with all the tasks of an array whose id it holds. Ranges are left out once the reply
-- has grown too large.
CREATE FUNCTION jobs_in_ranges(scope jsonb, ranges jsonb, most integer) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    caller text := scope->>'caller';
    range record;
    through bigint;
    ids bigint[];
    names text[] := '{}';
    lists jsonb[] := '{}';
    total bigint := 0;
BEGIN
    FOR range IN SELECT key, (value->>0)::bigint AS first, (value->>1)::bigint AS last FROM jsonb_each(ranges) LOOP
        EXIT WHEN total > 5 * most;
        through := greatest(range.last, (
            SELECT last FROM arrays WHERE id BETWEEN range.first AND range.last ORDER BY id DESC LIMIT 1));
        ids := ARRAY(SELECT id FROM jobs j
                     WHERE username = caller AND id BETWEEN range.first AND through AND reaches(scope, username, subject)
                       AND EXISTS (SELECT FROM states WHERE job = j.id OFFSET 0)
                     ORDER BY username, id LIMIT most + 1);
        total := total + cardinality(ids);
        names := names || range.key;
        lists := lists || to_jsonb(ids);
    END LOOP;
    RETURN (SELECT jsonb_object_agg(name, list) FROM unnest(names, lists) r (name, list));
END $$;

-- What the new jobs come after. "missing" also has the forgotten tasks of the arrays that are named.
CREATE FUNCTION find_earlier(request jsonb, holders bigint[]) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    asked jsonb := request->'earlier';
    scope jsonb := jsonb_build_object('caller', request->'caller', 'user', request->'user', 'confined',
                                      request->'confined', 'wants_ends', asked->'wants_ends');
    wants_ends boolean := asked->'wants_ends';
    named_arrays bigint[] := id_list(asked->'arrays') || CASE WHEN asked->'joins_arrays' = 'true' THEN holders END;
BEGIN
    RETURN (
        WITH found AS MATERIALIZED (
            SELECT n.id, coalesce((SELECT s.state FROM states s WHERE s.job = n.id
                                   AND (SELECT reaches(scope, j.username, j.subject) FROM jobs j WHERE j.id = n.id)),
                                  array_end(scope, n.id)) AS state
            FROM unnest(id_list(asked->'ids')) n (id)),
        named AS MATERIALIZED (
            SELECT a.id, a.last, a.indices, f.* FROM arrays a, LATERAL (
                SELECT sum(count) AS forgotten, sum(count) FILTER (WHERE state <> 'done') AS forgotten_failures
                FROM forgotten_tasks WHERE array_id = a.id) f
            WHERE a.id = ANY (named_arrays) AND reaches(scope, a.username, NULL))
        SELECT jsonb_build_object(
            'missing', ARRAY(SELECT id FROM found WHERE state IS NULL UNION ALL
                             SELECT task FROM (SELECT * FROM named WHERE forgotten > 0) a, generate_series(a.id + 1, a.last) task
                             WHERE NOT EXISTS (SELECT FROM states WHERE job = task OFFSET 0)),
            'unfinished', ARRAY(SELECT id FROM found WHERE wants_ends AND state IN ('queued', 'running', 'frozen')),
            'unsuccessful', ARRAY(SELECT id FROM found WHERE wants_ends AND state IN ('failed', 'cancelled', 'lost')),
            'arrays', coalesce((SELECT jsonb_object_agg(id, to_jsonb(named)) FROM named), '{}'),
            'ranges', jobs_in_ranges(scope, asked->'ranges', (asked->>'most')::integer)));
END $$;

-- Each of "keys" is a key and the number of tasks of its array, or 0 for a job. No id is spent on one that is held. The
-- ids are taken last, since that lock holds up every host.
CREATE FUNCTION nigh.call_reserve(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    caller text := request->>'caller';
    wanted bigint := request->>'count';
    claims bytea[];
    holders bigint[];
    held_jobs bigint := 0;
    counts jsonb := '{}';
    applicant record;
    earlier jsonb;
    origins_found bigint;
    first_id bigint;
BEGIN
    SET LOCAL synchronous_commit = off;
    PERFORM check_not_held();
    IF NOT has_checked_in(own) THEN
        RETURN '{"busy": "this host has yet to check in with the fleet"}';
    END IF;
    PERFORM drop_reservation(token) FROM reservations WHERE token = (request->>'token')::uuid AND host = own;
    PERFORM sweep_reservations();
    INSERT INTO submitters SELECT name, 0 FROM jsonb_object_keys(request->'users') name ORDER BY name
    ON CONFLICT (username) DO UPDATE SET unfinished = 0 WHERE false;

    IF request->'keys' <> '[]' THEN
        claims := ARRAY(SELECT label(key->>0) FROM jsonb_array_elements(request->'keys') key);
        IF EXISTS (SELECT unnest(keys) FROM reservations WHERE users ? caller INTERSECT SELECT unnest(claims)) THEN
            RETURN '{"busy": "key: a batch that is still being accepted has it"}';
        END IF;
        holders := key_holders(caller, claims);
        SELECT wanted - coalesce(sum(tasks + 1) FILTER (WHERE holder > 0), 0),
               coalesce(sum(greatest(tasks, 1)) FILTER (WHERE holder > 0), 0), array_agg(claim) FILTER (WHERE holder = 0)
        INTO wanted, held_jobs, claims
        FROM ROWS FROM (unnest(claims), unnest(holders), jsonb_array_elements(request->'keys')) k (claim, holder, key),
             LATERAL (SELECT (key->>1)::bigint) t (tasks);
    END IF;
    FOR applicant IN SELECT key AS name, (value->>'jobs')::bigint - held_jobs AS jobs, value AS terms
                     FROM jsonb_each(request->'users') WHERE wanted > 0 LOOP
        PERFORM count_against_limit(applicant.name, applicant.jobs, applicant.terms);
        counts := counts || jsonb_build_object(applicant.name, applicant.jobs);
    END LOOP;
    IF request ? 'earlier' THEN
        earlier := find_earlier(request, holders);
    END IF;
    UPDATE origins SET used_at = now() WHERE digest = ANY (ARRAY(SELECT jsonb_object_keys(request->'origins')));
    GET DIAGNOSTICS origins_found = ROW_COUNT;

    UPDATE next_id SET id = id + wanted WHERE is_only RETURNING id - wanted INTO first_id;
    IF wanted > 0 THEN
        INSERT INTO reservations (token, host, agent, first, last, users, keys)
        VALUES ((request->>'token')::uuid, own, (request->>'agent')::uuid, first_id, first_id + wanted - 1, counts, claims);
    END IF;
    RETURN jsonb_build_object('first', first_id, 'count', wanted, 'holders', holders, 'earlier', earlier,
        'hosts', host_sizes(), 'lacks_origin', origins_found < (SELECT count(*) FROM jsonb_object_keys(request->'origins')));
END $$;

-- Rows are lists, in the order of the columns here. Each of "runs" is a first and a last id, and whether they are held.
CREATE FUNCTION nigh.call_add_jobs(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    reserved reservations := take_piece(own, request);
BEGIN
    IF reserved.first IS NULL THEN
        RETURN '{}';
    END IF;
    IF request ? 'origin' THEN
        INSERT INTO origins (digest, directory, sealed)
        VALUES (request#>>'{origin,digest}', label(request#>>'{origin,directory}'), request#>>'{origin,sealed}')
        ON CONFLICT (digest) DO NOTHING;
    END IF;
    INSERT INTO jobs (id, username, spec, origin, seal, key, array_id, array_index, dependencies, name, kind, subject,
                      account, submitted_at, submitted_on, origin_bytes)
    SELECT (j->0)::bigint, j->>1, j->>2, j->>3, j->>4, label(j->>5), nullif((j->6)::bigint, 0),
           CASE WHEN j->6 <> '0' THEN (j->7)::bigint END, nullif((j->8)::integer, 0), label(j->>9), label(j->>10),
           label(j->>11), label(j->>12), usec(now()), own,
           coalesce((SELECT octet_length(sealed) FROM origins WHERE digest = j->>3), 0)
    FROM jsonb_array_elements(request->'jobs') j WHERE (j->0)::bigint BETWEEN reserved.first AND reserved.last;
    IF request->'is_last' = 'false' THEN
        RETURN '{}';
    END IF;

    INSERT INTO arrays (id, username, last, indices, running_max, key)
    SELECT (a->0)::bigint, a->>1, (a->2)::bigint, a->>3, nullif((a->4)::bigint, 0), label(a->>5)
    FROM jsonb_array_elements(request->'arrays') a WHERE (a->0)::bigint >= reserved.first AND (a->2)::bigint <= reserved.last;
    INSERT INTO states (job, paused)
    SELECT generate_series(greatest((run->0)::bigint, reserved.first), least((run->1)::bigint, reserved.last)), (run->2)::boolean
    FROM jsonb_array_elements(request->'runs') run;
    PERFORM count_dependencies(name, (request->'dependencies')::bigint, (request->'dependencies_max')::bigint)
    FROM (SELECT jsonb_object_keys(reserved.users) ORDER BY 1) users (name) WHERE request->'dependencies' <> '0';
    PERFORM post(own, 'submitted', jsonb_build_object('first', reserved.first, 'last', reserved.last));
    RETURN '{}';
END $$;
