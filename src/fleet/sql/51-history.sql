-- Keeps the tables bounded.

-- Each user's jobs in the order of their ends, a round's in one row. Those that never started are a series of their
-- own, in which `through` counts the jobs up to and with this row's.
CREATE TABLE ends (
    username text,
    started boolean,
    through bigint,
    at timestamptz NOT NULL DEFAULT now(),
    jobs bigint[] NOT NULL,
    PRIMARY KEY (username, started, through)
);

-- Jobs that are past the history, and whose --notify or --cleanup still needs their rows.
CREATE TABLE overdue (job bigint PRIMARY KEY);

CREATE FUNCTION prune_jobs(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    needed bigint[] := ARRAY(SELECT job FROM announcements WHERE job = ANY (ids) AND is_announcing(job));
BEGIN
    INSERT INTO overdue SELECT unnest(needed) ON CONFLICT DO NOTHING;
    ids := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(needed));
    IF ids <> '{}' THEN
        PERFORM forget_jobs(ids);
        DELETE FROM overdue WHERE job = ANY (ids);
    END IF;
END $$;

-- Each of the rows is [user, started, ids].
CREATE FUNCTION note_ends(rows jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ends (username, started, through, jobs)
    SELECT r->>0, (r->1)::boolean, jsonb_array_length(r->2) + coalesce(
        (SELECT max(through) FROM ends WHERE username = r->>0 AND started = (r->1)::boolean), 0), id_list(r->2)
    FROM jsonb_array_elements(rows) r;
END $$;

CREATE FUNCTION count_ends(who text, series boolean) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT max(through) FROM ends WHERE username = who AND started = series) -
                    (SELECT through - cardinality(jobs) FROM ends WHERE username = who AND started = series
                     ORDER BY through LIMIT 1), 0);
END $$;

-- Forgets about `most` of a series' oldest jobs, but not the last `kept`. Each stays for a minute after its end, for
-- those who wait for it. Returns how many.
CREATE FUNCTION prune_series(who text, series boolean, kept bigint, most integer) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    last bigint := (SELECT max(through) FROM ends WHERE username = who AND started = series) - kept;
    ids bigint[];
BEGIN
    last := least(last, (SELECT min(through) FROM ends WHERE username = who AND started = series) + most);
    WITH gone AS (
        DELETE FROM ends WHERE username = who AND started = series AND through <= last AND at < now() - interval '1 min'
        RETURNING jobs)
    SELECT array_agg(job) INTO ids FROM gone, unnest(jobs) job;
    IF ids IS NOT NULL THEN
        PERFORM prune_jobs(ids);
    END IF;
    RETURN coalesce(cardinality(ids), 0);
END $$;

-- As on one host, jobs that never started go first while they are more than a thousandth of the history.
CREATE FUNCTION prune_history(limits jsonb, most integer) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    who text := (SELECT min(username) FROM ends);
    history bigint;
    done integer := 0;
BEGIN
    WHILE who IS NOT NULL AND done < most LOOP
        history := coalesce(whole(limits->'users'->who->'history'), whole(limits->'default'->'history'), 100000);
        done := done + prune_series(who, false, greatest(history - count_ends(who, true), history / 1000), most - done);
        IF done < most THEN
            done := done + prune_series(who, true, history - least(count_ends(who, false), history / 1000), most - done);
        END IF;
        who := (SELECT min(username) FROM ends WHERE username > who);
    END LOOP;
    RETURN done;
END $$;

CREATE INDEX origins_by_use ON origins (used_at);

-- One that is still in use is marked so, and is not looked at again for as long.
CREATE FUNCTION prune_origins(most integer) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    idle text[] := ARRAY(SELECT digest FROM origins WHERE used_at < now() - interval '10 min'
                         ORDER BY used_at LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM origins WHERE digest = ANY (idle) AND NOT EXISTS (SELECT FROM jobs WHERE origin = digest OFFSET 0);
    UPDATE origins SET used_at = now() WHERE digest = ANY (idle);
    RETURN cardinality(idle);
END $$;

CREATE FUNCTION prune_news(most integer) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    last bigint := least((SELECT min(round) FROM news) + most, (SELECT max(round) FROM news));
    done integer;
BEGIN
    DELETE FROM news WHERE round < last AND at < now() - interval '3 min';
    GET DIAGNOSTICS done = ROW_COUNT;
    RETURN done;
END $$;

-- One small piece, by the caller's limits. The reply says whether there is "more".
CREATE FUNCTION nigh.prune(request jsonb) RETURNS jsonb LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    own text := me();
    most constant integer := 500;
BEGIN
    PERFORM sweep_reservations();
    PERFORM prune_jobs(ARRAY(SELECT job FROM overdue WHERE NOT is_announcing(job) ORDER BY job LIMIT most));
    PERFORM release_waiters(name, '{}') FROM hosts WHERE state = 'removed';
    DELETE FROM orders WHERE host = ANY (ARRAY(SELECT name FROM hosts WHERE state = 'removed'));
    RETURN jsonb_build_object('more', most <= greatest(
        prune_history((SELECT terms->'limits' FROM hosts WHERE name = own), most), prune_origins(most), prune_news(most)));
END $$;

-- These turn over many times a minute, or have an index whose front every round reads. So they are vacuumed after a
-- number of changes, and not a part of their size; without pauses; and without the lock that shortening them takes.
DO $$
DECLARE
    busy text;
BEGIN
    FOREACH busy IN ARRAY ARRAY['leader', 'inbox', 'attempts', 'orders', 'news', 'ends', 'states'] LOOP
        EXECUTE format('ALTER TABLE %I SET (autovacuum_vacuum_scale_factor = %s, autovacuum_vacuum_threshold = 1000,'
                       ' autovacuum_vacuum_cost_delay = 0, vacuum_index_cleanup = on, vacuum_truncate = off)',
                       busy, CASE busy WHEN 'states' THEN 0.02 ELSE 0 END);
    END LOOP;
END $$;
