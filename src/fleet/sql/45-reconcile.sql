-- After an asynchronous failover or a restored backup, the database lacks commits that hosts have acted on. The first
-- host that knows more holds the fleet. Every host then reports what it has run since, and until the last has, a sync
-- only renews the lease. The reports become attempts and inbox rows again, which the dispatcher takes as any others.

-- The server's present run, from the first call that noticed it.
CREATE TABLE server_run (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    name text NOT NULL,
    noticed_at timestamptz NOT NULL,
    -- What a host knew of such ids before this run is about other jobs.
    first_new_id bigint NOT NULL
);

-- The latest.
CREATE TABLE loss (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    found_at bigint NOT NULL,
    is_open boolean NOT NULL DEFAULT true,
    first_new_id bigint NOT NULL,
    last_id bigint NOT NULL DEFAULT 0,
    attempts bigint NOT NULL DEFAULT 0,
    -- The queued jobs that were paused, since a host's record did not reach back far enough.
    paused bigint NOT NULL DEFAULT 0
);

-- The hosts that the loss waits for, or did.
CREATE TABLE witnesses (
    host text PRIMARY KEY,
    -- How many of its syncs the database had.
    syncs bigint NOT NULL,
    has_reported boolean NOT NULL DEFAULT false,
    is_whole boolean NOT NULL DEFAULT true
);

CREATE TABLE reported_attempts (
    place bigint GENERATED ALWAYS AS IDENTITY,
    job bigint NOT NULL,
    n integer NOT NULL,
    host text NOT NULL,
    number integer NOT NULL,
    may_retry boolean NOT NULL,
    outcome text,
    -- NULL while it runs. It is sealed, and names the next n.
    report jsonb
);

-- A restored dump has other object ids, and a promoted standby has another start.
CREATE FUNCTION server_run_name() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN usec(pg_postmaster_start_time()) || '/' || to_regclass('nigh_data.server_run')::oid;
END $$;
INSERT INTO server_run (name, noticed_at, first_new_id) SELECT server_run_name(), now(), id FROM next_id;

CREATE FUNCTION notice_server_run() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE server_run SET name = server_run_name(), noticed_at = clock_timestamp(), first_new_id = (SELECT id FROM next_id)
    WHERE name <> server_run_name();
END $$;

-- Until it has, the host may know of ids that the database is about to give out again.
CREATE FUNCTION has_checked_in(own text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT server_run = server_run_name() OR state = 'invited' FROM hosts WHERE name = own) IS TRUE;
END $$;

-- Whether the dispatcher must still start nothing: any host that was up may be the only one that knows of a loss.
CREATE FUNCTION awaits_check_ins() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF (SELECT name = server_run_name() AND noticed_at + (SELECT lease FROM fleet) < clock_timestamp() FROM server_run) THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM hosts WHERE state = 'up' AND server_run IS DISTINCT FROM server_run_name());
END $$;

