# A fleet whose hosts and database each have a network namespace of their own, with TLS between them, and whose
# database has a synchronous standby. No namespace has a name or touches this machine's network: each lasts as long as
# the process that holds it.

# shellcheck source=../e2e/fleet.bash
source "${BASH_SOURCE[0]%/*}/../e2e/fleet.bash"

PATH=$PATH:/usr/sbin:/sbin
DATABASE_ADDRESS=10.77.0.1
declare -gA PORTS=([postgres]=5432 [second]=5433)

has_own_network() {
    [[ $(readlink "/proc/$(<"$FLEET/$1.net")/ns/net") != "$(readlink /proc/self/ns/net)" ]]
}

network_make() {
    fleet_spawn "$FLEET/$1.net" /dev/null unshare --net sleep infinity
    fleet_await has_own_network "$1"
    in_network "$1" ip link set lo up
}

# in_network NAME COMMAND...
in_network() {
    nsenter "--net=/proc/$(<"$FLEET/$1.net")/ns/net" "${@:2}"
}

# network_add HOST NUMBER: a cable to the database.
network_add() {
    network_make "$1"
    in_network database ip link add "host$2" type veth peer name cable netns "$(<"$FLEET/$1.net")"
    in_network database ip -batch - <<<"address add 10.77.$2.1/24 dev host$2"$'\n'"link set host$2 up"
    in_network "$1" ip -batch - <<<"address add 10.77.$2.2/24 dev cable"$'\nlink set cable up\n'"route add default via 10.77.$2.1"
    host_prefix "$1" nsenter "--net=/proc/$(<"$FLEET/$1.net")/ns/net"
}

# cut_off HOST: its packets vanish, both ways.
cut_off() {
    in_network "$1" nft -f - <<'END'
table inet cut {
    chain in { type filter hook input priority 0; policy drop; }
    chain out { type filter hook postrouting priority 0; policy drop; }
}
END
}

reconnect() {
    in_network "$1" nft flush ruleset
}

make_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=database \
        -addext "subjectAltName=IP:$DATABASE_ADDRESS" -keyout "$FLEET/server.key" -out "$FLEET/server.pem" 2>/dev/null
    chown nobody "$FLEET/server.key"
}

server_start() {
    POSTGRES_PREFIX=(nsenter "--net=/proc/$(<"$FLEET/database.net")/ns/net")
    postgres_start "$1" -p "${PORTS[$1]}"
}

primary() {
    cat "$FLEET/primary"
}

standby() {
    if [[ $(primary) == postgres ]]; then echo second; else echo postgres; fi
}

primary_sql() {
    PGPORT=${PORTS[$(primary)]} sql "$@"
}

standby_is_streaming() {
    [[ $(primary_sql "SELECT state FROM pg_stat_replication WHERE application_name <> 'pg_basebackup'") == streaming ]]
}

# A fresh copy of the primary.
standby_make() {
    local name
    name=$(standby)
    rm -rf "${FLEET:?}/$name"
    install -d -m 700 -o nobody "$FLEET/$name"
    as_postgres pg_basebackup -h "$FLEET/run" -p "${PORTS[$(primary)]}" -U postgres -D "$FLEET/$name" \
        --write-recovery-conf --checkpoint fast --no-sync --no-manifest
    server_start "$name"
    fleet_await standby_is_streaming
}

# The primary crashes, and the standby takes its place. Commits then wait until there is a standby again.
promote_standby() {
    local next
    next=$(standby)
    postgres_stop immediate "$(primary)"
    as_postgres pg_ctl promote --silent -D "$FLEET/$next"
    echo "$next" >"$FLEET/primary"
}

# network_start HOST...: after fleet_setup, and any host_make of theirs. STANDBY_NAMES='' makes the standby asynchronous.
network_start() {
    local host number=0
    network_make database
    in_network database ip address add "$DATABASE_ADDRESS/32" dev lo
    make_certificate
    # Its own default is not to wait, so that the tests see that nigh asks for it.
    postgres_make "listen_addresses = '$DATABASE_ADDRESS'" 'ssl = on' "ssl_cert_file = '$FLEET/server.pem'" \
        "ssl_key_file = '$FLEET/server.key'" "synchronous_standby_names = '${STANDBY_NAMES-*}'" \
        'synchronous_commit = local' 'wal_keep_size = 256MB'
    echo postgres >"$FLEET/primary"
    server_start postgres
    standby_make
    FLEET_URL="postgresql://nigh:$POSTGRES_PASSWORD@$DATABASE_ADDRESS:5432,$DATABASE_ADDRESS:5433/nigh?sslrootcert=$FLEET/server.pem"
    for host; do
        [[ -d $FLEET/$host ]] || host_make "$host"
        network_add "$host" $((++number))
        host_join "$host"
    done
}

network_teardown() {
    local file holders=() status=0
    for file in "$FLEET"/*.net; do
        [[ ! -e $file ]] || holders+=("$(<"$file")")
    done
    fleet_teardown || status=1
    ((${#holders[@]} == 0)) || kill -KILL "${holders[@]}"
    return "$status"
}

# The host whose nigh-fleet dispatches.
dispatcher() {
    primary_sql 'SELECT host FROM leader'
}
