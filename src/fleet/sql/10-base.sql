-- The fleet's schema. These files are run in the order of their names, in one transaction.
--
-- nigh_data has the tables and the helper functions, and only the owner can use it. nigh has the functions that
-- hosts call. Each of those takes one jsonb, begins with me(), and is given the owner's rights and the search
-- path nigh_data by 99-rights.sql.
--
-- Times in bigint are microseconds since 1970. A label, such as a subject, is bytea, since it need not be UTF-8.
CREATE SCHEMA nigh_data;
CREATE SCHEMA nigh;
SET LOCAL search_path = nigh_data;

CREATE TABLE fleet (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    schema_version integer NOT NULL,
    -- A host fences itself after two thirds of it.
    lease interval NOT NULL DEFAULT '30 s',
    -- Why nothing may be submitted or started, or NULL.
    held text
);
INSERT INTO fleet (schema_version) VALUES (1);

CREATE TABLE hosts (
    name text PRIMARY KEY,
    role name NOT NULL UNIQUE,
    -- Its doorbell is the channel nigh_host_NUMBER.
    number integer GENERATED ALWAYS AS IDENTITY,
    state text NOT NULL DEFAULT 'invited' CHECK (state IN ('invited', 'up', 'unreachable', 'removed')),
    draining boolean NOT NULL DEFAULT false,
    version text,
    -- Its slots, memory, resources, speed and price, as it last said.
    terms jsonb,
    -- What its own jobs hold of those.
    local_use jsonb,
    lease_until timestamptz,
    -- How often it has synced, in which run of the server it last did, and the last two agents that have.
    syncs bigint NOT NULL DEFAULT 0,
    server_run text,
    agent uuid,
    last_agent uuid,
    -- The highest number of an order that it has been given.
    fetched bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);

-- What the dispatcher has yet to hear of. Its round deletes what it has taken in.
CREATE TABLE inbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    host text NOT NULL,
    kind text NOT NULL,
    body jsonb NOT NULL
);

-- Ends the call. nigh-fleet turns the kind into an errno, and users see the message.
CREATE FUNCTION refuse(kind text, message text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE USING MESSAGE = message,
        ERRCODE = 'NI00' || array_position(ARRAY['invalid', 'not-found', 'denied', 'limit', 'stale', 'again'], kind);
END $$;

-- The name of the host that is calling.
CREATE FUNCTION me() RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    own text := (SELECT name FROM hosts WHERE role = session_user AND state <> 'removed');
BEGIN
    IF own IS NULL THEN
        PERFORM refuse('denied', 'this host is not in the fleet, or has been removed from it');
    END IF;
    RETURN own;
END $$;

-- It is STABLE, as extract() is, or it would not be inlined.
CREATE FUNCTION usec(at timestamptz) RETURNS bigint LANGUAGE sql STABLE
RETURN (extract(epoch FROM at) * 1000000)::bigint;

-- A label travels in base64.
CREATE FUNCTION label(encoded text) RETURNS bytea LANGUAGE sql IMMUTABLE RETURN decode(encoded, 'base64');
CREATE FUNCTION label_text(label bytea) RETURNS text LANGUAGE sql IMMUTABLE
RETURN replace(encode(label, 'base64'), E'\n', '');

-- Doorbells carry nothing, since any role can listen and ring.
CREATE FUNCTION ring(host text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('nigh_host_' || number, '') FROM hosts WHERE name = ring.host;
END $$;

-- Tells the dispatcher.
CREATE FUNCTION post(host text, kind text, body jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO inbox (host, kind, body) VALUES (post.host, post.kind, post.body);
    NOTIFY nigh_inbox;
END $$;

-- A host's first call on the connection that listens.
CREATE FUNCTION nigh.greet(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    own text := me();
    known fleet := (SELECT fleet FROM fleet);
BEGIN
    IF request->>'fleet' IS DISTINCT FROM known.id::text THEN
        PERFORM refuse('denied', 'the database holds another fleet than the one that this host joined');
    END IF;
    IF (request->>'schema')::integer < known.schema_version THEN
        PERFORM refuse('invalid', format('the fleet''s schema has version %s, which needs a newer nigh on this host',
                                         known.schema_version));
    END IF;
    UPDATE hosts SET version = request->>'version' WHERE name = own;
    EXECUTE format('LISTEN %I', (SELECT 'nigh_host_' || number FROM hosts WHERE name = own));
    LISTEN nigh_all;
    LISTEN nigh_context;
    RETURN jsonb_build_object('schema', known.schema_version);
END $$;