-- If the data was put back within one run of the server, nothing tells which ids are new.
CREATE FUNCTION open_loss(own text, is_new_run boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM depose();
    LOCK loss IN EXCLUSIVE MODE;
    IF EXISTS (SELECT FROM loss WHERE is_open) THEN
        RETURN;
    END IF;
    DELETE FROM loss;
    DELETE FROM witnesses;
    INSERT INTO loss (found_at, first_new_id)
    SELECT usec(clock_timestamp()), CASE WHEN is_new_run THEN first_new_id ELSE id END FROM server_run, next_id;
    INSERT INTO witnesses (host, syncs) SELECT name, syncs FROM hosts WHERE state IN ('up', 'unreachable');
    UPDATE fleet SET held = 'its database has lost commits, and its hosts are reporting what they have run';
    PERFORM post(own, 'host', '{}'), ring(host) FROM witnesses;
END $$;

-- An agent that comes back after another took its place is on a copy of the machine, or the other is.
CREATE FUNCTION check_agent(known hosts, calling uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF calling = known.last_agent AND known.lease_until > now() THEN
        PERFORM refuse('denied', format('another machine is in the fleet as %s; on the copy, run `nigh fleet leave --force` '
                                        'while its nigh-fleet is stopped, and invite it under another name', known.name));
    END IF;
    UPDATE hosts SET last_agent = agent, agent = calling WHERE name = known.name;
END $$;

-- Begins a sync, whose request has the host's `syncs`, `seen`, `last_id` and `agent`. Returns NULL, or the whole reply
-- while there is a loss.
CREATE FUNCTION check_in(own text, request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    known hosts := (SELECT hosts FROM hosts WHERE name = own);
    knows_more boolean := (request->>'syncs')::bigint > known.syncs OR (request->>'seen')::bigint > known.fetched;
    is_first boolean := known.server_run IS DISTINCT FROM server_run_name();
    found_at bigint;
BEGIN
    IF is_first THEN
        PERFORM notice_server_run();
        knows_more := knows_more OR known.server_run IS NOT NULL
                                    AND (request->>'last_id')::bigint >= (SELECT first_new_id FROM server_run);
    END IF;
    IF knows_more THEN
        PERFORM open_loss(own, is_first);
    END IF;
    SELECT loss.found_at INTO found_at FROM loss WHERE is_open;
    IF found_at IS NOT NULL AND (knows_more OR is_first) THEN
        INSERT INTO witnesses (host, syncs) VALUES (own, known.syncs) ON CONFLICT DO NOTHING;
        UPDATE loss SET last_id = greatest(last_id, (request->>'last_id')::bigint);
        UPDATE hosts SET syncs = greatest(syncs, (request->>'syncs')::bigint),
                         fetched = greatest(fetched, (request->>'seen')::bigint)
        WHERE name = own;
    END IF;
    IF is_first THEN
        UPDATE hosts SET server_run = server_run_name() WHERE name = own;
        PERFORM post(own, 'host', '{}');
    END IF;
    IF (request->>'agent')::uuid <> known.agent OR known.agent IS NULL AND request ? 'agent' THEN
        PERFORM check_agent(known, (request->>'agent')::uuid);
    END IF;
    IF found_at IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN jsonb_build_object('loss', found_at) || coalesce(
        (SELECT jsonb_build_object('is_awaited', NOT has_reported, 'syncs', syncs) FROM witnesses WHERE host = own), '{}');
END $$;

-- What a sync's reply adds for the next check-in.
CREATE FUNCTION check_in_reply(own text, request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    IF request ? 'audit' THEN
        RETURN (SELECT jsonb_build_object('syncs', max(syncs) FILTER (WHERE name = own), 'roster', jsonb_agg(name ORDER BY name))
                FROM hosts WHERE state IN ('up', 'unreachable') OR name = own);
    END IF;
    RETURN jsonb_build_object('syncs', (SELECT syncs FROM hosts WHERE name = own));
END $$;

-- Why the dispatcher must start nothing, or NULL.
CREATE FUNCTION dispatch_hold() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT held FROM fleet),
                    CASE WHEN awaits_check_ins() THEN 'its database has just started, and some hosts have yet to check in' END);
END $$;

CREATE FUNCTION awaited_hosts() RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT host FROM witnesses JOIN hosts ON name = host
                 WHERE NOT has_reported AND state <> 'removed' AND (SELECT is_open FROM loss) ORDER BY host;
END $$;

-- For `nigh fleet status`; NULL if there has never been one.
CREATE FUNCTION loss_summary() RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT jsonb_build_object(
        'found_at_usec', found_at, 'jobs', greatest(0, last_id - first_new_id + 1), 'attempts', attempts, 'paused', paused,
        'waits_for', ARRAY(SELECT awaited_hosts()),
        'unheard', ARRAY(SELECT host FROM witnesses WHERE NOT has_reported AND NOT is_open ORDER BY host))
        FROM loss);
END $$;

-- Makes each unfinished job's latest reported attempt its live one, unless the dispatcher has seen that to its end. One
-- that is over gets a new n, so that no order which is still waiting can start it again. Returns how many.
CREATE FUNCTION restore_attempts() RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    restored bigint;
BEGIN
    WITH latest AS (
        SELECT DISTINCT ON (job) * FROM reported_attempts WHERE job < (SELECT first_new_id FROM loss)
        ORDER BY job, n DESC, outcome = 'success' IS TRUE DESC, report IS NULL, place
    ), missed AS MATERIALIZED (
        SELECT l.job, l.n + (l.report IS NOT NULL)::integer AS n, l.host, l.may_retry, l.report, l.n > s.n AS is_later,
               l.number, s.attempt - (s.state <> 'queued')::integer AS ended
        FROM latest l JOIN states s USING (job) LEFT JOIN attempts a USING (job)
        WHERE s.ended_at IS NULL
          AND (l.n > s.n OR l.n = s.n AND CASE
                   -- It may have been taken back as never started, or given up as lost.
                   WHEN a.job IS NULL THEN l.number > s.attempt OR l.outcome = 'success'
                   ELSE a.host <> l.host OR l.report IS NOT NULL END)
    ), bound AS (
        INSERT INTO attempts (job, n, host, may_retry) SELECT job, n, host, may_retry FROM missed
        ON CONFLICT (job) DO UPDATE SET n = excluded.n, host = excluded.host, may_retry = excluded.may_retry, order_number = 0
    ), changed AS (
        -- An attempt is counted when its host confirms it. Those in between have failed, as far as anyone can tell.
        UPDATE states s SET state = 'queued', why = 'starting', other = NULL, reason = NULL, retry_at = NULL, host = m.host,
            n = m.n, attempt = greatest(m.number - 1, m.ended), paused = s.paused AND NOT m.is_later, since = usec(now()),
            failures = s.failures + greatest(0, m.number - 1 - m.ended)
        FROM missed m WHERE s.job = m.job
    ), posted AS (
        INSERT INTO inbox (host, kind, body)
        SELECT host, 'reports', jsonb_build_object('sealed', jsonb_agg(report ORDER BY job))
        FROM (SELECT *, (row_number() OVER (ORDER BY job) - 1) / 1000 AS piece FROM missed WHERE report IS NOT NULL) ended
        GROUP BY piece, host ORDER BY piece
    )
    SELECT count(*) INTO restored FROM missed;
    RETURN restored;
END $$;

-- Lifts the hold if no host is awaited any more. The caller has deposed the dispatcher.
CREATE FUNCTION close_loss(own text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- Beyond the ids that only a removed host has seen, or one that lost power.
    margin CONSTANT bigint := 1000000;
    lost loss := (SELECT loss FROM loss WHERE is_open FOR UPDATE);
BEGIN
    IF lost.found_at IS NULL OR EXISTS (SELECT FROM awaited_hosts()) THEN
        RETURN;
    END IF;
    lost.attempts := restore_attempts();
    IF EXISTS (SELECT FROM witnesses WHERE NOT is_whole) THEN
        UPDATE states s SET paused = true
        WHERE ended_at IS NULL AND NOT paused AND job < lost.first_new_id AND NOT EXISTS (SELECT FROM attempts WHERE job = s.job);
        GET DIAGNOSTICS lost.paused = ROW_COUNT;
    END IF;
    UPDATE next_id SET id = (greatest(id, lost.last_id) / margin + 2) * margin;
    UPDATE leader SET order_number = greatest(order_number, (SELECT max(fetched) FROM hosts));
    UPDATE loss SET is_open = false, attempts = lost.attempts, paused = lost.paused;
    DELETE FROM reported_attempts;
    UPDATE fleet SET held = NULL;
    PERFORM post(own, 'host', '{}');
END $$;

-- A host that joined in the lost time may have run jobs too. It gets a row without a role, to be invited again or removed.
CREATE FUNCTION await_roster(roster jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO hosts (name, role)
    SELECT name, 'nigh_none_' || gen_random_uuid() FROM jsonb_array_elements_text(roster) name
    WHERE name ~ '^[a-z0-9][a-z0-9._-]{0,62}$' ON CONFLICT (name) DO NOTHING;
    INSERT INTO witnesses (host, syncs) SELECT name, syncs FROM hosts WHERE roster ? name AND state = 'invited'
    ON CONFLICT DO NOTHING;
END $$;

-- A piece of a host's report. One that is sent twice does no harm.
CREATE FUNCTION nigh.call_report_past(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
BEGIN
    IF request->'is_last' = 'true' THEN
        PERFORM depose();
    END IF;
    PERFORM FROM loss WHERE is_open AND found_at = (request->>'loss')::bigint FOR UPDATE;
    IF NOT FOUND THEN
        RETURN '{}';
    END IF;
    -- An attempt without a number is one of which the host knew nothing.
    INSERT INTO reported_attempts (job, n, host, number, may_retry, outcome, report)
    SELECT job, n, own, coalesce(number, 0), may_retry IS TRUE, outcome, report
    FROM jsonb_to_recordset(request->'attempts')
         AS a (job bigint, n integer, number integer, may_retry boolean, "is" text, outcome text, report jsonb)
    WHERE number > 0 OR "is" = 'handed-back';
    UPDATE loss SET last_id = greatest(last_id, (SELECT max((a->>'job')::bigint) FROM jsonb_array_elements(request->'attempts') a));
    IF request->'is_last' = 'true' THEN
        PERFORM await_roster(request->'roster');
        UPDATE witnesses SET has_reported = true, is_whole = (request->'is_whole')::boolean WHERE host = own;
        PERFORM close_loss(own);
    END IF;
    RETURN '{}';
END $$;
