-- A host's role gets the use of the schema nigh when it is invited, and nothing else. All this is spelled out,
-- since the database may have other default privileges than PostgreSQL's.
REVOKE ALL ON SCHEMA nigh, nigh_data FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA nigh_data FROM PUBLIC;
REVOKE ALL ON ALL SEQUENCES IN SCHEMA nigh_data FROM PUBLIC;
REVOKE ALL ON ALL ROUTINES IN SCHEMA nigh_data FROM PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA nigh TO PUBLIC;

DO $$
DECLARE
    entry regprocedure;
BEGIN
    FOR entry IN SELECT oid FROM pg_proc WHERE pronamespace = 'nigh'::regnamespace LOOP
        EXECUTE format('ALTER FUNCTION %s SECURITY DEFINER SET search_path = nigh_data, pg_temp SET jit = off', entry);
    END LOOP;
END $$;
