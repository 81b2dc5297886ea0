#!/usr/bin/env bats
# Services and their user's share of a real CPU. This runs with no other test beside it.

# shellcheck source=../harness.bash
source "$BATS_TEST_DIRNAME/../harness.bash"
# shellcheck source=../cpu_parts.bash
source "$BATS_TEST_DIRNAME/../cpu_parts.bash"

bob() {
    as_user 5001 "${GROUPS[0]}" nigh "$@"
}

# start_shared SLOTS: with turns so short that a second holds many.
start_shared() {
    cp "$BATS_TEST_DIRNAME/../busy_server.py" .
    share_programs
    BURN=(taskset -c "$CPU" "$WORKLOAD" burn 999000)
    sed 's/^turn = .*/turn = 40ms/' "$PROGRAMS/policies/adaptive.conf" >short-turns.conf
    start_agent --slots "$1" --policy "$T/short-turns.conf"
    need_host .weights
}

# add_server NAME CALLS: its answers cost CPU time. With `itself`, it keeps asking for them.
add_server() {
    nigh service add "$1" -- taskset -c "$CPU" python3 -IS busy_server.py "$1.port" "$2" >/dev/null
}

services_divide_one_weight() {
    nigh list --json | holds 'map(select(.service).weight) | length == 10 and add <= 110'
}

@test "ten services that call themselves gain their user nothing, with or without jobs beside them" {
    start_shared 1
    local id pids=() other
    for id in {1..10}; do add_server "web$id" itself; done
    for id in {1..10}; do
        eventually test -s "web$id.port"
        pids+=("$(pid_of "$id")")
    done
    for id in {1..10}; do : >"/dev/tcp/127.0.0.1/$(<"web$id.port")"; done
    bob submit -- "${BURN[@]}"
    other=$(pid_of 11)
    eventually services_divide_one_weight
    gets_between 44 62 1000 "$other" "${pids[@]}"

    bob set 11 --for carol
    job 11 '.proximity == "distant"'
    gets_between 44 62 1000 "$other" "${pids[@]}"
    bob context set carol proximity=in
    gets_between 44 62 1000 "$other" "${pids[@]}"

    bob context set carol proximity=distant
    context alice in
    submit --for alice -- "${BURN[@]}"
    pids+=("$(pid_of 12)")
    eventually state frozen 12
    gets_between 44 62 1500 "$other" "${pids[@]}"
    nigh why 12 | tr -s '\n ' ' ' | grep "services' CPU time"
}

@test "a lightly used service keeps its weight beside busy jobs, and its user's job keeps its own" {
    start_shared 2
    add_server web nobody
    submit -- "${BURN[@]}"
    bob submit -- "${BURN[@]}"
    eventually test -s web.port
    eventually job 2 '.weight >= 90'
    job 1 '.weight >= 50'
    job 3 '.weight == 100'
}
