#!/usr/bin/env bats
# A fleet of personal agents, in which nothing runs as root.
# shellcheck disable=SC2016 # the inner shells expand them

# shellcheck source=../e2e/fleet.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet.bash"

AS_OWNER=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)

setup() {
    fleet_setup
    T=$FLEET/shared
    postgres_start
    DELEGATED=$(mktemp -d "$(findmnt -nt cgroup2 -o TARGET | head -n 1)$(sed -n 's/^0:://p' /proc/self/cgroup)/personal.XXXXXX")
    chmod 755 "$DELEGATED"
}

teardown() {
    local host
    [[ -n ${BATS_TEST_COMPLETED-} ]] || fleet_logs 15
    for host in one two; do
        link_stop "$host" KILL
        at "$host" shutdown || true
    done
    echo 1 >"$DELEGATED/cgroup.kill"
    eventually grep -q 'populated 0' "$DELEGATED/cgroup.events"
    find "$DELEGATED" -depth -type d -exec rmdir {} +
    fleet_teardown
}

at() {
    NIGH_SOCKET=$FLEET/$1/socket timeout 60 "${AS_OWNER[@]}" "$PROGRAMS/nigh" "${@:2}"
}

start_personal_agent() {
    local home=$FLEET/$1
    install -d -o nobody "$home"
    mkdir "$DELEGATED/$1"
    chown -R nobody "$DELEGATED/$1"
    printf '%s\n' '[agent]' "shared-directories = $FLEET/shared" 'slots = 1' >"$home/settings"
    fleet_spawn "$home/agent.pid" "$home/agent.log" sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$DELEGATED/$1" \
        "${AS_OWNER[@]}" "$PROGRAMS/nighd" --config "$home/settings" --state-dir "$home/state" --socket "$home/socket"
    eventually grep -qsw ready "$home/agent.log"
}

@test "personal agents join, and run, steer and report their owner's jobs on each other" {
    local host id
    start_personal_agent one
    start_personal_agent two
    at one fleet init "$FLEET_URL" --host one
    at one fleet invite two | at two fleet join -
    for host in one two; do
        fleet_spawn "$FLEET/$host/fleet.pid" "$FLEET/$host/fleet.log" "${AS_OWNER[@]}" "$PROGRAMS/nigh-fleet" \
            --socket "$FLEET/$host/socket"
    done
    eventually sql_is 2 'SELECT count(terms) FROM hosts'
    at one doctor --json | holds '.checks | .fleet.ok and .database.ok'

    mkfifo -m 666 go
    id=$(at one submit --host two --for trip --retries 1 --cleanup ': >cleaned' -- sh -c 'echo "$NIGH_HOST"; read -r _ <go')
    eventually sql_is running "SELECT state FROM states WHERE job = $id"
    at one context set trip proximity=out
    eventually sql_is frozen "SELECT state FROM states WHERE job = $id"
    at two context set trip proximity=in
    echo >go
    at one wait "$id"
    same "$(at one logs "$id")" two
    eventually test -e cleaned

    at two fleet leave
    at one wait "$(at one submit -- true)"
}
