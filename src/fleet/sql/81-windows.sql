-- Jobs' windows, what became of their results, and their announcements. Only the dispatcher's round writes them.

-- A job with a subject has a row from its first mark, or else from its end.
CREATE TABLE windows (
    job bigint PRIMARY KEY,
    username text NOT NULL,
    subject bytea NOT NULL,
    opened_at bigint NOT NULL,
    near_at bigint,
    in_at bigint,
    closed_at bigint,
    late_at bigint,
    -- The rest are set at its end. It has conditions, and so does not follow its subject.
    own boolean,
    -- It is done, and is ready when its window is next in. The dispatcher has sealed what to announce then.
    awaits boolean NOT NULL DEFAULT false,
    ready jsonb,
    is_judged boolean NOT NULL DEFAULT false
);
CREATE INDEX windows_following ON windows (username, subject) WHERE NOT own AND closed_at IS NULL;
CREATE INDEX windows_unseen ON windows (username, subject)
WHERE NOT own AND closed_at IS NULL AND (awaits OR in_at IS NULL);
CREATE INDEX windows_lingering ON windows (job) WHERE own AND closed_at IS NULL AND awaits;

-- The needed jobs of a subject whose windows closed at one time, or with 0 those whose windows are open.
CREATE TABLE requests (
    username text,
    subject bytea,
    closed_at bigint,
    is_missed boolean NOT NULL,
    judged_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (username, subject, closed_at)
);
CREATE INDEX requests_by_age ON requests (judged_at);

-- The latest order to run a job's commands, and how its --cleanup stands.
CREATE TABLE announcements (
    job bigint PRIMARY KEY,
    host text NOT NULL,
    order_number bigint NOT NULL,
    cleanup_host text,
    cleanup text CHECK (cleanup IN ('waiting', 'done', 'failed', 'lost')),
    cleanup_reason text
);

CREATE FUNCTION forget_windows() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT job FROM forgotten);
BEGIN
    DELETE FROM windows WHERE job = ANY (ids);
    DELETE FROM announcements WHERE job = ANY (ids);
    RETURN NULL;
END $$;

CREATE TRIGGER forget_windows AFTER DELETE ON states REFERENCING OLD TABLE AS forgotten
EXECUTE FUNCTION forget_windows();

CREATE FUNCTION cleanup_state(a announcements) RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN a.cleanup = 'waiting' AND NOT EXISTS (SELECT FROM hosts WHERE name = a.cleanup_host AND state <> 'removed')
            THEN 'lost' ELSE a.cleanup END;

-- Whether a host still needs the job's row.
CREATE FUNCTION is_announcing(wanted bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM announcements a WHERE job = wanted AND (cleanup_state(a) = 'waiting' OR
        EXISTS (SELECT FROM orders o WHERE (o.host, o.number) = (a.host, a.order_number))));
END $$;

-- For a job's row.
CREATE FUNCTION window_row(wanted bigint) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT jsonb_build_object('near_at', near_at, 'in_at', in_at, 'closed_at', closed_at)
                     FROM windows WHERE job = wanted), '{}')
        || coalesce((SELECT jsonb_build_object('cleanup', cleanup_state(a), 'cleanup_reason', cleanup_reason)
                     FROM announcements a WHERE job = wanted), '{}');
END $$;

CREATE FUNCTION nigh.call_cleanups_ended(request jsonb) RETURNS jsonb LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    own text := me();
BEGIN
    -- So that it cannot deadlock with a round.
    PERFORM FROM leader FOR SHARE;
    UPDATE announcements a SET cleanup = r.state, cleanup_reason = r.reason
    FROM jsonb_to_recordset(request->'rows') AS r (job bigint, state text, reason text)
    WHERE a.job = r.job AND a.cleanup_host = own AND a.cleanup = 'waiting';
    RETURN '{}';
END $$;

