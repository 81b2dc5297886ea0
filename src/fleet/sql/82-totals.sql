-- Counts of jobs, running totals and bills, kept so that no answer has to visit every job.

-- The kind `jobs` counts the kept jobs by state, and `subject` and `account` the unfinished ones with that label.
-- The kind `total` outlasts the jobs.
CREATE TABLE tallies (
    kind text,
    username text,
    label bytea,
    name text,
    amount bigint NOT NULL,
    PRIMARY KEY (kind, username, label, name)
) WITH (fillfactor = 50);

-- What is yet to be added to them. Writers only insert here, so none waits for another.
CREATE TABLE tally_changes (LIKE tallies)
WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE VIEW all_tallies AS SELECT * FROM tallies UNION ALL SELECT * FROM tally_changes;

-- By the day in UTC on which an attempt ended. An account of '' is the user's own.
CREATE TABLE bills (
    day date,
    username text,
    host text,
    account bytea,
    attempts bigint NOT NULL,
    cpu_usec bigint NOT NULL,
    charge bigint NOT NULL,
    PRIMARY KEY (day, username, host, account)
) WITH (fillfactor = 70);

CREATE FUNCTION cpu_of(facts jsonb) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN CASE WHEN jsonb_typeof(facts->'cpu_usec') = 'number'
            THEN least(greatest((facts->'cpu_usec')::numeric, 0), 1e15)::bigint ELSE 0 END;

