-- How hosts enter the fleet.

-- The latest for each host.
CREATE TABLE invitations (
    host text PRIMARY KEY,
    -- Otherwise the server's administrator made the role, and nigh leaves it as it is.
    has_own_role boolean NOT NULL,
    used_at timestamptz,
    used_on text
);

CREATE FUNCTION check_lent_role(lent name, host text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = lent) THEN
        PERFORM refuse('not-found', format('the server has no role %s', lent));
    ELSIF pg_has_role(lent, current_user, 'MEMBER')
          OR has_schema_privilege(lent, 'nigh_data', 'USAGE')
          OR (SELECT rolcreaterole FROM pg_roles WHERE rolname = lent) THEN
        PERFORM refuse('invalid', format('the role %s could reach the fleet''s tables; a host needs one that can only log in',
                                         lent));
    ELSIF EXISTS (SELECT FROM hosts WHERE role = lent AND name <> host) THEN
        PERFORM refuse('invalid', format('the role %s is another host''s; each needs its own', lent));
    END IF;
END $$;

-- Each invitation has a new role, so that a machine which had the host's name before stays shut out.
CREATE FUNCTION make_role(host text, verifier text) RETURNS name LANGUAGE plpgsql AS $$
DECLARE
    made name := format('nigh_%s_%s', left(host, 48), left(gen_random_uuid()::text, 8));
BEGIN
    EXECUTE format('CREATE ROLE %I LOGIN PASSWORD %L', made, verifier);
    RETURN made;
EXCEPTION WHEN insufficient_privilege THEN
    PERFORM refuse('denied', format('the role %s cannot make a role for the host; have the server''s administrator give it '
                                    'CREATEROLE, or make a role that can only log in and name that with --role', current_user));
END $$;

CREATE FUNCTION discard_role(old name, is_own boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = old) THEN
        RETURN;
    END IF;
    EXECUTE format('REVOKE ALL ON SCHEMA nigh FROM %I', old);
    IF is_own THEN
        BEGIN
            EXECUTE format('REVOKE ALL ON DATABASE %I FROM %I', current_database(), old);
            EXECUTE format('DROP ROLE %I', old);
        EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN
            -- It is no host's any more, so me() refuses it.
            NULL;
        END;
    END IF;
END $$;

-- For the owner. The request has the host, and either a role or the SCRAM verifier for a new one.
CREATE FUNCTION invite(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET search_path = nigh_data, pg_temp AS $$
DECLARE
    guest text := request->>'host';
    given name := request->>'role';
    known hosts;
BEGIN
    IF request ? 'fleet' AND request->>'fleet' <> (SELECT id::text FROM fleet) THEN
        PERFORM refuse('denied', 'the database holds another fleet than the one that this host joined');
    END IF;
    LOCK invitations IN EXCLUSIVE MODE;
    SELECT * INTO known FROM hosts WHERE name = guest FOR UPDATE;
    IF known.state IN ('up', 'unreachable') THEN
        PERFORM refuse('invalid', format('%1$s is in the fleet already; to replace it, first run `nigh host remove %1$s`', guest));
    ELSIF known.state = 'removed' AND EXISTS (SELECT FROM attempts WHERE host = guest) THEN
        PERFORM refuse('again', format('the jobs of the last %s have not been settled yet; try again in a moment', guest));
    END IF;
    PERFORM discard_role(known.role, has_own_role) FROM invitations WHERE host = guest;
    IF given IS NULL THEN
        given := make_role(guest, request->>'verifier');
    ELSE
        PERFORM check_lent_role(given, guest);
    END IF;
    EXECUTE format('GRANT USAGE ON SCHEMA nigh TO %I', given);
    IF NOT has_database_privilege(given, current_database(), 'CONNECT') THEN
        IF NOT has_database_privilege(current_database(), 'CONNECT WITH GRANT OPTION') THEN
            PERFORM refuse('denied', format('%s cannot let a host''s role connect to %s; make it the database''s owner',
                                            current_user, current_database()));
        END IF;
        EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), given);
    END IF;
    INSERT INTO hosts (name, role) VALUES (guest, given)
    ON CONFLICT (name) DO UPDATE SET role = given, state = 'invited', draining = false, version = NULL, terms = NULL,
                                     lease_until = NULL, server_run = NULL, agent = NULL, last_agent = NULL;
    DELETE FROM invitations WHERE host = guest;
    INSERT INTO invitations (host, has_own_role) VALUES (guest, NOT request ? 'role');
    RETURN jsonb_build_object('fleet', (SELECT id FROM fleet), 'role', given);
END $$;

-- Uses the invitation up. A role that nigh made gets a new password, so a copy of the invitation opens nothing.
CREATE FUNCTION nigh.accept_invitation(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
    invitation invitations;
BEGIN
    IF request->>'fleet' IS DISTINCT FROM (SELECT id::text FROM fleet) OR request->>'host' IS DISTINCT FROM own THEN
        PERFORM refuse('denied', 'the invitation is for another fleet or host than its role is');
    END IF;
    IF (request->>'schema')::integer < (SELECT schema_version FROM fleet) THEN
        PERFORM refuse('invalid', 'the fleet needs a newer nigh on this host');
    END IF;
    SELECT * INTO invitation FROM invitations WHERE host = own FOR UPDATE;
    IF invitation.used_at IS NOT NULL THEN
        PERFORM refuse('denied', format('the invitation for %s has been used, on the machine %s; each machine needs its own',
                                        own, invitation.used_on));
    END IF;
    UPDATE invitations SET used_at = now(), used_on = request->>'machine' WHERE host = own;
    IF invitation.has_own_role THEN
        EXECUTE format('ALTER ROLE %I PASSWORD %L', session_user, request->>'verifier');
    END IF;
    RETURN jsonb_build_object('has_new_password', invitation.has_own_role);
END $$;
