#!/usr/bin/env bats
# One failure at a time, over a real network: what the jobs and the commands do meanwhile, and afterwards.

# shellcheck source=network.bash
source "$BATS_TEST_DIRNAME/network.bash"

FLEET_LEASE=3s

setup_file() {
    fleet_setup
    network_start alder birch cedar
}

teardown_file() {
    network_teardown
}

teardown() {
    local host
    kill -KILL "${CHILDREN[@]}" 2>/dev/null || true
    [[ -n ${BATS_TEST_COMPLETED-} ]] || fleet_logs
    for host in alder birch cedar; do
        reconnect "$host"
    done
    for host in alder birch cedar; do
        eventually works "$host" --host "$host"
    done
}

# start_job OPTION...: one that runs until the file release exists. Sets JOB, HOST, and OTHER to another host.
start_job() {
    # shellcheck disable=SC2016
    JOB=$(on ann@alder submit "$@" -- sh -c \
        'echo $$ >"pid.$NIGH_ATTEMPT"; until [ -e release ]; do echo "$NIGH_ATTEMPT" >>beats; sleep 0.05; done')
    eventually job_holds alder '.state == "running"'
    eventually test -s beats
    HOST=$(on ann@alder show "$JOB" --json | jq -r .host)
    OTHER=alder
    [[ $HOST != alder ]] || OTHER=birch
}

# job_holds HOST JQ
job_holds() {
    on "ann@$1" list --json | holds ".[] | select(.id == $JOB) | $2"
}

is_frozen() {
    same "$(cgroup_value "$(cgroup_of "$1")/cgroup.events" frozen)" 1
}

host_is() {
    same "$(primary_sql "SELECT state FROM hosts WHERE name = '$1'")" "$2"
}

dispatcher_is_not() {
    [[ $(dispatcher) == ?* && $(dispatcher) != "$1" ]]
}

works() {
    on "ann@$1" wait "$(on "ann@$1" submit "${@:2}" -- true)"
}

@test "a job with retries on a host that is cut off freezes, runs elsewhere, and its old copy is killed on reconnection" {
    start_job --retries 1
    cut_off "$HOST"
    eventually test -s pid.2
    is_frozen "$(<pid.1)"
    eventually job_holds "$OTHER" ".state == \"running\" and .attempt == 2 and .host != \"$HOST\""

    reconnect "$HOST"
    eventually process_ended "$(<pid.1)"
    touch release
    on "ann@$HOST" wait "$JOB"
    same "$(uniq beats | xargs)" '1 2'
}

@test "a job without retries runs on while its host is cut off, and its result counts when the host returns" {
    start_job
    cut_off "$HOST"
    eventually host_is "$HOST" unreachable
    job_holds "$OTHER" '.state == "running" and .host_unreachable'
    on "ann@$OTHER" why "$JOB" | grep -qE "$HOST.*reach"
    not is_frozen "$(<pid.1)"
    touch release
    eventually process_ended "$(<pid.1)"

    reconnect "$HOST"
    on "ann@$OTHER" wait "$JOB"
    job_holds "$OTHER" ".state == \"done\" and .attempt == 1 and .host == \"$HOST\""
}

@test "while the database is down, fleet submits name --local and local work goes on; afterwards no job has been moved" {
    start_job --retries 1
    postgres_stop fast "$(primary)"
    eventually refused --local on ann@birch submit -- true
    works birch --local
    eventually is_frozen "$(<pid.1)"

    server_start "$(primary)"
    eventually not is_frozen "$(<pid.1)"
    touch release
    on ann@cedar wait "$JOB"
    job_holds cedar '.attempt == 1'
}

@test "a dispatcher that stalls is replaced, and what it writes afterwards is refused" {
    eventually dispatcher_is_not ''
    local stalled other=alder
    stalled=$(dispatcher)
    [[ $stalled != alder ]] || other=birch
    link_stop "$stalled" STOP
    eventually dispatcher_is_not "$stalled"
    works "$other" --host "$other"

    link_stop "$stalled" CONT
    eventually works "$stalled" --host "$stalled"
    dispatcher_is_not "$stalled"
}

@test "a submit is not confirmed before the synchronous standby has it, and a promotion loses nothing" {
    start_job
    fleet_await standby_is_streaming
    postgres_stop fast "$(standby)"
    on ann@birch submit --key waits -- true >id 3>&- &
    CHILDREN+=($!)
    eventually submit_waits_for_standby
    [[ ! -s id ]]
    server_start "$(standby)"
    wait $!

    promote_standby
    standby_make
    touch release
    on ann@cedar wait "$JOB" "$(<id)"
    job_holds cedar '.attempt == 1'
}

submit_waits_for_standby() {
    same "$(primary_sql "SELECT count(*) > 0 FROM pg_stat_activity
        WHERE wait_event = 'SyncRep' AND application_name = 'nigh-fleet errands'")" t
}
