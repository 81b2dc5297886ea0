# A private PostgreSQL and a fleet of named hosts on this machine, for the tests, the demo and the benchmarks. It needs
# root. The caller sets PROGRAMS to the build folder, calls fleet_begin, and calls fleet_end when it exits.
#
# All that it knows is in the folder $FLEET, so any shell that has that variable and PROGRAMS can carry on:
#
#   postgres/, postgres.log   the server's data and its log; its socket is in $FLEET/run
#   shared/                   a directory that every host has declared shared, and that anyone can write
#   HOST/                     socket, state/, nighd.conf, agent.log, fleet.log, passwd and group
#
# Each host has the users ann and bob, who may use its agent, and eve, who may not. This machine's files stay as they are.
source "$(realpath "${BASH_SOURCE[0]%/*}")/kernel.bash"

FLEET_CHECKOUT=$(realpath "${BASH_SOURCE[0]%/*}/..")
FLEET_GROUP=61000 FLEET_UID=61099
declare -gA FLEET_USERS=([ann]=61001 [bob]=61002 [eve]=61003)
POSTGRES_PASSWORD=owners-password

# fleet_await COMMAND...: until it succeeds.
fleet_await() {
    local deadline=$((SECONDS + ${NIGH_TEST_PATIENCE:-60}))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || {
            echo "gave up waiting for: $*" >&2
            return 1
        }
        sleep 0.02
    done
}

# Sets FLEET, under FLEET_PARENT or /tmp, and FLEET_URL, which is the owner's.
# Copies the programs if other users cannot reach them.
fleet_begin() {
    FLEET=$(mktemp -d "${FLEET_PARENT:-/tmp}/nigh-fleet.XXXXXX")
    chmod 755 "$FLEET"
    mkdir -m 1777 "$FLEET/shared" "$FLEET/run"
    if ! setpriv --reuid "$FLEET_UID" --regid "$FLEET_UID" --clear-groups test -x "$PROGRAMS/nigh"; then
        mkdir "$FLEET/programs"
        cp -rL "$PROGRAMS"/{nigh,nighd,nigh-*,policies} "$FLEET/programs"
        chmod -R a+rX "$FLEET/programs"
        PROGRAMS=$FLEET/programs
    fi
    FLEET_URL="postgresql://nigh:$POSTGRES_PASSWORD@/nigh?host=$FLEET/run"
    export FLEET FLEET_URL PROGRAMS
}

# Ends every host, job and server, and removes the folder. Fails if an agent did not shut down cleanly.
fleet_end() {
    local file status=0
    [[ -d ${FLEET-} ]] || return 0
    for file in "$FLEET"/*/fleet.pid; do
        [[ ! -e $file ]] || fleet_signal "$file" KILL
    done
    for file in "$FLEET"/*/nighd.conf; do
        file=${file%/*}
        [[ ! -d $file ]] || host_end "${file##*/}" || status=1
    done
    for file in "$FLEET"/*/postmaster.pid; do
        file=${file%/*}
        [[ ! -d $file ]] || postgres_stop immediate "${file##*/}" || status=1
    done
    rm -rf "$FLEET"
    return "$status"
}

# fleet_note_pid FILE PID: with its start time beside it, since the id may be another process's by the time it is used.
fleet_note_pid() {
    local fields=()
    read -ra fields 2>/dev/null <"/proc/$2/stat" || true
    echo "${fields[21]-never}" >"$1.start"
    echo "$2" >"$1"
}

# fleet_runs FILE: whether the process that is noted in that file does.
fleet_runs() {
    local pid start='' fields
    [[ ! -e $1.start ]] || read -r start <"$1.start"
    [[ -s $1 ]] && read -r pid <"$1" && read -ra fields 2>/dev/null <"/proc/$pid/stat" &&
        [[ ${fields[21]} == "${start:-${fields[21]}}" && ${fields[2]} != [ZX] ]]
}

# fleet_signal FILE SIGNAL: and waits for its end, unless the signal is STOP or CONT.
fleet_signal() {
    local pid
    fleet_runs "$1" || return 0
    read -r pid <"$1"
    kill "-$2" "$pid" 2>/dev/null || true
    [[ $2 != STOP && $2 != CONT ]] || return 0
    # Only if it is stopped: this would hang a sanitizer that is stopping it to look for leaks.
    ! grep -qsE '^State:\s+T' "/proc/$pid/status" || kill -CONT "$pid" 2>/dev/null || true
    fleet_await process_ended "$pid" && rm -f "$1"
}

