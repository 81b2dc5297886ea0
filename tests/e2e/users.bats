#!/usr/bin/env bats
# Several Unix users share one agent.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

GROUP=61000

ann() {
    as_user 61001 "$GROUP,61010" nigh "$@"
}

ben() {
    as_user 61002 "$GROUP" nigh "$@"
}

start_shared_agent() {
    share_programs
    start_agent --group "$GROUP"
}

@test "a member's job runs as that user, with their groups and no capabilities" {
    start_shared_agent
    ann submit -- cat /proc/self/status
    ann wait 1
    ann logs 1 | tr -s '\t ' ' ' >identity
    grep -x 'Uid: 61001 61001 61001 61001' identity
    grep -x 'Gid: 61001 61001 61001 61001' identity
    grep -x 'Groups: 61000 61010 \?' identity
    grep -x 'CapPrm: 0*' identity
}

@test "a job of a user other than root can reopen /dev/stderr" {
    start_shared_agent
    ann submit -- sh -c 'echo line; echo warn >/dev/stderr'
    ann wait 1
    same "$(ann logs 1)" $'line\nwarn'
}

@test "a user cannot read or move another's jobs, and root sees all" {
    start_shared_agent
    ann submit -- "$WORKLOAD" hold never
    for command in show logs wait pause resume cancel; do
        refused 'job 1' ben "$command" 1
    done
    refused 'job 1' ben submit --after 1 -- true
    ben list --json | holds '. == []'
    ben status --json | holds '.jobs.running == 0'
    ben wait --all
    nigh list --json | holds 'map([.uid, .state]) == [[61001, "running"]]'
}

@test "subjects and keys belong to the user who names them" {
    start_shared_agent
    ann submit --for alice --key report -- "$WORKLOAD" hold never
    ann context set alice proximity=in
    ben context show >listed
    not grep alice listed
    ben context set alice proximity=closed
    job 1 '.state == "running" and .proximity == "in"'
    same "$(ben submit --key report -- true)" 2
}

@test "a job cannot start in a directory that is closed to its user" {
    start_shared_agent
    mkdir -m 700 private
    exits 126 ann run --chdir private -- true
}

@test "a member cannot drain or shut down the agent" {
    start_shared_agent
    refused root ann drain
    refused root ann shutdown
    nigh run -- true
}

@test "a user outside the group is refused" {
    start_shared_agent
    refused 'group' as_user 61003 61003 nigh submit -- true
    refused 'group' as_user 61003 61003 nigh list
    nigh list --json | holds '. == []'
}

@test "a process that has become another user gets only the signals that a terminal could send" {
    share_programs
    install -o 61002 -g "$GROUP" -m 4750 "$(command -v setpriv)" become
    start_agent --group "$GROUP"
    as_user 61001 "$GROUP" nigh submit -- ./become --reuid 61002 sleep 1000
    eventually sh -c "grep -qx sleep /proc/\$($PROGRAMS/nigh show 1 --json | jq .pid)/comm"
    for signal in 9 2; do
        busctl --address "unix:path=$NIGH_SOCKET" call org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1 \
            Signal s "{\"id\": 1, \"signal\": $signal}"
    done
    eventually job 1 '.signal == 2'
}
