-- Jobs whose clients have hung up, and since when. Only the dispatcher's round writes it.
CREATE TABLE hang_ups (
    job bigint PRIMARY KEY,
    since bigint NOT NULL
);

-- The last client that waited for the job has hung up, or without "on" one waits again.
CREATE FUNCTION nigh.call_hang_up(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    PERFORM post(me(), 'hang_up', jsonb_build_object('id', request->'id', 'on', request->'on'));
    RETURN '{}';
END $$;

CREATE FUNCTION load_hang_ups() RETURNS jsonb LANGUAGE sql STABLE
RETURN (SELECT jsonb_agg(jsonb_build_array(job, since) ORDER BY since) FROM hang_ups);

CREATE FUNCTION write_hang_ups(changes jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM hang_ups WHERE job = ANY (ARRAY(SELECT jsonb_object_keys(changes)::bigint));
    INSERT INTO hang_ups SELECT key::bigint, value::bigint FROM jsonb_each_text(changes) WHERE value IS NOT NULL;
END $$;
