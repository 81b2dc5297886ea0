# For the tests of a fleet's dispatcher, which look at the tables that it writes.

# shellcheck source=fleet.bash
source "${BASH_SOURCE[0]%/*}/fleet.bash"

# put OPTION... -- COMMAND...
put() {
    on ann@alder submit "$@"
}

# put_held OPTION...: a job that notes each start in the file starts, and runs until the file go.ID exists.
put_held() {
    # shellcheck disable=SC2016
    put "$@" -- sh -c 'echo "$NIGH_JOB_ID" >>starts; until [ -e "go.$NIGH_JOB_ID" ]; do sleep 0.05; done'
}

# row_is ID COLUMNS VALUES
row_is() {
    sql_is "$3" "SELECT $2 FROM states WHERE job = $1"
}

# comes_to ID COLUMNS VALUES
comes_to() {
    eventually row_is "$@"
}

leader() {
    sql 'SELECT host FROM leader'
}

# Has a dispatcher begin from the tables, and waits until it has taken in the whole inbox.
rebuild() {
    sql 'SELECT depose()' "SELECT post('alder', 'host', '{}')" >/dev/null
    eventually sql_is 0 'SELECT count(*) FROM inbox'
}

# forge ID SPEC: a job that no agent has sealed.
forge() {
    sql "INSERT INTO jobs (id, username, spec, origin, seal, submitted_at, submitted_on)
         VALUES ($1, 'ann', \$\$$2\$\$, 'none', 'forged', 0, 'alder');
         INSERT INTO states (job) VALUES ($1);
         SELECT post('alder', 'submitted', '{\"first\": $1, \"last\": $1}')" >/dev/null
}
