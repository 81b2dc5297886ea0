-- Listing, draining and removing hosts, and the state of the whole fleet.

CREATE FUNCTION host_rows(with_removed boolean) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(jsonb_build_object(
                       'name', name,
                       -- Without a dispatcher nobody marks it.
                       'state', CASE WHEN state = 'up' AND lease_until < now() THEN 'unreachable' ELSE state END,
                       'draining', draining OR terms->'draining' IS NOT DISTINCT FROM 'true',
                       'is_dispatcher', name IS NOT DISTINCT FROM dispatcher_host(),
                       'version', version, 'jobs', coalesce(bound.count, 0),
                       'slots', terms->'slots', 'memory_bytes', terms->'memory_bytes', 'resources', terms->'resources',
                       'speed', terms->'speed', 'price', terms->'price',
                       'silent_usec', usec(now()) - usec(lease_until - (SELECT lease FROM fleet)),
                       'slots_used', 0, 'resources_used', '{}'::jsonb) || coalesce(used.usage, '{}') ORDER BY name), '[]')
            FROM hosts LEFT JOIN (SELECT host, count(*) FROM attempts GROUP BY host) bound ON bound.host = name
                       LEFT JOIN host_usage() used ON used.host = name
            WHERE with_removed OR state <> 'removed');
END $$;

CREATE FUNCTION nigh.call_hosts(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    PERFORM me();
    RETURN jsonb_build_object('hosts', host_rows(coalesce((request->'all')::boolean, false)));
END $$;

-- Anyone can count the standbys, but only pg_monitor's members see which of them are synchronous.
CREATE FUNCTION replication() RETURNS jsonb LANGUAGE sql STABLE
RETURN (SELECT jsonb_build_object(
            'standbys', count(*),
            'synchronous', CASE WHEN count(sync_state) = count(*)
                                THEN count(*) FILTER (WHERE sync_state IN ('sync', 'quorum')) END,
            'waits_for_standby', current_setting('synchronous_standby_names') <> '',
            'fsync', current_setting('fsync')::boolean)
        FROM pg_stat_replication);

CREATE FUNCTION nigh.call_fleet_status(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
    own_terms jsonb := (SELECT terms FROM hosts WHERE name = own);
BEGIN
    RETURN (SELECT jsonb_build_object(
        'schema', schema_version, 'lease_usec', (extract(epoch FROM lease) * 1000000)::bigint, 'held', held,
        'server_version', split_part(current_setting('server_version'), ' ', 1), 'replication', replication(),
        'loss', loss_summary(), 'dispatcher', dispatcher_host(), 'hosts', host_rows(false),
        'other_settings', (SELECT coalesce(jsonb_agg(name ORDER BY name), '[]') FROM hosts
                           WHERE state <> 'removed'
                             AND (terms->'policy' <> own_terms->'policy' OR terms->'limits' <> own_terms->'limits')))
        FROM fleet);
END $$;

CREATE FUNCTION lock_host(wanted text) RETURNS hosts LANGUAGE plpgsql AS $$
DECLARE
    known hosts;
BEGIN
    SELECT * INTO known FROM hosts WHERE name = wanted FOR UPDATE;
    IF NOT FOUND THEN
        PERFORM refuse('not-found', format('the fleet has no host %s; `nigh host list` names them', wanted));
    END IF;
    RETURN known;
END $$;

CREATE FUNCTION nigh.call_drain_host(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
    known hosts := lock_host(request->>'host');
BEGIN
    IF known.state = 'removed' THEN
        PERFORM refuse('not-found', format('%s has been removed from the fleet', known.name));
    END IF;
    UPDATE hosts SET draining = NOT (request->'off')::boolean WHERE name = known.name;
    PERFORM post(own, 'host', '{}');
    RETURN jsonb_build_object('host', known.name, 'draining', NOT (request->'off')::boolean,
                              'drains_itself', known.terms->'draining' IS NOT DISTINCT FROM 'true',
                              'jobs', (SELECT count(*) FROM attempts WHERE host = known.name));
END $$;

-- The lease stays, since the host may be running jobs until it has fenced itself. me() refuses the connections
-- that it has open, and a role that can still log in.
CREATE FUNCTION remove_host(own text, known hosts) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    UPDATE hosts SET state = 'removed' WHERE name = known.name;
    DELETE FROM orders WHERE host = known.name;
    IF (SELECT has_own_role FROM invitations WHERE host = known.name) THEN
        BEGIN
            EXECUTE format('ALTER ROLE %I NOLOGIN', known.role);
        EXCEPTION WHEN insufficient_privilege OR undefined_object THEN
            -- The owner has lost CREATEROLE, or a restore has lost the role.
            NULL;
        END;
    END IF;
    PERFORM post(own, 'host', '{}');
    PERFORM close_loss(own);
    RETURN jsonb_build_object('host', known.name, 'jobs', (SELECT count(*) FROM attempts WHERE host = known.name));
END $$;

CREATE FUNCTION nigh.call_remove_host(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
BEGIN
    IF own = request->>'host' THEN
        PERFORM refuse('invalid', format('%s is this host; to take it out, run `nigh fleet leave`', own));
    END IF;
    -- The dispatcher may be on that host, and must not bind another job to it.
    PERFORM depose();
    RETURN remove_host(own, lock_host(request->>'host'));
END $$;

CREATE FUNCTION nigh.call_leave(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
    bound bigint;
BEGIN
    PERFORM depose();
    bound := (SELECT count(*) FROM attempts WHERE host = own);
    IF bound > 0 AND NOT (request->'force')::boolean THEN
        PERFORM refuse('again', format('this host has %s of the fleet''s jobs; run `nigh host drain %s` and let them end, '
                                       'or end them with --force', bound, own));
    END IF;
    RETURN remove_host(own, lock_host(own));
END $$;
