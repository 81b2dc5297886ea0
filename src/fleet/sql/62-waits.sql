-- Waiting for jobs, and the news that waits and events are made of.

-- The open waits of people, and of the fleet's own jobs. A host deletes its rows when those waits are over.
CREATE TABLE waiters (
    host text,
    wait bigint,
    -- Those that a person waits for.
    jobs bigint[] NOT NULL,
    -- The job that waits, and for which.
    caller bigint,
    awaited bigint[],
    PRIMARY KEY (host, wait)
);
CREATE INDEX waiters_by_caller ON waiters (caller) WHERE caller IS NOT NULL;

CREATE FUNCTION nigh.listen_for_news(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    PERFORM me();
    IF request->'on' = 'true' THEN
        LISTEN nigh_news;
    ELSE
        UNLISTEN nigh_news;
    END IF;
    RETURN '{}';
END $$;

CREATE FUNCTION latest_round() RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT max(round) FROM news), 0);
END $$;

-- Whether some of the news after that round is gone. The latest is always kept.
CREATE FUNCTION news_has_gap(after bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN after <> latest_round() AND NOT EXISTS (SELECT FROM news WHERE round = after + 1);
END $$;

-- The jobs whose states have changed after a round, by their latest state.
CREATE FUNCTION nigh.call_changes(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    after bigint := (request->>'after')::bigint;
BEGIN
    RETURN jsonb_build_object('round', latest_round(), 'gap', news_has_gap(after), 'jobs', (
        SELECT jsonb_object_agg(state, ids) FROM (
            SELECT state, jsonb_agg(job) AS ids FROM (
                SELECT DISTINCT ON (1) (item->>'job')::bigint AS job, item->>'state' AS state
                FROM news, jsonb_array_elements(items) WITH ORDINALITY e (item, place)
                WHERE round > after AND item->>'state' IS NOT NULL
                ORDER BY 1, round DESC, place DESC) latest
            GROUP BY state) lists));
END $$;

-- The job, and those that cannot end before it does, because they come after it or wait for it. It looks only at the
-- jobs that those in `among` depend on.
CREATE FUNCTION held_up(waiting bigint, among bigint[]) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE ties (earlier, later) AS (
            SELECT unnest(among), NULL::bigint
            UNION
            SELECT further.id, t.earlier FROM ties t, LATERAL (
                SELECT id::bigint
                FROM (SELECT spec::jsonb FROM jobs WHERE id = t.earlier AND spec LIKE '%"after%' OFFSET 0) j,
                     jsonb_path_query(jsonb_build_array(spec->'after', spec->'after-any', spec->'after-failure'),
                                      '$[*][*] ? (@.type() == "number")') id
                WHERE (SELECT state FROM states WHERE job = t.earlier) = 'queued'
                UNION ALL
                SELECT unnest(awaited) FROM waiters WHERE caller = t.earlier
                UNION ALL
                SELECT s.job FROM arrays a, LATERAL (
                    SELECT job FROM states WHERE job > a.id AND job <= a.last AND ended_at IS NULL OFFSET 0) s
                WHERE a.id = t.earlier) further),
        stuck (id) AS (SELECT waiting UNION SELECT later FROM stuck JOIN ties ON earlier = id WHERE later IS NOT NULL)
        SELECT id FROM stuck);
END $$;

-- The lock makes the dispatcher hear of two hosts' changes in the order in which they were made.
CREATE FUNCTION lock_waiters() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOCK TABLE waiters IN SHARE ROW EXCLUSIVE MODE;
END $$;

-- Tells the dispatcher of those of the jobs that no other person waits for.
CREATE FUNCTION post_need(sender text, ids bigint[], is_on boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    changed bigint[] := ARRAY(
        SELECT id FROM (SELECT unnest(ids) EXCEPT SELECT unnest(jobs) FROM waiters) alone (id)
        WHERE (SELECT ended_at IS NULL FROM states WHERE job = id) ORDER BY id);
BEGIN
    IF cardinality(changed) > 0 THEN
        PERFORM post(sender, 'needed', jsonb_build_object('ids', changed, 'on', is_on));
    END IF;
END $$;

-- Ends a host's waits, but for those in `keep`.
CREATE FUNCTION release_waiters(sender text, keep bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    freed bigint[];
BEGIN
    IF EXISTS (SELECT FROM waiters WHERE host = sender AND wait <> ALL (keep)) THEN
        PERFORM lock_waiters();
        WITH gone AS (DELETE FROM waiters WHERE host = sender AND wait <> ALL (keep) RETURNING jobs)
        SELECT array_agg(id) INTO freed FROM gone, unnest(jobs) id;
        PERFORM post_need(sender, freed, false);
    END IF;
END $$;

CREATE FUNCTION nigh.call_release_waiters(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own text := me();
BEGIN
    PERFORM release_waiters(own, id_list(request->'open') ||
        ARRAY(SELECT wait FROM waiters WHERE host = own AND wait < (request->>'spare_below')::bigint));
    RETURN '{}';
END $$;

-- The jobs of a wait, in the form of named_jobs().
CREATE FUNCTION awaited_jobs(request jsonb, after bigint) RETURNS TABLE (named bigint, job bigint, state text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner text := request->>'user';
BEGIN
    IF request ? 'ids' THEN
        RETURN QUERY SELECT n.named, n.job, n.state FROM named_jobs(request) n;
    ELSE
        RETURN QUERY SELECT j.id, j.id, s.state
        FROM jobs j, LATERAL (SELECT t.state FROM states t WHERE t.job = j.id OFFSET 0) s
        WHERE j.username = owner AND j.id > after;
    END IF;
END $$;

-- Counts a wait's jobs. "jobs" has the ids of the unfinished ones and of the first of those that have ended, by state.
-- With "again" they have been counted before, and one that has gone since cannot be said to have succeeded.
CREATE FUNCTION count_awaited(request jsonb, left_out bigint[]) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_again boolean := request ? 'again';
    skips boolean := request->'skip_missing' = 'true';
    mark bigint := coalesce((SELECT through FROM wait_marks WHERE username = request->>'user'), 0);
    doubtful bigint := coalesce((SELECT max(forgotten_failure) FROM wait_marks
        WHERE reaches(request - 'ids' - 'confined', username, NULL)), 0);
    unseen integer := (NOT request ? 'ids' AND doubtful > mark)::integer;
BEGIN
    RETURN (
        WITH found AS MATERIALIZED (SELECT * FROM awaited_jobs(request, mark)),
        covered AS MATERIALIZED (
            SELECT DISTINCT coalesce(job, named) AS job, coalesce(state, 'lost') AS state FROM found
            WHERE (job IS NOT NULL OR is_again) AND coalesce(job, 0) NOT IN (SELECT unnest(left_out))),
        forgotten AS (
            SELECT f.* FROM (SELECT DISTINCT named FROM found WHERE named <> job) a,
                            LATERAL (SELECT * FROM forgotten_tasks WHERE array_id = named OFFSET 0) f),
        shown AS (
            SELECT * FROM covered WHERE state IN ('queued', 'running', 'frozen')
            UNION ALL (SELECT * FROM covered WHERE state IN ('failed', 'cancelled', 'lost') ORDER BY job LIMIT 20)
            UNION ALL (SELECT * FROM covered WHERE state = 'done' ORDER BY job LIMIT 1))
        SELECT jsonb_build_object(
            'round', latest_round(),
            'missing', (SELECT min(named) FROM found WHERE job IS NULL AND NOT is_again
                AND (NOT skips OR named <= doubtful)),
            'count', (SELECT count(*) FROM covered) + (SELECT coalesce(sum(count), 0) FROM forgotten) + unseen,
            'unsuccessful', (SELECT count(*) FROM covered WHERE state IN ('failed', 'cancelled', 'lost')) +
                            (SELECT coalesce(sum(count), 0) FROM forgotten WHERE state <> 'done') + unseen,
            'jobs', (SELECT jsonb_object_agg(state, ids)
                FROM (SELECT state, jsonb_agg(job) AS ids FROM shown GROUP BY state) l)) ||
            -- The next `wait --all` must still cover what this one has left out, and the jobs that are being accepted.
            (SELECT CASE WHEN request ? 'ids' THEN '{}' ELSE jsonb_build_object('span', jsonb_build_object(
                'after', mark, 'through', greatest(max(job), mark, doubtful),
                'mark', least(greatest(max(job), mark, doubtful), left_out[1] - 1,
                              first_reserved(request->>'user') - 1))) END
             FROM found));
END $$;

CREATE FUNCTION unfinished_among(counted jsonb) RETURNS bigint[] LANGUAGE sql IMMUTABLE
RETURN id_list(counted#>'{jobs,queued}') || id_list(counted#>'{jobs,running}') || id_list(counted#>'{jobs,frozen}');

CREATE FUNCTION nigh.call_wait(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    waiting bigint := (request->>'caller')::bigint;
    is_person boolean := request->'needed' = 'true';
    counted jsonb := count_awaited(request, '{}');
    unfinished bigint[];
    left_out bigint[];
BEGIN
    IF (is_person OR waiting IS NOT NULL) AND counted->>'missing' IS NULL THEN
        unfinished := unfinished_among(counted);
    END IF;
    IF waiting IS NOT NULL AND NOT request ? 'again' THEN
        left_out := ARRAY(SELECT unnest(held_up(waiting, unfinished)) INTERSECT SELECT unnest(unfinished) ORDER BY 1);
    END IF;
    IF left_out <> '{}' AND request ? 'ids' AND request->'skip_missing' = 'false' THEN
        PERFORM refuse('invalid', format('job %s cannot wait for job %s, which cannot end before it does', waiting,
            left_out[1]));
    ELSIF left_out <> '{}' THEN
        counted := count_awaited(request, left_out);
        unfinished := unfinished_among(counted);
    END IF;
    IF unfinished IS NOT NULL THEN
        PERFORM lock_waiters();
        PERFORM post_need(own, unfinished, true) WHERE is_person;
        INSERT INTO waiters
        VALUES (own, (request->>'wait')::bigint, CASE WHEN is_person THEN unfinished ELSE '{}' END, waiting,
                CASE WHEN waiting IS NOT NULL THEN unfinished END)
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN counted;
END $$;

CREATE FUNCTION nigh.call_mark_waited(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    PERFORM me();
    INSERT INTO wait_marks AS m (username, through)
    VALUES (request->>'user', least((request->>'through')::bigint,
            greatest((SELECT max(job) FROM states), (SELECT max(forgotten_failure) FROM wait_marks), 0)))
    ON CONFLICT (username) DO UPDATE SET through = greatest(m.through, excluded.through);
    RETURN '{}';
END $$;

-- Enough for the outcomes of a request's "ids".
CREATE FUNCTION outcome_rows(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    scope jsonb := request - 'ids';
BEGIN
    RETURN (
        SELECT coalesce(jsonb_agg(outcome ORDER BY id) FILTER (WHERE outcome IS NOT NULL), '[]') FROM (
            SELECT n.id, coalesce(
                (SELECT brief_row(s) FROM states s
                 WHERE job = n.id AND (SELECT reaches(scope, username, subject) FROM jobs WHERE id = n.id)),
                (SELECT array_row(a) - 'spec' - 'user' FROM arrays a WHERE a.id = n.id
                    AND reaches(scope, username, NULL))) AS outcome
            FROM unnest(id_list(request->'ids')) n (id) OFFSET 0) named);
END $$;

CREATE FUNCTION nigh.call_outcomes(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    PERFORM me();
    RETURN jsonb_build_object('rows', outcome_rows(request));
END $$;

-- The latest "most" items of the news after a round. An "after" of -1 means since the agent started, "age_usec" ago.
CREATE FUNCTION nigh.call_events(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    after bigint := (request->>'after')::bigint;
    room integer := (request->>'most')::integer;
    has_gap boolean;
    piece record;
BEGIN
    IF after < 0 THEN
        after := coalesce((SELECT round FROM news WHERE usec(at) < usec(now()) - (request->>'age_usec')::bigint
                           ORDER BY round DESC LIMIT 1), 0);
    END IF;
    has_gap := news_has_gap(after);
    FOR piece IN SELECT round, jsonb_array_length(items) AS size FROM news WHERE round > after ORDER BY round DESC LOOP
        room := room - piece.size;
        IF room < 0 THEN
            after := piece.round - 1;
            has_gap := true;
            EXIT;
        END IF;
    END LOOP;
    RETURN jsonb_build_object('round', latest_round(), 'gap', has_gap, 'items', (
        SELECT jsonb_agg(jsonb_build_object(
            'id', j.id, 'type', item->'type', 'state', item->'state', 'host', item->'host', 'at', usec(at),
            'why', coalesce(item->>'why', CASE WHEN item->>'state' = 'queued' THEN 'no-slot' END), 'user', j.username,
            'subject', label_text(j.subject), 'proximity', shown_proximity(item->>'proximity', j.subject))
            ORDER BY round, place)
        FROM (SELECT round, at, item, place FROM news, jsonb_array_elements(items) WITH ORDINALITY e (item, place)
              WHERE round > after ORDER BY round, place OFFSET greatest(-room, 0)) e,
             LATERAL (SELECT * FROM jobs WHERE id = (item->>'job')::bigint OFFSET 0) j));
END $$;
