-- Encrypted requests and replies between agents, each kept until its recipient fetches it. None is worth keeping
-- through a crash, so writing one waits for no disk and no standby.
CREATE UNLOGGED TABLE letters (
    sender text NOT NULL,
    recipient text NOT NULL,
    nonce text NOT NULL,
    is_reply boolean NOT NULL,
    sealed text NOT NULL,
    sent_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
ALTER TABLE letters ALTER sealed SET STORAGE EXTERNAL;
CREATE INDEX letters_by_recipient ON letters (recipient);
CREATE INDEX letters_by_age ON letters (sent_at);

-- Letters have a doorbell of their own, so that they cause no sync.
CREATE FUNCTION nigh.listen_for_letters(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
BEGIN
    EXECUTE format('LISTEN %I', (SELECT 'nigh_letters_' || number FROM hosts WHERE name = own));
    RETURN jsonb_build_object('has_letters', EXISTS (SELECT FROM letters WHERE recipient = own));
END $$;

-- Posts "letters" and fetches the host's own. "returned" has its requests that cannot be delivered, or that have lain
-- for too long. No row is waited for, so two hosts cannot deadlock.
CREATE FUNCTION nigh.call_exchange_letters(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
    overdue timestamptz := clock_timestamp() - interval '2.5 s';
    is_full boolean := (SELECT count(*) FROM letters WHERE sender = own) >= 10000;
    bells integer[];
    refused jsonb;
    unfetched jsonb;
    fetched jsonb;
BEGIN
    WITH given AS MATERIALIZED (
        SELECT l.*, h.number,
               CASE WHEN h.name IS NULL OR h.state = 'removed' THEN 'removed'
                    WHEN h.state = 'unreachable' AND NOT l.is_reply THEN 'unreachable'
                    WHEN is_full THEN 'full' END AS why
        FROM jsonb_to_recordset(request->'letters') AS l (recipient text, nonce text, is_reply boolean, sealed text)
        LEFT JOIN hosts h ON h.name = l.recipient
    ), posted AS (
        INSERT INTO letters (sender, recipient, nonce, is_reply, sealed)
        SELECT own, recipient, nonce, is_reply, sealed FROM given WHERE why IS NULL
    )
    SELECT jsonb_agg(jsonb_build_object('nonce', nonce, 'why', why)) FILTER (WHERE why IS NOT NULL AND NOT is_reply),
           array_agg(DISTINCT number) FILTER (WHERE why IS NULL)
    INTO refused, bells FROM given;
    PERFORM pg_notify('nigh_letters_' || number, '') FROM unnest(bells) AS number;

    WITH gone AS (
        DELETE FROM letters WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM letters
            WHERE sent_at < overdue AND (sender = own AND NOT is_reply OR sent_at < overdue - interval '1 min')
            FOR UPDATE SKIP LOCKED))
        RETURNING sender, nonce, is_reply
    )
    SELECT jsonb_agg(jsonb_build_object('nonce', nonce, 'why', 'silent')) INTO unfetched
    FROM gone WHERE sender = own AND NOT is_reply;

    WITH taken AS (
        DELETE FROM letters WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM letters WHERE recipient = own LIMIT 16 FOR UPDATE SKIP LOCKED))
        RETURNING sender, nonce, is_reply, sealed
    )
    SELECT jsonb_agg(taken) INTO fetched FROM taken;

    RETURN jsonb_build_object('letters', coalesce(fetched, '[]'),
                              'has_more', coalesce(jsonb_array_length(fetched), 0) = 16,
                              'returned', coalesce(refused, '[]') || coalesce(unfetched, '[]'));
END $$;

CREATE FUNCTION nigh.call_find_dispatcher(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    PERFORM me();
    RETURN jsonb_build_object('host', dispatcher_host());
END $$;

-- Where a job's latest attempt ran, even if it waits for another, and where earlier ones did.
CREATE FUNCTION nigh.call_last_host(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM me();
    RETURN coalesce((
        SELECT jsonb_build_object('earlier', earlier_hosts, 'host', coalesce(
            CASE WHEN state = 'queued' THEN earlier_hosts[cardinality(earlier_hosts)] END, host))
        FROM states WHERE job = (request->>'id')::bigint), '{}');
END $$;

-- The unfinished jobs among those that a signal names, and the first id that names none. A started task comes with its
-- seal, which shows that it is of the array that was named.
CREATE FUNCTION nigh.call_signal_targets(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM me();
    RETURN (
        SELECT jsonb_build_object(
            'missing', min(named) FILTER (WHERE job IS NULL),
            'rows', jsonb_agg(
                CASE WHEN state = 'queued' THEN jsonb_build_object('id', job, 'state', state)
                     WHEN job = named THEN (SELECT brief_row(s) FROM states s WHERE s.job = n.job)
                     ELSE (SELECT job_row(j, s) FROM jobs j, states s WHERE j.id = n.job AND s.job = n.job) END
                ORDER BY job) FILTER (WHERE request->'states' ? state))
        FROM named_jobs(request) n);
END $$;