CREATE FUNCTION is_unfinished(state text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN state IN ('queued', 'running', 'frozen');

-- So many jobs with these labels have come into a state, or have left it.
CREATE FUNCTION tallies_of(username text, subject bytea, account bytea, state text, count bigint)
RETURNS SETOF tally_changes LANGUAGE sql IMMUTABLE BEGIN ATOMIC
    SELECT kind, username, label, state, count
    FROM (VALUES ('jobs', ''::bytea), ('subject', subject), ('account', account)) labels (kind, label)
    WHERE label IS NOT NULL AND (kind = 'jobs' OR is_unfinished(state));
END;

CREATE FUNCTION tally_submitted() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    INSERT INTO tally_changes
    SELECT t.* FROM (SELECT j.username, j.subject, j.account, s.state, count(*)
                     FROM added s, LATERAL (SELECT * FROM jobs WHERE id = s.job OFFSET 0) j GROUP BY 1, 2, 3, 4) g,
                    tallies_of(g.username, g.subject, g.account, g.state, g.count) t;
    RETURN NULL;
END $$;

-- The old rows and the new have no index, so they are grouped, and not joined.
CREATE FUNCTION tally_changed() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    WITH moved AS (
        SELECT job, state, sum(sign) AS sign, max(cpu) AS cpu, bool_or(displaced) AS displaced
        FROM (SELECT job, state, 1 AS sign, cpu_of(facts) AS cpu, why = 'displaced' AS displaced FROM later
              UNION ALL SELECT job, state, -1, 0, false FROM earlier) rows
        GROUP BY job, state HAVING sum(sign) <> 0
    ), grouped AS (
        SELECT j.username, j.subject, j.account, m.state, sum(sign)::bigint AS count, sum(sign * cpu)::bigint AS cpu,
               count(*) FILTER (WHERE displaced) AS displaced
        FROM moved m, LATERAL (SELECT * FROM jobs WHERE id = m.job OFFSET 0) j GROUP BY 1, 2, 3, 4
    )
    INSERT INTO tally_changes
    SELECT t.* FROM grouped g, tallies_of(g.username, g.subject, g.account, g.state, g.count) t WHERE g.count <> 0
    UNION ALL
    SELECT 'total', username, '', name, amount
    FROM grouped, LATERAL (VALUES (state, count), ('cpu_usec', cpu), ('preemptions', displaced),
                                  ('wasted_usec', CASE WHEN state <> 'done' THEN cpu END)) totals (name, amount)
    WHERE amount > 0 AND is_unfinished(state) = (name = 'preemptions');
    RETURN NULL;
END $$;

CREATE TRIGGER tally_submitted AFTER INSERT ON states REFERENCING NEW TABLE AS added
EXECUTE FUNCTION tally_submitted();
CREATE TRIGGER tally_changed AFTER UPDATE ON states REFERENCING OLD TABLE AS earlier NEW TABLE AS later
EXECUTE FUNCTION tally_changed();

CREATE FUNCTION tally_revised() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    -- No round may be counting it under its old labels.
    PERFORM FROM leader FOR SHARE;
    INSERT INTO tally_changes
    SELECT t.* FROM states s, LATERAL (
        SELECT * FROM tallies_of(OLD.username, OLD.subject, OLD.account, s.state, -1)
        UNION ALL SELECT * FROM tallies_of(NEW.username, NEW.subject, NEW.account, s.state, 1)) t
    WHERE s.job = NEW.id AND t.kind <> 'jobs';
    RETURN NULL;
END $$;

CREATE TRIGGER tally_revised AFTER UPDATE ON jobs FOR EACH ROW
WHEN ((OLD.subject, OLD.account) IS DISTINCT FROM (NEW.subject, NEW.account)) EXECUTE FUNCTION tally_revised();

-- Only the dispatcher calls this and the next.
CREATE FUNCTION fold_tallies() RETURNS void LANGUAGE plpgsql SET enable_seqscan = on AS $$
DECLARE
    emptied tid[];
BEGIN
    WITH taken AS (DELETE FROM tally_changes RETURNING *), folded AS (
        INSERT INTO tallies AS t
        SELECT kind, username, label, name, sum(amount) FROM taken GROUP BY 1, 2, 3, 4 HAVING sum(amount) <> 0
        ON CONFLICT (kind, username, label, name) DO UPDATE SET amount = t.amount + excluded.amount
        RETURNING ctid, amount)
    SELECT array_agg(ctid) INTO emptied FROM folded WHERE amount = 0;
    DELETE FROM tallies WHERE ctid = ANY (emptied);
END $$;

-- As on one host, a user's further accounts on a day with 10,000 rows go to their own.
CREATE FUNCTION add_charges(charges jsonb) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    today date := now() AT TIME ZONE 'UTC';
BEGIN
    INSERT INTO bills AS b
    SELECT today, c.username, c.host,
           CASE WHEN EXISTS (SELECT FROM bills
                             WHERE (day, username, host, account) = (today, c.username, c.host, label(c.account)))
                  OR (SELECT count(*) FROM bills WHERE (day, username) = (today, c.username)) < 10000
                THEN label(c.account) ELSE '' END,
           count(*), sum(c.cpu_usec), sum(c.charge)
    FROM jsonb_to_recordset(charges) AS c (username text, host text, account text, cpu_usec bigint, charge bigint)
    GROUP BY 2, 3, 4
    ON CONFLICT (day, username, host, account) DO UPDATE
    SET attempts = b.attempts + excluded.attempts, cpu_usec = b.cpu_usec + excluded.cpu_usec,
        charge = b.charge + excluded.charge;
END $$;

-- What follows answers for the request's "user", or for all; see reaches().

CREATE FUNCTION tally_sums(request jsonb, wanted text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT jsonb_object_agg(name, amount) FROM (
        SELECT name, sum(amount) AS amount FROM all_tallies
        WHERE kind = wanted AND (request->>'user' IS NULL OR username = request->>'user') GROUP BY name) sums);
END $$;

-- A row for each user and label that has unfinished jobs. The request's "label" picks one.
CREATE FUNCTION tally_rows(request jsonb, wanted text) RETURNS jsonb LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    one_user text := request->>'user';
    one_label bytea := label(request->>'label');
BEGIN
    RETURN (SELECT jsonb_agg(to_jsonb(counts)) FROM (
        SELECT username AS "user", label_text(label) AS label,
               coalesce(sum(amount) FILTER (WHERE name = 'queued'), 0) AS queued,
               coalesce(sum(amount) FILTER (WHERE name = 'running'), 0) AS running,
               coalesce(sum(amount) FILTER (WHERE name = 'frozen'), 0) AS frozen
        FROM all_tallies t
        WHERE kind = wanted AND is_unfinished(name) AND (one_user IS NULL OR username = one_user)
          AND (one_label IS NULL OR t.label = one_label)
        GROUP BY username, t.label HAVING sum(amount) > 0) counts);
END $$;

-- What the started jobs on the other hosts that are up hold. The resource '' stands for slots. A host knows better
-- what is held on itself.
CREATE FUNCTION held_elsewhere(own text) RETURNS TABLE (job bigint, username text, subject bytea, resource text, count bigint)
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY
    SELECT a.job, j.username, j.subject, held.resource, held.count
    FROM attempts a,
         LATERAL (SELECT state FROM states s WHERE s.job = a.job AND state <> 'queued' OFFSET 0) s,
         LATERAL (SELECT jobs.username, jobs.subject, replace(spec, '\u0000', '\u0001')::jsonb AS spec
                  FROM jobs WHERE id = a.job OFFSET 0) j,
         LATERAL (SELECT '' AS resource, coalesce((j.spec->>'cpus')::bigint, 1) AS count WHERE s.state = 'running'
                  UNION ALL SELECT split_part(want, '=', 1), split_part(want, '=', 2)::bigint
                  FROM jsonb_array_elements_text(j.spec->'resource') want) held
    WHERE a.host = ANY (ARRAY(SELECT name FROM hosts WHERE state = 'up' AND name <> own));
END $$;

-- The slots and resources of those hosts. The jobs that hold a resource are listed if the request reaches them.
CREATE FUNCTION stock_elsewhere(request jsonb, own text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH held AS MATERIALIZED (SELECT * FROM held_elsewhere(own)),
        stock AS (
            SELECT s.key AS name, sum(s.value::numeric) AS count
            FROM hosts h, jsonb_each(coalesce(h.terms->'resources', '{}') || jsonb_build_object('', h.terms->'slots')) s
            WHERE h.state = 'up' AND h.name <> own AND jsonb_typeof(s.value) = 'number' GROUP BY 1)
        SELECT jsonb_build_object(
            'stock', (SELECT jsonb_agg(jsonb_build_object(
                'name', name, 'count', count, 'used', (SELECT coalesce(sum(count), 0) FROM held WHERE resource = name),
                'jobs', (SELECT jsonb_agg(job ORDER BY job) FROM held
                         WHERE resource = name AND name <> '' AND reaches(request, username, subject))) ORDER BY name)
                FROM stock),
            'holders', (SELECT jsonb_agg(to_jsonb(h)) FROM (
                SELECT username AS "user", resource AS name, sum(count) AS count FROM held
                WHERE request->'everyone' = 'true' OR username = request->>'user' GROUP BY 1, 2) h)));
END $$;

CREATE FUNCTION fleet_summary() RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_build_object('dispatcher', dispatcher_host(), 'held', (SELECT held FROM fleet), 'hosts', (
        SELECT jsonb_object_agg(state, count) FROM (
            SELECT CASE WHEN state = 'up' AND draining THEN 'draining' ELSE state END AS state, count(*)
            FROM hosts GROUP BY 1) counts));
END $$;

-- Nothing keeps the counts of a subject's ended jobs.
CREATE FUNCTION jobs_by_state(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF request->>'confined' IS NULL THEN
        RETURN tally_sums(request, 'jobs');
    END IF;
    RETURN (SELECT jsonb_object_agg(state, count) FROM (
        SELECT s.state, count(*) FROM jobs j, LATERAL (SELECT state FROM states WHERE job = j.id OFFSET 0) s
        WHERE j.username = request->>'user' AND j.subject = label(request->>'confined') GROUP BY 1) counts);
END $$;

CREATE FUNCTION nigh.call_status(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
BEGIN
    RETURN fleet_summary() || (stock_elsewhere(request, own) - 'holders')
        || jsonb_build_object('jobs', jobs_by_state(request), 'totals', tally_sums(request, 'total'));
END $$;

-- Accounts are named after people, so only those of the request's "owner" are given.
CREATE FUNCTION nigh.call_metrics(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
BEGIN
    RETURN fleet_summary() || (stock_elsewhere(request, '') - 'holders')
        || jsonb_build_object('jobs', jobs_by_state(request), 'totals', tally_sums(request, 'total'),
            'account_jobs', CASE WHEN request ? 'owner'
                                 THEN tally_rows(jsonb_build_object('user', request->'owner'), 'account') END,
            'account_use', (SELECT jsonb_agg(to_jsonb(used)) FROM (
                SELECT label_text(account) AS label, sum(cpu_usec) AS cpu_usec FROM bills
                WHERE day = (now() AT TIME ZONE 'UTC')::date AND username = request->>'owner' AND account <> ''
                GROUP BY account) used));
END $$;

CREATE FUNCTION nigh.call_resources(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
BEGIN
    RETURN stock_elsewhere(request, own);
END $$;

CREATE FUNCTION nigh.call_queue(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
BEGIN
    RETURN fleet_summary() || stock_elsewhere(request, own) || jsonb_build_object('users', tally_rows(request, 'jobs'));
END $$;

CREATE FUNCTION nigh.call_labels(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    PERFORM me();
    RETURN jsonb_build_object('rows', tally_rows(request, request->>'kind'));
END $$;

-- Days count from 1970. The fleet's jobs are in no pool.
CREATE FUNCTION nigh.call_bill(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
    key text := request->>'by';
    first date := DATE '1970-01-01' + least((request->>'first')::bigint, 3000000)::integer;
    last date := DATE '1970-01-01' + least((request->>'last')::bigint, 3000000)::integer;
BEGIN
    RETURN jsonb_build_object('rows', (SELECT jsonb_agg(jsonb_strip_nulls(to_jsonb(sums))) FROM (
        SELECT CASE WHEN key = 'user' THEN username END AS "user",
               label_text(CASE key WHEN 'account' THEN account WHEN 'host' THEN convert_to(host, 'UTF8')
                                   WHEN 'day' THEN convert_to(to_char(day, 'YYYY-MM-DD'), 'UTF8')
                                   WHEN 'month' THEN convert_to(to_char(day, 'YYYY-MM'), 'UTF8') END) AS label,
               sum(attempts) AS attempts, sum(cpu_usec) AS cpu_usec, sum(charge) AS charge
        FROM bills WHERE day BETWEEN first AND last AND (request->>'user' IS NULL OR username = request->>'user')
        GROUP BY 1, 2) sums));
END $$;
