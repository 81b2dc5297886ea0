-- A host's one call for its work. It always writes, so that it cannot see a commit that a standby lacks.

-- The items of an order; none if it is not one. Only the agent can tell whether it is genuine.
CREATE FUNCTION order_items(body text) RETURNS SETOF jsonb LANGUAGE plpgsql IMMUTABLE ROWS 10 AS $$
BEGIN
    RETURN QUERY SELECT jsonb_path_query(body::jsonb, '$.items[*] ? (@.job > 0 && @.job < 9e18)');
EXCEPTION WHEN data_exception THEN
    RETURN;
END $$;

-- Returns the host's state, whose row stays locked.
CREATE FUNCTION renew_lease(own text, request jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    now_state text;
    has_news boolean := false;
BEGIN
    IF request ? 'terms' THEN
        -- The other hosts could not parse a reply that has them.
        IF request->'terms' @? 'strict $.** ? (@.type() == "number" && @.abs() > 9223372036854775807)' THEN
            PERFORM refuse('invalid', 'the host''s terms have a number that is out of range');
        END IF;
        UPDATE hosts SET terms = request->'terms', state = CASE state WHEN 'invited' THEN 'up' ELSE state END
        WHERE name = own AND (terms IS DISTINCT FROM request->'terms' OR state = 'invited');
        has_news := FOUND;
    END IF;
    UPDATE hosts SET lease_until = clock_timestamp() + (SELECT lease FROM fleet), syncs = syncs + 1,
        local_use = coalesce(request->'local', local_use)
    WHERE name = own RETURNING state INTO now_state;
    IF has_news OR now_state = 'unreachable' THEN
        PERFORM post(own, 'host', '{}');
    END IF;
    RETURN now_state;
END $$;

-- The jobs that those orders name with their seals, and their origins.
CREATE FUNCTION ordered_jobs(own text, fetched jsonb, known_origin text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT (item->'job')::bigint FROM jsonb_array_elements(fetched) o, order_items(o->>'body') item
                          WHERE item ? 'seal' AND jsonb_typeof(item->'job') = 'number');
    named jsonb;
    digests text[];
BEGIN
    SELECT jsonb_object_agg(id, jsonb_build_object(
               'user', username, 'spec', spec, 'origin', origin, 'seal', seal, 'submitted_at', submitted_at,
               'requeues', requeues, 'allowed', allowed, 'facts', (SELECT facts FROM states WHERE job = id),
               'n', (SELECT n FROM attempts WHERE job = id AND host = own))),
           array_agg(origin) FILTER (WHERE origin IS DISTINCT FROM known_origin)
    INTO named, digests FROM jobs WHERE id = ANY (ids);
    IF digests IS NULL THEN
        RETURN jsonb_build_object('jobs', named);
    END IF;
    RETURN jsonb_build_object(
        'jobs', named, 'origins', (SELECT jsonb_object_agg(digest, sealed) FROM origins WHERE digest = ANY (digests)));
END $$;

-- Being STABLE, it reads one snapshot: each live attempt has had its order by the time that it is listed.
CREATE FUNCTION fetch_orders(own text, request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    most CONSTANT integer := 32;
    most_bytes CONSTANT integer := 4 << 20;
    fetched jsonb;
    has_more boolean;
    reply jsonb := '{}';
BEGIN
    SELECT jsonb_agg(jsonb_build_object('number', number, 'body', body, 'seal', seal) ORDER BY number)
               FILTER (WHERE before < most_bytes),
           count(*) = most OR max(before) >= most_bytes
    INTO fetched, has_more
    FROM (SELECT *, sum(bytes) OVER (ORDER BY number) - bytes AS before FROM (
        SELECT * FROM orders WHERE host = own AND number > (request->>'seen')::bigint ORDER BY number LIMIT most) next) o;
    IF fetched IS NOT NULL THEN
        reply := jsonb_build_object('orders', fetched, 'more', has_more) || ordered_jobs(own, fetched, request->>'origin');
    END IF;
    IF request->'held' <> '[]' THEN
        reply := reply || jsonb_build_object('dead', (
            SELECT jsonb_agg(held) FROM jsonb_array_elements(request->'held') held
            WHERE (SELECT n FROM attempts WHERE job = (held->>0)::bigint AND host = own) IS DISTINCT FROM (held->>1)::bigint));
    END IF;
    IF request ? 'audit' THEN
        reply := reply || jsonb_build_object('live', (
            SELECT coalesce(jsonb_agg(jsonb_build_array(job, n)), '[]') FROM attempts WHERE host = own));
    END IF;
    RETURN reply;
END $$;

-- The request has `taken` and `seen`, the highest orders that the host has stored and fetched; `refused`, those that were
-- not genuine; `held`, its unfinished attempts as [job, n]; `reports`, sealed; `origin`, the digest of one that it has; and,
-- when they have changed, its `terms` and its `local` use. With `audit`, the reply lists all of its live attempts.
CREATE FUNCTION nigh.sync(request jsonb) RETURNS jsonb LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    own text := me();
    hold jsonb := check_in(own, request);
    now_state text := renew_lease(own, request);
    reply jsonb := '{}';
BEGIN
    IF hold IS NOT NULL THEN
        RETURN hold;
    END IF;
    IF request ?| ARRAY['reports', 'local'] THEN
        PERFORM post(own, 'reports', jsonb_build_object(
            'sealed', CASE WHEN request ? 'reports' THEN jsonb_build_array(request->'reports') END, 'local', request->'local'));
    END IF;
    DELETE FROM orders WHERE host = own AND number <= (request->>'taken')::bigint;
    IF request ? 'refused' THEN
        DELETE FROM orders WHERE host = own AND request->'refused' @> to_jsonb(number);
    END IF;
    -- The dispatcher calls it up again once it has taken away the attempts that are lost. Until then its fence stays.
    IF now_state <> 'unreachable' THEN
        reply := fetch_orders(own, request);
    END IF;
    -- By this the dispatcher knows that a later order cannot have started anything.
    IF reply ? 'orders' THEN
        UPDATE hosts SET fetched = greatest(fetched, (reply->'orders'-> -1 ->>'number')::bigint) WHERE name = own;
    END IF;
    RETURN reply || check_in_reply(own, request) || jsonb_build_object(
        'is_up', now_state = 'up', 'lease_usec', (SELECT (extract(epoch FROM lease) * 1000000)::bigint FROM fleet));
END $$;
