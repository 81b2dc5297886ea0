#!/usr/bin/env bats

load harness

start_pools() {
    configure 'pool fast' slots=1 speed=2 price=1000
    configure 'pool slow' slots=1 speed=1 price=100
    start_agent
}

# write_stages SCRIPT...: flow.json, with a stage for each shell script, run for the inputs a and b.
write_stages() {
    jq -n '{stages: [$ARGS.positional[] | {argv: ["sh", "-c", ., "{}"], size: 1, foreach: ["a", "b"]}]}' \
        --args "$@" >flow.json
}

workflow() {
    nigh workflow show "$1" --json | holds "$2"
}

@test "a workflow that cannot fit is refused with a limit that would, and bad ones with their place" {
    start_pools
    write_stages true
    refused 'least budget is 214$' nigh workflow submit flow.json --budget 213
    refused 'least deadline is 1.02s' nigh workflow submit flow.json --deadline 1s
    refused 'either --budget or --deadline' nigh workflow submit flow.json
    jq '.stages[0].pool = "huge"' flow.json >bad.json
    refused 'stage 1: task 1: pool: "huge" is unknown' nigh workflow submit bad.json --budget 999
    jq '.stages[1].tasks = []' flow.json >bad.json
    refused 'bad.json: stage 2: .*empty' nigh workflow submit bad.json --budget 999
    same "$(nigh workflow submit flow.json --budget 214)" 1
    nigh workflow wait 1
    same "$(nigh workflow submit flow.json --deadline 1.02s)" 2
    nigh workflow show --json | holds 'map(.id) == [1, 2]'
}

@test "stages run in order and once, across a kill of the agent, and a failed task ends them" {
    start_pools
    write_stages "echo 1\$0 >>starts; \$WORKLOAD hold release.\$0" "echo 2\$0 >>starts; test \$0 = a" 'touch never'
    jq '.stages[].pool = "slow"' flow.json | nigh workflow submit - --budget 9000
    started 1a
    stop_agent KILL
    release a
    start_agent
    started 1b
    release b
    refused 'failed: job 4 of stage 2' nigh workflow wait 1
    starts_are 1a 1b 2a 2b
    [[ ! -e never ]]
}

@test "money that a stage saves buys the next one a faster pool" {
    start_pools
    jq -n '{stages: [600, 1 | {tasks: [{argv: ["true"], size: .}]}]} | .stages[0].tasks[0].pool = "slow"' >flow.json
    nigh workflow submit flow.json --budget 60200 --json | holds '.stages[1].tasks[0].pool == "slow"'
    nigh workflow wait 1 --json | holds '.stages[1].tasks[0].pool == "fast"'
}

@test "a workflow follows its window, can be cancelled, and is its user's alone" {
    share_programs
    start_pools
    write_stages "echo \$NIGH_JOB_ID >>starts; \$WORKLOAD hold never" true
    context alice in
    nigh workflow submit flow.json --deadline 1h --for alice
    started 1
    context alice out
    eventually workflow 1 '.stages[0].tasks[0].state == "frozen"'
    refused 'no workflow 1' as_user 61001 "$(id -g)" nigh workflow cancel 1
    as_user 61001 "$(id -g)" nigh workflow show --json | holds '. == []'
    context alice closed
    refused 'cancelled: .*closed' nigh workflow wait 1
    nigh workflow submit flow.json --deadline 1h
    nigh workflow cancel 2
    refused 'cancelled by hand' nigh workflow wait 2
    nigh list --json | holds 'all(.state == "cancelled")'
}

@test "a task that ends while the disk is full leads to the next once there is room" {
    use_small_disk
    start_pools
    write_stages "echo \$0 >>starts; \$WORKLOAD hold release.a"
    jq '.stages[].pool = "slow"' flow.json | nigh workflow submit - --budget 9000
    started a
    fill_disk
    release a
    eventually grep -q 'until it can be written' agent.log
    # A small one may fit in the store's log.
    jq '(.. | .argv? | arrays) += [range(5) | "x" * 100000]' flow.json >large.json
    refused 'full|space' nigh workflow submit large.json --budget 9000
    make_room
    nigh workflow wait 1
    starts_are a b
    nigh workflow show --json | holds "length == 1 and .[0].spent == $(nigh bill --json | jq .revenue)"
}

@test "workflow wait goes on across a restart of the agent" {
    start_agent
    jq -n '{stages: [{tasks: [{argv: [env.WORKLOAD, "hold", "release.1"], size: 1}]}]}' >held.json
    id=$(nigh workflow submit held.json --deadline 1h)
    background "$PROGRAMS/nigh" workflow wait "$id"
    eventually sh -c "ls -l /proc/$CHILD/fd | grep -q socket:"
    stop_agent KILL
    start_agent
    release 1
    child_exits 0
}
