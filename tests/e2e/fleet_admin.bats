#!/usr/bin/env bats
# Setting up a fleet, what a host's role may do, and draining and removing hosts. The tests go in order.
# tests/fleet/setup.bats has the mistakes, TLS and other kinds of server.

# shellcheck source=fleet.bash
source "$BATS_TEST_DIRNAME/fleet.bash"

setup_file() {
    fleet_setup
    postgres_start
    # As generous as a database can be.
    sql 'ALTER DEFAULT PRIVILEGES FOR ROLE nigh GRANT ALL ON '{TABLES,SEQUENCES,SCHEMAS}' TO PUBLIC'
    fleet_start alder birch
}

hosts_hold() {
    on ann@alder host list --all --json | holds "INDEX(.name) | $1"
}

# refusals ROLE: the ways in which the functions of the schema nigh end for that role, even if it may use the schema.
refusals() {
    sql <<SQL
CREATE FUNCTION pg_temp.try(name regproc) RETURNS text LANGUAGE plpgsql AS \$\$
BEGIN
    EXECUTE format('SELECT FROM %s(''{}''::jsonb)', name);
    RETURN name || ' ran';
EXCEPTION WHEN OTHERS THEN
    RETURN CASE WHEN SQLERRM LIKE 'this host is not in the fleet%' THEN 'refused' ELSE name || ': ' || SQLERRM END;
END \$\$;
BEGIN;
GRANT USAGE ON SCHEMA nigh TO "$1";
SET LOCAL SESSION AUTHORIZATION "$1";
SELECT DISTINCT pg_temp.try(oid) FROM pg_proc WHERE pronamespace = 'nigh'::regnamespace;
ROLLBACK;
SQL
}

@test "any member sees the hosts, and only root sets up or changes them" {
    eventually hosts_hold '.alder.state == "up" and .birch.state == "up" and .birch.slots == 2'
    on ann@birch fleet status --json | holds '.host == "birch" and .linked and .held == null and .lease_usec == 30e6'
    refused 'only root' on ann@alder fleet invite cedar
    refused 'only root' on ann@alder host drain birch
    refused 'only root' on ann@alder host remove birch
    refused 'only root' on ann@alder fleet leave
    refused 'in a fleet already, as birch' on birch fleet join "$FLEET/birch/invitation"
    refused 'no host cedar' on alder host drain cedar
    on alder host drain BIRCH
    on ann@birch host list | grep -E '^birch +up, draining'
    on birch host drain birch --off
    hosts_hold '.birch.draining == false'
    same "$(stat -c %a "$FLEET"/birch/{invitation,state/fleet} | xargs)" '600 600'
}

@test "a host's role can reach no table, sequence or helper, and a stranger's no function" {
    role=$(sql "SELECT role FROM hosts WHERE name = 'birch'")
    sql_is '' "SELECT relname FROM pg_class WHERE relnamespace IN ('nigh_data'::regnamespace, 'nigh'::regnamespace)
                 AND has_table_privilege('$role', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')
               UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'nigh_data'::regnamespace
                 AND has_function_privilege('$role', oid, 'EXECUTE')
               UNION ALL SELECT nspname FROM pg_namespace WHERE nspname LIKE 'nigh%'
                 AND has_schema_privilege('$role', oid, 'CREATE')"
    not sql_as birch 'DELETE FROM nigh_data.states' 2>message
    grep 'permission denied for schema nigh_data' message
    sql 'CREATE ROLE stranger'
    sql_is f "SELECT has_schema_privilege('stranger', 'nigh', 'USAGE')"
    same "$(refusals stranger)" refused
}

@test "a removed host is shut out, and can leave and be invited again" {
    role=$(sql "SELECT role FROM hosts WHERE name = 'birch'")
    refused 'birch is in the fleet already' on alder fleet invite birch
    on alder host remove birch
    hosts_hold '.birch.state == "removed"'
    same "$(refusals "$role")" refused
    sql_is f "SELECT rolcanlogin FROM pg_roles WHERE rolname = '$role'"
    refused 'removed from' on birch host list
    refused 'only --force' on birch fleet leave
    on birch fleet leave --force
    refused 'in no fleet' on birch fleet status
    refused 'used or replaced' on birch fleet join "$FLEET/birch/invitation"
    on alder fleet invite birch | sed 's/$/\r/' | on birch fleet join -
    eventually hosts_hold '.birch.state == "up"'
    id=$(on ann@alder submit --host birch -- true)
    on ann@alder wait "$id"
}
