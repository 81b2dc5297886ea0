-- List, Select and Latest.

-- The ids that a page is chosen from, rising. Only the user and unfinished jobs have an index, which every job pays
-- for, so a call looks at no more than `most` jobs instead.
CREATE FUNCTION candidates(request jsonb, after bigint, through bigint, most integer) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF request ? 'ids' THEN
        RETURN ARRAY(
            SELECT DISTINCT s.job FROM unnest(id_list(request->'ids')) n (id), LATERAL (
                SELECT job FROM states
                WHERE job >= greatest(n.id, after + 1) AND job <= least(through, coalesce(
                    (SELECT last FROM arrays a WHERE a.id = n.id AND reaches(request, a.username, NULL)), n.id))
                ORDER BY job LIMIT most) s
            ORDER BY 1 LIMIT most);
    ELSIF request->'states' <@ '["queued", "running", "frozen"]' THEN
        RETURN ARRAY(SELECT job FROM states WHERE job > after AND job <= through AND ended_at IS NULL
                     ORDER BY job LIMIT most);
    ELSIF request->>'user' IS NOT NULL THEN
        RETURN ARRAY(SELECT id FROM jobs WHERE username = request->>'user' AND id > after AND id <= through
                     ORDER BY username, id LIMIT most);
    END IF;
    RETURN ARRAY(SELECT job FROM states WHERE job > after AND job <= through ORDER BY job LIMIT most);
END $$;

-- The first `room` jobs that a request's filters let through, and the id to go on after, which is NULL at the end.
-- With "fold" an array takes the place of its tasks, except of those that are named by themselves.
CREATE FUNCTION find_page(request jsonb, after bigint, through bigint, room integer, OUT ids bigint[], OUT next bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    most constant integer := 5000;
    bytes_left bigint := (request->>'bytes')::bigint;
    looked_at bigint[] := candidates(request, after, through, most);
    filter jsonb := request - 'ids';
    named bigint[] := id_list(request->'ids');
    folds boolean := request->'fold' = 'true' AND request->>'confined' IS NULL;
    covered bigint := after;
    match record;
BEGIN
    IF request->>'host' IS NOT NULL AND NOT EXISTS (SELECT FROM hosts WHERE name = request->>'host') THEN
        PERFORM refuse('not-found', format('the fleet has no host "%s"; `nigh host list` shows them',
            request->>'host'));
    END IF;
    ids := '{}';
    FOR match IN
        SELECT c.id, j.array_id, octet_length(j.spec) AS bytes
        FROM unnest(looked_at) c (id),
             LATERAL (SELECT * FROM states WHERE job = c.id OFFSET 0) s,
             LATERAL (SELECT * FROM jobs WHERE id = c.id OFFSET 0) j
        WHERE reaches(filter, j.username, j.subject)
          AND (NOT filter ? 'states' OR filter->'states' ? s.state)
          AND (NOT filter ? 'for' OR j.subject = label(filter->>'for'))
          AND (NOT filter ? 'name' OR j.name = label(filter->>'name'))
          AND (NOT filter ? 'kind' OR j.kind = label(filter->>'kind'))
          AND (NOT filter ? 'account' OR j.account = label(filter->>'account'))
          AND (NOT filter ? 'host' OR shown_host(s) = filter->>'host')
    LOOP
        CONTINUE WHEN match.id <= covered;
        IF cardinality(ids) = room OR bytes_left < 0 THEN
            next := covered;
            RETURN;
        END IF;
        bytes_left := bytes_left - match.bytes;
        IF folds AND match.array_id IS NOT NULL AND (named IS NULL OR match.array_id = ANY (named)) THEN
            ids := ids || match.array_id;
            covered := (SELECT last FROM arrays WHERE id = match.array_id);
        ELSE
            ids := ids || match.id;
            covered := match.id;
        END IF;
    END LOOP;
    next := CASE WHEN cardinality(looked_at) = most THEN greatest(looked_at[most], covered) END;
END $$;

CREATE FUNCTION nigh.call_list(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    scope jsonb := request - 'ids';
    page record := find_page(request, (request->>'after')::bigint, (request->>'through')::bigint,
                             (request->>'limit')::integer);
BEGIN
    RETURN jsonb_build_object('next', page.next, 'rows',
        (SELECT coalesce(jsonb_agg(row_of(scope, id) ORDER BY id), '[]') FROM unnest(page.ids) id));
END $$;

-- The reply's "reserved" is the first id of a submission that is not accepted yet.
CREATE FUNCTION nigh.call_select(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    after bigint := (request->>'after')::bigint;
    through bigint := least((request->>'through')::bigint, greatest((SELECT max(job) FROM states), after));
    page record;
BEGIN
    IF request->'whole_arrays' = 'true' THEN
        through := greatest(through, (
            SELECT last FROM (SELECT * FROM arrays WHERE id > after AND id <= through ORDER BY id DESC LIMIT 1) a
            WHERE reaches(request, a.username, NULL)));
    END IF;
    page := find_page(request, after, through, 5000);
    RETURN jsonb_build_object('ids', page.ids, 'next', page.next, 'through', through,
                              'reserved', first_reserved(request->>'user'));
END $$;

CREATE FUNCTION nigh.call_array(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    PERFORM me();
    RETURN coalesce((SELECT jsonb_build_object('last', last, 'indices', indices) FROM arrays
                     WHERE id = (request->>'id')::bigint AND reaches(request, username, NULL)), '{}');
END $$;

CREATE FUNCTION nigh.call_latest(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    PERFORM me();
    RETURN coalesce((
        SELECT jsonb_build_object('id', coalesce(array_id, id), 'submitted_at', submitted_at) FROM jobs
        WHERE username = request->>'user' AND EXISTS (SELECT FROM states WHERE job = id OFFSET 0)
        ORDER BY username DESC, id DESC LIMIT 1), '{}');
END $$;
