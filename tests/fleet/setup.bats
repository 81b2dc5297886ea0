#!/usr/bin/env bats
# Starting and joining a fleet: each mistake's message, TLS, and servers that someone else manages.
# shellcheck disable=SC2016 # the jobs' shells expand them
# POSTGRES_PROGRAMS names the folder of another version of PostgreSQL.

# shellcheck source=../e2e/fleet.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet.bash"

setup() {
    CHILD='' CHILDREN=()
    fleet_setup
    T=$FLEET/shared
    postgres_make "log_statement = 'all'"
    for host in alder birch; do
        host_make "$host"
        agent_start "$host"
    done
    BARE_URL="postgresql://nigh@/nigh?host=$FLEET/run"
}

teardown() {
    local status=0
    [[ -n ${BATS_TEST_COMPLETED-} ]] || fleet_logs 5
    fleet_teardown || status=1
    ((${#CHILDREN[@]} == 0)) || { kill "${CHILDREN[@]}" && wait "${CHILDREN[@]}"; } 2>/dev/null || true
    return "$status"
}

# init_refused PATTERN ARG...: and shows no password.
init_refused() {
    refused "$1" on alder fleet init "${@:2}" </dev/null
    not grep -E "sesame|$POSTGRES_PASSWORD" "$T/refused.err"
    [[ ! -e $FLEET/alder/state/fleet ]]
}

check() {
    on "$1" doctor --json | holds ".checks | $2"
}

# certify NAME [ALTERNATIVES]: an authority, or with names a server's certificate from the authority ca.
certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" -keyout "$1.key" \
        -out "$1.pem" ${2:+-CA ca.pem -CAkey ca.key -addext "subjectAltName=$2" -addext basicConstraints=CA:FALSE} 2>/dev/null
    chown nobody "$1.key"
}

has_own_network() {
    [[ ! /proc/$1/ns/net -ef /proc/self/ns/net ]]
}

# The server and the hosts get a network of their own, in which 192.0.2.1 and 192.0.2.2 are not loopback addresses.
use_network() {
    background unshare --net sleep infinity
    eventually has_own_network "$CHILD"
    POSTGRES_PREFIX=(nsenter "--net=/proc/$CHILD/ns/net")
    "${POSTGRES_PREFIX[@]}" ip -batch - <<<$'link set lo up\naddress add 192.0.2.1 dev lo\naddress add 192.0.2.2 dev lo'
    host_prefix alder "${POSTGRES_PREFIX[@]}"
    host_prefix birch "${POSTGRES_PREFIX[@]}"
}

@test "a wrong URL, password, database, encoding, name or lease is named, and leaves nothing" {
    use_network
    init_refused 'No such file or directory' "$FLEET_URL"
    postgres_start
    sql "CREATE DATABASE latin OWNER nigh ENCODING 'LATIN1' TEMPLATE template0" 'CREATE DATABASE theirs'
    init_refused 'cannot be read; write it like' 'mysql://nigh:sesame@localhost/nigh'
    init_refused 'cannot be read' 'postgresql://nigh:sesame%zz@localhost/nigh'
    init_refused 'stray @' 'postgresql://nigh:open@sesame@localhost/nigh'
    init_refused 'stray @' 'postgresql://nigh:12/sesame@localhost/nigh'
    init_refused 'parameter that libpq does not know' "$FLEET_URL&colour=red"
    init_refused 'names no user' "postgresql:///nigh?host=$FLEET/run"
    init_refused 'names no database' "postgresql://nigh@?host=$FLEET/run"
    init_refused 'password authentication failed for user "nigh"' "$BARE_URL&password=sesame"
    init_refused 'give it with --password-file' "$BARE_URL"
    PGPASSWORD=$POSTGRES_PASSWORD init_refused 'no password supplied' "$BARE_URL"
    init_refused 'cannot read nowhere' "$BARE_URL" --password-file nowhere
    init_refused 'database "other" does not exist' "$FLEET_URL&dbname=other"
    init_refused 'has the encoding LATIN1' "$FLEET_URL&dbname=latin"
    init_refused "make it that database's owner" "$FLEET_URL&dbname=theirs"
    init_refused 'cannot name a host' "$FLEET_URL" --host 'a b'
    init_refused 'lease must be from 1s' "$FLEET_URL" --lease 10ms
    sql_is 0 "SELECT count(*) FROM pg_roles WHERE rolname LIKE 'nigh\\_%'"

    printf '\xef\xbb\xbf%s\r\n\r\n' "$POSTGRES_PASSWORD" >password
    PGPORT=1 PGSSLMODE=nonsense PGOPTIONS=-x on alder fleet init "$BARE_URL" --password-file password --host Alder |
        grep -F "nigh-fleet --socket $FLEET/alder/socket --user $FLEET_UID"
    refused 'in a fleet already, as alder' on alder fleet init "$FLEET_URL"
    refused 'holds a fleet already' on birch fleet init "$FLEET_URL"
    check alder '.fleet.ok == false'
    not on alder fleet status 2>message
    grep 'nigh-fleet is not running' message
}

@test "the password is asked for on a terminal, and the database is reached without root" {
    postgres_start
    # shellcheck disable=SC2094 # it answers what it reads there
    background script -qec "NIGH_SOCKET=$FLEET/alder/socket $PROGRAMS/nigh fleet init '$BARE_URL'" /dev/null >screen \
        < <(eventually grep -q 'Password of the role nigh' screen && echo "$POSTGRES_PASSWORD")
    child_exits 0
    not grep "$POSTGRES_PASSWORD" screen

    # The server names the account of whoever is at the other end.
    sed -i '1i local all nigh peer' "$FLEET/postgres/pg_hba.conf"
    postgres_stop && postgres_start
    refused 'put localhost in the URL' on alder fleet invite birch
    grep "local user.* $FLEET_UID" "$FLEET/postgres.log"
}

@test "an invitation works once, as people save it, and a damaged one is told from a used one" {
    fleet_start alder
    on alder fleet invite birch >replaced 2>note
    grep 'works only on this machine' note
    on alder fleet invite birch >invitation 2>note
    head -n 3 invitation >short
    sed '4y/ABCDEFGHIJKLMNOPQRSTUVWXYZ/BCDEFGHIJKLMNOPQRSTUVWXYZA/' invitation >damaged
    cat replaced invitation >both
    iconv -t UTF-16 invitation >wide
    refused 'short: the invitation is cut short' on birch fleet join short
    refused 'damaged: the invitation is damaged' on birch fleet join damaged
    refused 'several invitations' on birch fleet join both
    refused 'UTF-16' on birch fleet join wide
    refused 'standard input: it is empty' on birch fleet join - </dev/null
    refused 'not an invitation' on birch fleet join note
    refused 'used or replaced' on birch fleet join replaced
    postgres_stop
    refused "cannot reach the fleet's database" on birch fleet join invitation
    [[ ! -e $FLEET/birch/state/fleet ]]
    postgres_start

    { printf '\xef\xbb\xbfHere it is:\r\n\r\n' && sed 's/.*/  & \r\n\r/' invitation && printf Regards; } >mailed
    host_make cedar
    agent_start cedar
    on birch fleet join mailed >birch.out 2>&1 &
    on cedar fleet join mailed >cedar.out 2>&1 || true
    wait $! || true
    same "$(cat birch.out cedar.out | grep -c 'has joined')" 1
    grep -E 'has been used' birch.out cedar.out

    # The server has logged every statement, and so no password.
    password=$(jq -r .url "$FLEET"/{birch,cedar}/state/fleet 2>/dev/null | sed -E "s/.*password='([^']+).*/\\1/")
    [[ -n $password ]]
    not grep -rF "$password" "$FLEET/postgres.log" "$FLEET"/*/{agent,fleet}.log
}

@test "another host can invite when it is given the owner's URL" {
    fleet_start alder birch
    refused "give the owner's URL with --url" on birch fleet invite cedar
    refused "own name" on alder fleet invite alder
    on birch fleet invite cedar --url "$BARE_URL" --password-file - <<<"$POSTGRES_PASSWORD" >invitation
    on birch host list | grep -E '^cedar +invited'
    on birch host remove cedar
    host_make cedar
    agent_start cedar
    refused 'removed from the fleet' on cedar fleet join invitation
}

@test "without CREATEROLE, hosts use roles that the server's administrator has made" {
    postgres_start
    sql 'ALTER ROLE nigh NOCREATEROLE' "CREATE ROLE "{one,two,mighty}" LOGIN PASSWORD 'sesame'" 'GRANT nigh TO mighty' \
        'REVOKE ALL ON DATABASE nigh FROM PUBLIC' 'ALTER DEFAULT PRIVILEGES FOR ROLE nigh REVOKE ALL ON FUNCTIONS FROM PUBLIC' \
        "ALTER DATABASE nigh SET default_transaction_isolation = 'serializable'"
    echo sesame >right
    echo wrong >wrong
    init_refused 'give it CREATEROLE, or make a role' "$FLEET_URL"
    init_refused 'has no role three' "$FLEET_URL" --role three --role-password-file right
    init_refused "could reach the fleet's tables" "$FLEET_URL" --role mighty --role-password-file right
    init_refused 'password authentication failed for user "one"' "$FLEET_URL" --role one --role-password-file wrong
    on alder fleet init "$FLEET_URL" --host alder --role one --role-password-file right
    refused "another host's" on alder fleet invite birch --role one --role-password-file right
    on alder fleet invite birch --role two --role-password-file right >invitation
    on birch fleet join invitation
    link_start alder
    link_start birch
    on ann@alder wait "$(on ann@alder submit --host birch -- true)"
    host_make cedar
    agent_start cedar
    refused 'invitation for birch has been used, on the machine' on cedar fleet join invitation
    on birch fleet leave
    not "$POSTGRES_PROGRAMS/psql" "$BARE_URL&user=two&password=sesame" -c "SELECT nigh.call_hosts('{}')" 2>message
    grep 'has been removed' message
}

@test "any address but loopback needs TLS and a certificate for that name, whose authority travels in the invitation" {
    use_network
    certify ca
    certify other
    certify server IP:192.0.2.1,DNS:db.example.org
    owner=postgresql://nigh:$POSTGRES_PASSWORD
    postgres_start postgres -h '*'
    init_refused 'needs TLS, so set ssl = on' "$owner@192.0.2.1/nigh"
    init_refused 'needs TLS, so set ssl = on' "$owner@localhost/nigh?hostaddr=192.0.2.1"
    init_refused 'needs TLS, so set ssl = on' "$owner@localhost:1,192.0.2.1/nigh?sslmode=prefer"
    init_refused 'take sslmode=disable out' "$owner@192.0.2.1/nigh?sslmode=disable"
    postgres_stop
    postgres_start postgres -h '*' -l -c "ssl_cert_file=$T/server.pem" -c "ssl_key_file=$T/server.key"
    init_refused 'authority with --ca' "$owner@192.0.2.1/nigh?sslmode=require"
    init_refused 'certificate verify failed' "$owner@192.0.2.1/nigh" --ca other.pem
    init_refused 'no whole certificate' "$owner@192.0.2.1/nigh" --ca ca.key
    init_refused 'name the server as its certificate does' "$owner@192.0.2.2/nigh" --ca ca.pem

    cat ca.key ca.pem | sed 's/$/\r/' >bundle
    on alder fleet init "$owner@192.0.2.1:1,db.example.org/nigh?hostaddr=192.0.2.1,192.0.2.2&sslrootcert=bundle" --host alder
    rm bundle ca.*
    on alder fleet invite birch | on birch fleet join -
    not grep PRIVATE "$FLEET/birch/state/fleet"
    link_start birch
    sql_is t "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name LIKE 'nigh-fleet%'"
    check birch '.fleet.ok and .database.ok and (.tls.detail | test("verified"))'
}

@test "doctor says what a failover would lose, and when hosts' settings differ" {
    agent_stop birch
    agent_start birch --policy fifo
    fleet_start alder birch
    eventually check alder '(.standby.detail | test("none")) and .fsync.ok == false and (.hosts.detail | test("birch"))'
    as_postgres pg_basebackup -h "$FLEET/run" -U postgres -D "$FLEET/run/standby" -R -c fast --no-sync
    mv "$FLEET/run/standby" "$FLEET"
    postgres_start standby -p 5433
    eventually check alder '.standby.detail | test("do not wait")'
    sql "ALTER SYSTEM SET synchronous_standby_names = '*'" 'SELECT pg_reload_conf()'
    eventually check alder '.standby | .ok and (.detail | test("pg_monitor"))'
    sql 'GRANT pg_monitor TO nigh'
    eventually check alder '.standby.detail == "a synchronous standby has every commit"'
    postgres_stop immediate
    eventually check alder '.fleet.ok and .database.ok == false'
}

@test "joining and doctor say so if no directory is shared yet" {
    postgres_start
    sed -i '/^shared-directories/d' "$FLEET/alder/nighd.conf"
    on alder reload
    on alder fleet init "$FLEET_URL" --host alder | grep -F 'shared-directories = /home'
    check alder '.shared.ok == false'
    echo "shared-directories = $FLEET/shared" >>"$FLEET/alder/nighd.conf"
    on alder reload
    check alder '.shared.ok'
}

@test "a host whose nigh is older than the schema stays out and says so, and its local jobs run" {
    fleet_start alder
    link_stop alder
    sql 'UPDATE fleet SET schema_version = schema_version + 1'
    link_launch alder
    eventually grep 'needs a newer nigh on this host' "$FLEET/alder/fleet.log"
    refused 'needs a newer nigh' on alder host list
    on ann@alder wait "$(on ann@alder submit --local -- true)"
    on alder fleet invite birch >invitation
    refused 'needs a newer nigh' on birch fleet join invitation
    sql 'UPDATE fleet SET schema_version = schema_version - 1'
    eventually on alder host list
}

@test "a host with jobs leaves only by force, which kills them, and it can then start another fleet" {
    fleet_start alder birch
    id=$(on ann@alder submit --host birch -- sh -c 'echo $$ >pid; exec sleep 600')
    eventually test -s pid
    refused 'has 1 of the fleet.s jobs; run .nigh host drain birch' on birch fleet leave
    on birch fleet leave --force
    eventually process_ended "$(<pid)"
    not on ann@alder wait "$id"
    on ann@alder show "$id" --json | holds '.state == "lost"'

    sql 'CREATE DATABASE second OWNER nigh'
    on birch fleet init "$FLEET_URL&dbname=second" --host birch
    eventually on birch host list
    same "$(on bob@birch submit -- echo anew)" "$id"
    on bob@birch wait "$id"
    same "$(on bob@birch logs "$id")" anew
    on birch fleet status --json | holds '.loss == null'
}

@test "without nigh-fleet, the command says what to install" {
    cp "$PROGRAMS/nigh" .
    refused 'needs the package nigh-fleet' ./nigh fleet init "$FLEET_URL"
}