CREATE FUNCTION tell_windows(ids bigint[], type text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO news (round, items)
    SELECT (SELECT coalesce(max(round), 0) + 1 FROM news), jsonb_agg(jsonb_build_object(
        'job', job, 'type', type, 'state', state, 'why', coalesce(why, 'no-slot'), 'host', shown_host(s),
        'proximity', CASE type WHEN 'ready' THEN 'in' ELSE coalesce(proximity, 'distant') END) ORDER BY job)
    FROM states s WHERE job = ANY (ids) HAVING count(*) > 0;
    NOTIFY nigh_news;
END $$;

-- Those jobs' windows are in.
CREATE FUNCTION release_results(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    sealed jsonb;
BEGIN
    SELECT array_agg(job), jsonb_agg(ready ORDER BY job) FILTER (WHERE ready IS NOT NULL) INTO ids, sealed
    FROM windows WHERE job = ANY (ids) AND awaits AND closed_at IS NULL;
    IF ids IS NULL THEN
        RETURN;
    END IF;
    UPDATE windows SET awaits = false, ready = NULL WHERE job = ANY (ids);
    PERFORM tell_windows(ids, 'ready');
    IF sealed IS NOT NULL THEN
        PERFORM post(me(), 'announce', jsonb_build_object('ready', sealed));
    END IF;
END $$;

-- A result is judged once its job has ended and its window has come in or closed. A job with conditions is a request
-- by itself.
CREATE FUNCTION judge_results(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH due AS (
        UPDATE windows SET is_judged = true
        WHERE job = ANY (ids) AND own IS NOT NULL AND NOT is_judged AND coalesce(in_at, closed_at) IS NOT NULL
        RETURNING *
    ), judged AS (
        SELECT w.username, w.subject, w.own, coalesce(w.closed_at, 0) AS closed_at, w.in_at IS NOT NULL AS is_needed,
               s.state = 'done' AND (w.closed_at IS NULL OR w.in_at IS NOT NULL AND s.ended_at <= w.closed_at) AS in_time,
               CASE WHEN s.state = 'done' THEN cpu_of(s.facts) END AS cpu
        FROM due w, LATERAL (SELECT * FROM states WHERE job = w.job OFFSET 0) s
    ), asked AS (
        SELECT g.*, (SELECT is_missed FROM requests r
                     WHERE (r.username, r.subject, r.closed_at) = (g.username, g.subject, g.closed_at)) AS was_missed
        FROM (SELECT username, subject, closed_at, NOT bool_and(in_time) AS is_missed
              FROM judged WHERE is_needed AND NOT own GROUP BY 1, 2, 3) g
    ), kept AS (
        INSERT INTO requests SELECT username, subject, closed_at, is_missed FROM asked WHERE was_missed IS NOT TRUE
        ON CONFLICT (username, subject, closed_at) DO UPDATE SET is_missed = excluded.is_missed, judged_at = now()
    )
    INSERT INTO tally_changes
    SELECT 'total', username, '', name, sum(amount) FROM (
        SELECT username, name, amount FROM judged, LATERAL (VALUES
            ('in_time', in_time::int), ('late', (is_needed AND NOT in_time)::int),
            ('wasted_usec', CASE WHEN NOT in_time THEN cpu END),
            ('requests', (own AND is_needed)::int), ('served', (own AND in_time)::int)) sums (name, amount)
        UNION ALL
        SELECT username, name, amount FROM asked, LATERAL (VALUES
            ('requests', (was_missed IS NULL)::int),
            ('served', CASE WHEN was_missed IS NULL THEN (NOT is_missed)::int
                            WHEN is_missed AND NOT was_missed THEN -1 END)) sums (name, amount)) changes
    GROUP BY username, name HAVING sum(amount) <> 0;
END $$;

-- A subject has come in, or with "through" has closed. The dispatcher marks the jobs that have not ended.
CREATE FUNCTION follow_subject(news jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    who text := news->>'user';
    whose bytea := label(news->>'subject');
    at bigint := news->>'at';
    ids bigint[];
BEGIN
    IF news ? 'through' THEN
        UPDATE requests SET closed_at = at WHERE (username, subject, closed_at) = (who, whose, 0)
        AND NOT EXISTS (SELECT FROM requests WHERE (username, subject, closed_at) = (who, whose, at));
        WITH closed AS (
            UPDATE windows SET closed_at = at, ready = NULL
            WHERE username = who AND subject = whose AND NOT own AND closed_at IS NULL
              AND job + 0 <= (news->>'through')::bigint AND opened_at <= (news->>'before')::bigint RETURNING job)
        SELECT array_agg(job) INTO ids FROM closed;
    ELSE
        WITH reached AS (
            UPDATE windows SET near_at = coalesce(near_at, at), in_at = coalesce(in_at, at)
            WHERE username = who AND subject = whose AND NOT own AND closed_at IS NULL AND (awaits OR in_at IS NULL)
            RETURNING job)
        SELECT array_agg(job) INTO ids FROM reached;
    END IF;
    IF ids IS NOT NULL THEN
        PERFORM judge_results(ids), release_results(ids);
    END IF;
END $$;

CREATE FUNCTION mark_windows(rows jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    late bigint[];
    told jsonb;
    marked bigint[];
    come bigint[];
BEGIN
    WITH given AS (
        SELECT * FROM jsonb_to_recordset(rows) AS (
            job bigint, near_at bigint, in_at bigint, closed_at bigint, late_at bigint, own boolean, awaits boolean,
            ready jsonb, tells_late boolean, comes_in boolean)
    ), written AS (
        INSERT INTO windows AS w (job, username, subject, opened_at, near_at, in_at, closed_at, late_at, own, awaits, ready)
        SELECT g.job, j.username, coalesce(j.subject, ''), j.submitted_at, g.near_at, g.in_at, g.closed_at, g.late_at,
               g.own, g.awaits IS TRUE, g.ready
        FROM given g, LATERAL (SELECT * FROM jobs WHERE id = g.job OFFSET 0) j
        ON CONFLICT (job) DO UPDATE SET
            near_at = coalesce(w.near_at, CASE WHEN w.closed_at IS NULL THEN excluded.near_at END),
            in_at = coalesce(w.in_at, CASE WHEN w.closed_at IS NULL THEN excluded.in_at END),
            closed_at = coalesce(w.closed_at, excluded.closed_at), late_at = coalesce(w.late_at, excluded.late_at),
            own = coalesce(excluded.own, w.own), awaits = w.awaits OR excluded.awaits,
            ready = coalesce(excluded.ready, w.ready)
    ), judged AS (
        SELECT job, tells_late, comes_in, late_at IS NOT NULL AND closed_at IS NULL AND NOT EXISTS (
            SELECT FROM windows w WHERE w.job = given.job AND coalesce(w.late_at, w.closed_at) IS NOT NULL OFFSET 0) AS is_late
        FROM given)
    SELECT array_agg(job), array_agg(job) FILTER (WHERE comes_in), array_agg(job) FILTER (WHERE is_late),
           jsonb_agg(job) FILTER (WHERE is_late AND tells_late)
    INTO marked, come, late, told FROM judged;
    IF late IS NOT NULL THEN
        PERFORM tell_windows(late, 'late');
    END IF;
    IF told IS NOT NULL THEN
        PERFORM post(me(), 'announce', jsonb_build_object('late', told));
    END IF;
    PERFORM judge_results(marked), release_results(come);
END $$;

-- The end of a dispatcher's round, which has set the planner's options.
CREATE FUNCTION context_round(request jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF request ? 'renewed' THEN
        DELETE FROM windows WHERE job = ANY (id_list(request->'renewed'));
    END IF;
    IF request ? 'subjects' THEN
        PERFORM follow_subject(news) FROM jsonb_array_elements(request->'subjects') news;
    END IF;
    IF request ? 'windows' THEN
        PERFORM mark_windows(request->'windows');
    END IF;
    IF request ? 'announced' THEN
        INSERT INTO announcements AS a
        SELECT job, max(host), (request->>'order_number')::bigint, max(host) FILTER (WHERE cleans_up),
               CASE WHEN bool_or(cleans_up) THEN 'waiting' END
        FROM jsonb_to_recordset(request->'announced') AS r (job bigint, host text, cleans_up boolean)
        WHERE EXISTS (SELECT FROM states s WHERE s.job = r.job) GROUP BY job
        ON CONFLICT (job) DO UPDATE SET host = excluded.host, order_number = excluded.order_number,
            cleanup_host = coalesce(a.cleanup_host, excluded.cleanup_host), cleanup = coalesce(a.cleanup, excluded.cleanup);
    END IF;
    IF request ? 'charges' THEN
        PERFORM add_charges(request->'charges');
    END IF;
    IF request ?| ARRAY['fold', 'tidy'] THEN
        PERFORM fold_tallies();
    END IF;
    IF request ? 'tidy' THEN
        PERFORM context_prune();
        DELETE FROM requests WHERE judged_at < now() - interval '7 days';
        DELETE FROM bills WHERE day < (SELECT max(day) FROM bills) - 3660;
    END IF;
END $$;

-- For a dispatcher's rebuild: the context, and the latest done jobs whose conditions have yet to come in.
CREATE FUNCTION context_load() RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_build_object(
        'facts', (SELECT jsonb_agg(jsonb_build_object('sealed', sealed) ORDER BY stamp) FROM context
                  WHERE key NOT IN ('#closed', '#erased')),
        'lingering', (
            SELECT jsonb_agg(jsonb_build_object('job', w.job, 'user', j.username, 'spec', j.spec, 'submitted_at',
                j.submitted_at, 'proximity', (SELECT proximity FROM states WHERE job = w.job)) ORDER BY w.job)
            FROM (SELECT job FROM windows WHERE own AND closed_at IS NULL AND awaits ORDER BY job DESC LIMIT 20000) w,
                 LATERAL (SELECT * FROM jobs WHERE id = w.job OFFSET 0) j));
END $$;
