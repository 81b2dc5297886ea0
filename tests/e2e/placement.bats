#!/usr/bin/env bats
# The choice of a pool, its explanation, and justice.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

start_pools() {
    configure 'pool quick' slots=1 speed=2 bandwidth=20M price=9
    configure 'pool wide' slots=1 speed=1 bandwidth=1G price=1
    start_agent "$@"
}

# lands_in POOL OPTION... -- COMMAND...
lands_in() {
    submit "${@:2}"
    nigh wait "$JOB"
    job "$JOB" ".pool == \"$1\""
}

why_says() {
    nigh why "$1" >said
    grep -qE -- "$2" said || fail "no \"$2\" in: $(<said)"
}

@test "jobs land in the pools of their stated classes, and are judged by what they got" {
    start_pools --policy berg
    lands_in wide --class bandwidth -- "$WORKLOAD" send 2
    job 1 '.justice == null and .class == "bandwidth"'
    lands_in quick --class time --expect 1h -- "$WORKLOAD" burn 20
    job 2 '(.justice - (3600 / .run_s | log) / 2 | fabs) < 0.001'
    lands_in quick --class time --expect 1ms -- "$WORKLOAD" burn 20
    nigh show 3 | grep -E '^Justice:? +-[0-9]'
    nigh status --json | holds ".justice | .jobs == 2 and (.shortfall + $(field 3 justice) | fabs) < 0.001
        and (.system - .shortfall - $(field 2 justice) | fabs) < 0.001"
    nigh status | grep 'over 2 jobs'
    refused 'class.*bandwidth' nigh submit --class fast -- true
}

@test "measured use alone sends a network-bound kind to the wide pool, also after a restart" {
    start_pools --policy berg
    need_host '.usage_source == "ebpf"'
    lands_in quick --kind send -- "$WORKLOAD" send 4
    lands_in quick --kind burn -- "$WORKLOAD" burn 20
    stop_agent TERM
    start_agent
    lands_in wide --kind send -- "$WORKLOAD" send 4
    lands_in quick --kind burn -- "$WORKLOAD" burn 20
}

@test "why explains the choice under each rule, and a waiting job's prospects" {
    start_pools --policy berg
    submit_held --bandwidth 100M
    submit_held --pool quick
    submit_held --estimate 10s
    why_says 1 'placed in wide'
    why_says 1 'class is bandwidth, since it stated'
    why_says 1 'Pool quick .*less bandwidth than it expects'
    why_says 2 'pinned to the pool quick'
    nigh policy use fifo
    why_says 3 'When its turn comes, the soonest rule'
    why_says 3 'Pool quick \(too few slots free; 1 of 1 slots in use\): about 5'
    printf '%s\n' '[policy]' order=fifo placement=cheapest >thrifty.conf
    nigh policy use ./thrifty.conf
    why_says 3 'Pool wide .*about 20 credits'
}