# fleet_spawn FILE LOG COMMAND...: in a session of its own, so that Ctrl-C leaves it for fleet_end.
fleet_spawn() {
    (
        setsid "${@:3}" </dev/null &>>"$2" 3>&- 4>&- &
        fleet_note_pid "$1" $!
    )
}

## PostgreSQL. NAME is a folder in $FLEET, by default postgres; a standby or a copy has another.

postgres_programs() {
    local folder newest=/usr/bin
    for folder in /usr/pgsql-*/bin /usr/lib/postgresql/*/bin; do
        [[ ! -x $folder/postgres ]] || newest=$folder
    done
    echo "$newest"
}
POSTGRES_PROGRAMS=${POSTGRES_PROGRAMS:-$(postgres_programs)}
POSTGRES_AS=(env -C / setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)

# as_postgres PROGRAM ARG...: one of PostgreSQL's, as the server's account.
as_postgres() {
    "${POSTGRES_AS[@]}" "$POSTGRES_PROGRAMS/$1" "${@:2}"
}

# The role nigh owns the database nigh. It has CREATEROLE, and is no superuser.
postgres_initialize() {
    install -d -m 700 -o nobody "$1"
    as_postgres initdb -D "$1" -U postgres -A reject -E UTF8 --locale C --wal-segsize 1 --no-sync >/dev/null || return
    as_postgres postgres --single -F -D "$1" -c exit_on_error=on -c log_checkpoints=off postgres >/dev/null <<END
CREATE ROLE nigh LOGIN CREATEROLE PASSWORD '$POSTGRES_PASSWORD'
CREATE DATABASE nigh OWNER nigh STRATEGY file_copy
END
}

# postgres_make [SETTING=VALUE...]: for postgresql.conf. As it is made, it has no TCP port and does not sync.
# shellcheck disable=SC2120
postgres_make() {
    local data=$FLEET/postgres cache
    cache=$FLEET_CHECKOUT/build/$("$POSTGRES_PROGRAMS/postgres" --version | tr -dc 0-9a-zA-Z.).tar
    if [[ -e $cache ]]; then
        tar -xf "$cache" -C "$FLEET"
    else
        postgres_initialize "$data" || return
        { tar -cf "$cache.$$" -C "$FLEET" postgres && mv "$cache.$$" "$cache"; } 2>/dev/null || rm -f "$cache.$$"
    fi
    printf '%s\n' 'own root postgres' 'own nobody postgres' >"$data/pg_ident.conf"
    printf '%s\n' 'local all postgres peer map=own' 'local replication postgres peer map=own' \
        'local all all scram-sha-256' 'host all all all scram-sha-256' >"$data/pg_hba.conf"
    printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$FLEET/run'" 'fsync = off' 'shared_buffers = 32MB' \
        'dynamic_shared_memory_type = mmap' "$@" >>"$data/postgresql.conf"
}

postgres_settled() {
    grep -qE '^(ready|standby)' "$FLEET/$1/postmaster.pid" || ! fleet_runs "$FLEET/$1.pid"
}

# postgres_start [NAME [OPTION...]]: after the words of the array POSTGRES_PREFIX, if there is one.
# shellcheck disable=SC2120
postgres_start() {
    local name=${1:-postgres}
    [[ -d $FLEET/postgres || $name != postgres ]] || postgres_make || return
    fleet_runs "$FLEET/$name.pid" || rm -f "$FLEET/$name/postmaster.pid"
    fleet_spawn "$FLEET/$name.pid" "$FLEET/$name.log" "${POSTGRES_PREFIX[@]}" "${POSTGRES_AS[@]}" \
        "$POSTGRES_PROGRAMS/postgres" -D "$FLEET/$name" "${@:2}"
    fleet_await postgres_settled "$name"
    fleet_runs "$FLEET/$name.pid" || ! tail "$FLEET/$name.log" >&2
}

# postgres_stop [fast|immediate [NAME]]: the second is a crash, as far as the data knows.
postgres_stop() {
    local signal=INT
    [[ ${1-} != immediate ]] || signal=QUIT
    fleet_signal "$FLEET/${2:-postgres}.pid" "$signal"
}

# sql [STATEMENT...]: or those on stdin, as the superuser, with nigh_data on the search path. PGPORT picks another server.
sql() {
    local statement arguments=()
    for statement; do
        arguments+=(-c "$statement")
    done
    PGOPTIONS='-c search_path=nigh_data,public' "$POSTGRES_PROGRAMS/psql" -XAtq -v ON_ERROR_STOP=1 -h "$FLEET/run" \
        -U postgres -d nigh "${arguments[@]}"
}

# sql_as HOST STATEMENT: with that host's own role.
sql_as() {
    "$POSTGRES_PROGRAMS/psql" -XAtq -v ON_ERROR_STOP=1 -d "$(jq -r .url "$FLEET/$1/state/fleet")" -c "$2"
}

## Hosts

# host_make HOST [SETTING=VALUE...]: for the section [agent]. More can be appended to its nighd.conf.
host_make() {
    local home=$FLEET/$1 user
    mkdir "$home"
    printf '%s\n' '[agent]' "fleet-user = $FLEET_UID" "shared-directories = $FLEET/shared" "${@:2}" >"$home/nighd.conf"
    cp /etc/passwd /etc/group "$home"
    for user in "${!FLEET_USERS[@]}"; do
        echo "$user:x:${FLEET_USERS[$user]}:${FLEET_USERS[$user]}::/:/bin/sh" >>"$home/passwd"
        echo "$user:x:${FLEET_USERS[$user]}:" >>"$home/group"
    done
    echo "members:x:$FLEET_GROUP:ann,bob" >>"$home/group"
    : >"$home/prefix"
    printf '%s\n' --slots 2 >"$home/options"
}

# host_prefix HOST WORD...: such as `ip netns exec NAME`. It goes before all of that host's that uses the network, which
# is nigh-fleet and `nigh fleet`.
host_prefix() {
    printf '%s\n' "${@:2}" >"$FLEET/$1/prefix"
}

# What runs a command with a host's accounts, when followed by that host's folder.
# shellcheck disable=SC2016
WITH_ACCOUNTS=(unshare --mount sh -c 'mount --bind "$0/passwd" /etc/passwd && mount --bind "$0/group" /etc/group && exec "$@"')

agent_has_settled() {
    tail -c "+$2" "$FLEET/$1/agent.log" | grep -qw ready || ! fleet_runs "$FLEET/$1/agent.pid"
}

# agent_start HOST [OPTION...]: of nighd; with none, as it was last started.
agent_start() {
    local home=$FLEET/$1 options report size
    (($# == 1)) || printf '%s\n' "${@:2}" >"$home/options"
    mapfile -t options <"$home/options"
    touch "$home/agent.log"
    size=$(stat -c %s "$home/agent.log")
    fleet_spawn "$home/agent.pid" "$home/agent.log" "${WITH_ACCOUNTS[@]}" "$home" "$PROGRAMS/nighd" \
        --config "$home/nighd.conf" --state-dir "$home/state" --socket "$home/socket" --group "$FLEET_GROUP" "${options[@]}"
    fleet_await agent_has_settled "$1" $((size + 1))
    fleet_runs "$home/agent.pid" || ! tail -n 5 "$home/agent.log" >&2 || return
    report=$(NIGH_SOCKET=$home/socket "$PROGRAMS/nigh" status --json)
    [[ $report =~ \"cgroup\":\ *\"([^\"]+) ]] && echo "${BASH_REMATCH[1]}" >"$home/cgroup"
    [[ $report =~ \"keeper_pid\":\ *([0-9]+) ]] && fleet_note_pid "$home/keeper.pid" "${BASH_REMATCH[1]}"
}

link_has_connected() {
    tail -c "+$2" "$FLEET/$1/fleet.log" | grep -q "connected to the fleet's database"
}

# link_launch HOST: starts its nigh-fleet. link_start also waits until that has reached the database.
link_launch() {
    local home=$FLEET/$1 prefix
    mapfile -t prefix <"$home/prefix"
    fleet_spawn "$home/fleet.pid" "$home/fleet.log" "${prefix[@]}" "$PROGRAMS/nigh-fleet" --socket "$home/socket" \
        --user "$FLEET_UID"
}

link_start() {
    local size
    touch "$FLEET/$1/fleet.log"
    size=$(stat -c %s "$FLEET/$1/fleet.log")
    link_launch "$1"
    fleet_await link_has_connected "$1" $((size + 1)) || ! tail -n 5 "$FLEET/$1/fleet.log" >&2
}

# Each takes HOST and a signal, by default TERM.
agent_stop() { fleet_signal "$FLEET/$1/agent.pid" "${2:-TERM}"; }
link_stop() { fleet_signal "$FLEET/$1/fleet.pid" "${2:-TERM}"; }
keeper_stop() { fleet_signal "$FLEET/$1/keeper.pid" "${2:-TERM}"; }

host_start() {
    agent_start "$@" && link_start "$1"
}

# host_stop HOST [SIGNAL]: its keeper and its jobs go on.
host_stop() {
    link_stop "$@" && agent_stop "$@"
}

# host_kill HOST: as a loss of power would, jobs and all.
host_kill() {
    local cgroup
    host_stop "$1" KILL && keeper_stop "$1" KILL || return
    read -r cgroup <"$FLEET/$1/cgroup"
    [[ ! -e $cgroup/cgroup.kill ]] || echo 1 >"$cgroup/cgroup.kill"
}

# Only an agent knows all the cgroups that its host has had, so one is started if need be.
host_end() {
    local home=$FLEET/$1
    [[ -e $home/cgroup ]] || fleet_runs "$home/agent.pid" || return 0
    link_stop "$1" KILL
    keeper_stop "$1" CONT
    agent_stop "$1" CONT
    if { fleet_runs "$home/agent.pid" || agent_start "$1"; } &&
        fleet_await env NIGH_SOCKET="$home/socket" timeout 30 "$PROGRAMS/nigh" shutdown >/dev/null &&
        fleet_await process_ended "$(<"$home/agent.pid")"; then
        rm -f "$home"/{cgroup,agent.pid,keeper.pid}
        return 0
    fi
    echo "the agent of $1 did not shut down" >&2
    keeper_stop "$1" || true
    host_kill "$1"
    return 1
}

# on [USER@]HOST ARG...: runs nigh there, by default as root. on_run takes any command.
on() {
    on_run "$1" "$PROGRAMS/nigh" "${@:2}"
}

on_run() {
    local home=$FLEET/${1#*@} words=() user=${1%@*} pid
    [[ ${3-} != fleet ]] || mapfile -t words <"$home/prefix"
    if fleet_runs "$home/keeper.pid" && read -r pid <"$home/keeper.pid"; then
        words+=(nsenter "--mount=/proc/$pid/ns/mnt" env -C "$PWD")
    else
        words+=("${WITH_ACCOUNTS[@]}" "$home")
    fi
    [[ $1 != *@* || $user == root ]] || words+=(setpriv --reuid "$user" --regid "$user" --init-groups)
    NIGH_SOCKET=$home/socket timeout --foreground "${NIGH_TEST_PATIENCE:-60}" "${words[@]}" "${@:2}"
}

# host_join HOST: starts its agent, has it join, and starts its nigh-fleet. The first host starts the fleet, with a
# lease of FLEET_LEASE. It calls host_make unless that has been done.
host_join() {
    [[ -d $FLEET/$1 ]] || host_make "$1"
    fleet_runs "$FLEET/$1/agent.pid" || agent_start "$1" || return
    if [[ -e $FLEET/first ]]; then
        on "$(<"$FLEET/first")" fleet invite "$1" >"$FLEET/$1/invitation" 2>"$FLEET/$1/invite.log" ||
            ! cat "$FLEET/$1/invite.log" >&2 || return
        on "$1" fleet join "$FLEET/$1/invitation" >/dev/null || return
    else
        on "$1" fleet init "$FLEET_URL" --host "$1" --lease "${FLEET_LEASE:-30s}" "${FLEET_INIT_OPTIONS[@]}" >/dev/null || return
        echo "$1" >"$FLEET/first"
    fi
    link_start "$1"
}

# fleet_start HOST...: the database, unless it runs, and those hosts.
fleet_start() {
    local host
    fleet_runs "$FLEET/postgres.pid" || postgres_start || return
    for host; do
        host_join "$host" || return
    done
}

fleet_logs() {
    tail -n "${1:-15}" "$FLEET"/*/{agent,fleet}.log "$FLEET"/*.log 2>/dev/null || true
}
