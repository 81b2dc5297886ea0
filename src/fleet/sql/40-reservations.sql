-- A call that adds or changes jobs has a reservation, named by a token that its agent makes. It sends its work in
-- numbered pieces, so that any of them can be repeated. Only the last piece has an effect that anyone sees, and only
-- its commit is waited for: if a crash loses an earlier one, the next is refused as stale, and the agent begins again.

CREATE TABLE next_id (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    id bigint NOT NULL
) WITH (fillfactor = 10);
INSERT INTO next_id (id) VALUES (1000000000);

CREATE TABLE reservations (
    token uuid PRIMARY KEY,
    host text NOT NULL,
    agent uuid NOT NULL,
    -- Its ids, how many jobs each user is to get, and the keys that it has claimed. A change has none of these.
    first bigint,
    last bigint,
    users jsonb,
    keys bytea[],
    pieces integer NOT NULL DEFAULT 0,
    expires_at timestamptz NOT NULL DEFAULT clock_timestamp() + '30 s'
);

-- The calls that have taken effect, for an agent that has lost the answer.
CREATE TABLE receipts (
    token uuid PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX receipts_by_age ON receipts (at);

-- The lowest id that a job of that user, or of anyone for NULL, may yet get although higher ones are in use. The margin
-- is for a last piece that began just in time.
CREATE FUNCTION first_reserved(username text) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT min(first) FROM reservations
            WHERE (username IS NULL OR users ? username) AND expires_at > now() - interval '30 s');
END $$;

CREATE FUNCTION drop_reservation(dropped uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone reservations;
BEGIN
    DELETE FROM reservations WHERE token = dropped RETURNING * INTO gone;
    IF gone.first IS NULL THEN
        DELETE FROM revisions WHERE token = gone.token;
    ELSIF gone.pieces > 0 THEN
        DELETE FROM jobs WHERE id BETWEEN gone.first AND gone.last;
    END IF;
END $$;

CREATE FUNCTION sweep_reservations() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM drop_reservation(token) FROM (
        SELECT token FROM reservations WHERE expires_at < now() FOR UPDATE SKIP LOCKED) expired;
    DELETE FROM receipts WHERE token = ANY (ARRAY(
        SELECT token FROM receipts WHERE at < now() - interval '10 min' ORDER BY at LIMIT 100 FOR UPDATE SKIP LOCKED));
END $$;

-- Drops one of the host's reservations, or all that are not that agent's. It waits for a piece that is under way.
CREATE FUNCTION nigh.call_release(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own text := me();
    released reservations;
BEGIN
    FOR released IN SELECT * FROM reservations
                    WHERE host = own AND (token = (request->>'token')::uuid OR agent <> (request->>'agent')::uuid)
                    FOR UPDATE LOOP
        PERFORM drop_reservation(released.token);
        -- So that a refused job takes no id.
        IF request ? 'token' AND released.pieces = 0 THEN
            UPDATE next_id SET id = released.first WHERE is_only AND id = released.last + 1;
        END IF;
    END LOOP;
    RETURN '{}';
END $$;

CREATE FUNCTION check_not_held() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM refuse('again', 'the fleet is held: ' || held) FROM fleet WHERE is_only AND held IS NOT NULL;
END $$;

-- The reservation that a piece belongs to, or nulls if the piece is a repeat.
CREATE FUNCTION take_piece(own text, request jsonb) RETURNS reservations LANGUAGE plpgsql AS $$
DECLARE
    wanted uuid := request->>'token';
    piece integer := request->>'piece';
    taken reservations;
BEGIN
    SELECT * INTO taken FROM reservations WHERE token = wanted AND host = own FOR UPDATE;
    IF NOT FOUND THEN
        -- A write, so that the answer waits for a standby as the lost one would have.
        UPDATE receipts SET at = now() WHERE token = wanted;
        IF FOUND THEN
            RETURN NULL;
        END IF;
    END IF;
    IF taken.token IS NULL OR taken.expires_at < clock_timestamp() OR piece > taken.pieces THEN
        PERFORM refuse('stale', 'the fleet''s database has lost the call''s earlier steps; try again');
    ELSIF piece < taken.pieces THEN
        RETURN NULL;
    END IF;
    PERFORM check_not_held();
    IF request->'is_last' = 'true' THEN
        DELETE FROM reservations WHERE token = wanted;
        INSERT INTO receipts (token) VALUES (wanted);
    ELSE
        SET LOCAL synchronous_commit = off;
        UPDATE reservations SET pieces = piece + 1, expires_at = DEFAULT WHERE token = wanted;
    END IF;
    RETURN taken;
END $$;
