#!/usr/bin/env bats
# Who may connect, the system bus and events. The broker is a private one, with the shipped policy.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=broker.bash
source "$BATS_TEST_DIRNAME/broker.bash"

# The broker wants users with accounts, and every system has these two.
GROUP=61000
ANN=(setpriv --reuid 1 --regid 61001 --groups "$GROUP")
BEN=(setpriv --reuid 2 --regid 61002 --groups "$GROUP")
AGENT1=(org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1)
ORIGIN='{"environment": ["PATH=/usr/bin:/bin", "SECRET=hunter2"], "directory": "/", "umask": 18}'

prepare() {
    cp "${WORKLOAD%/*}/subscriber" .
    share_programs
    export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$T/bus
}

start_on_bus() {
    prepare
    start_broker
    configure agent system-bus=yes
    start_agent --group "$GROUP"
    eventually call Status '{}' >/dev/null
}

# call METHOD STRING...: through the broker, after the command in AS.
call() {
    local types=ss reply
    reply=$("${AS[@]}" busctl --json=short -- call "${AGENT1[@]}" "$1" "${types:0:$#-1}" "${@:2}") || return
    jq -r '.data[0]' <<<"$reply"
}

ann() {
    local AS=("${ANN[@]}")
    call "$@"
}

ben() {
    local AS=("${BEN[@]}")
    call "$@"
}

# listen FILE COMMAND...
listen() {
    background "${@:2}" >"$1"
    eventually test -s "$1"
}

@test "a passed socket is served and left in place, and jobs do not hear of it" {
    background systemd-socket-activate -l "$NIGH_SOCKET" -E "NOTIFY_SOCKET=$T/notify" -E ASAN_OPTIONS \
        "$PROGRAMS/nighd" --config nighd.conf --state-dir "$T/state" --socket "$NIGH_SOCKET"
    eventually test -S "$NIGH_SOCKET"
    AGENT=$CHILD CHILDREN=()
    inode=$(stat -c %i "$NIGH_SOCKET")
    nigh run -- env >environment
    not grep -E '^(LISTEN_|NOTIFY_SOCKET)' environment
    end_agent
    same "$(stat -c %i "$NIGH_SOCKET")" "$inode"
}

@test "busctl finds the interface, and a job runs with the caller's ids" {
    start_on_bus
    "${ANN[@]}" busctl introspect "${AGENT1[@]}" >members
    grep -E '^\.Submit +method +ss +s' members
    grep -E '^\.Event +signal +s' members
    ann Submit '{"argv": ["id", "-G"]}' "$ORIGIN" | holds '.ids == [1]'
    ann Wait '{"ids": [1]}' | holds '.unsuccessful == 0'
    same "$(nigh logs 1)" "61001 $GROUP"
    job 1 '.uid == 1'
}

@test "a user cannot read or move another's jobs and subjects" {
    start_on_bus
    ann Submit '{"argv": ["sleep", "600"], "for": "alice"}' "$ORIGIN"
    for method in Show Why ReadLog; do
        refused 'no job 1' ben "$method" '{"id": 1}'
    done
    for method in Wait Pause Cancel; do
        refused 'no job 1' ben "$method" '{"ids": [1]}'
    done
    refused 'only root' ben SetContext '{"subject": "alice", "uid": 1, "context": {"proximity": "closed"}}'
    refused root ben Shutdown '{}'
    ben List '{}' | holds '.jobs == []'
    ben Events '{"after": 0}' | holds '.events == []'
    call Show '{"id": 1}' | holds '.state == "running" and (tojson | contains("hunter2") | not)'
    AS=(setpriv --reuid 2 --regid 2 --clear-groups)
    refused "group $GROUP" call List '{}'
}

@test "root without its capabilities, or in a user namespace, is refused on both buses" {
    start_on_bus
    AS=(setpriv --bounding-set -sys_admin)
    refused 'without capabilities' "${AS[@]}" "$PROGRAMS/nigh" submit -- true
    refused 'without capabilities' call Submit '{"argv": ["true"]}' "$ORIGIN"
    AS=(unshare --map-root-user)
    refused 'user namespace' "${AS[@]}" "$PROGRAMS/nigh" submit -- true
    refused 'user namespace' call Submit '{"argv": ["true"]}' "$ORIGIN"
    nigh list --json | holds '. == []'
}

@test "connections count together on both buses, and a Run job ends with its name" {
    configure 'user 1' connections-max=1
    start_on_bus
    listen events "${ANN[@]}" ./subscriber "$DBUS_SYSTEM_BUS_ADDRESS" broker '{"argv": ["sleep", "600"]}' "$ORIGIN"
    eventually state running 1
    refused 'may have 1 connections' ann List '{}'
    refused 'may have 1 connections' "${ANN[@]}" "$PROGRAMS/nigh" list
    submit_held
    refused 'no job 2' ann Cancel '{"ids": [2]}'
    kill "$CHILD"
    eventually ann List '{}'
    eventually state cancelled 1
}

@test "signals reach only their user's subscribers, on both buses" {
    start_on_bus
    listen ann.bus "${ANN[@]}" ./subscriber "$DBUS_SYSTEM_BUS_ADDRESS" broker
    listen ann.socket "${ANN[@]}" ./subscriber "unix:path=$NIGH_SOCKET" direct
    listen ben.bus "${BEN[@]}" ./subscriber "$DBUS_SYSTEM_BUS_ADDRESS" broker
    ann Submit '{"argv": ["sleep", "600"], "for": "alice"}' "$ORIGIN"
    ann SetContext '{"subject": "alice", "context": {"proximity": "in"}}'
    ann Cancel '{"ids": [1]}'
    ben SetContext '{"subject": "bob", "context": {"proximity": "in"}}'
    for file in ann.bus ann.socket; do
        eventually grep -q cancelled "$file"
        same "$(jq -r 'select(.type) | "\(.type):\(.state // .proximity)"' "$file" | paste -sd ' ')" \
            'submitted:queued state:running context:in proximity:running late:running state:cancelled'
    done
    eventually grep -q bob ben.bus
    not grep alice ben.bus
}

@test "a subscriber that does not read falls behind, and is told what it missed" {
    start_on_bus
    listen events ./subscriber "$DBUS_SYSTEM_BUS_ADDRESS" broker
    kill -STOP "$CHILD"
    nigh drain
    for count in 301 17000; do
        seq "$count" | sed 's/.*/{"argv": ["true"]}/' | nigh submit --batch - >/dev/null
    done
    kill -CONT "$CHILD"
    eventually grep -q '"id": *17301' events
    jq -s . events | holds '.[128].id == 128 and .[129].type == "missed" and length == 130 + 16384'
}

@test "Events waits for the next event, and tells of a restart" {
    start_on_bus
    cursor=$(call Events '{}' | jq .next)
    background busctl call "${AGENT1[@]}" Events s "{\"after\": $cursor, \"wait\": true}" >waited
    context alice near
    child_exits 0
    grep alice waited
    call Events "{\"after\": $cursor}" | holds ".next == $cursor + 1 and .missed == false"
    stop_agent KILL
    start_agent
    eventually call Status '{}'
    call Events "{\"after\": $cursor, \"wait\": true}" | holds '.missed'
}

@test "the agent outlives a missing, stopped or restarted broker" {
    prepare
    configure agent system-bus=yes
    start_agent
    start_broker
    eventually call Status '{}'
    kill -STOP "$BROKER"
    nigh run -- true
    kill -KILL "$BROKER"
    child_exits 137 "$BROKER"
    start_broker
    eventually call Show '{"id": 1}'
}

@test "an agent on a private socket stays off the bus" {
    prepare
    start_broker
    start_agent
    nigh run -- true
    busctl list --json=short | holds "all(.pid != $(nigh status --json | jq .pid))"
}
