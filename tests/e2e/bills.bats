#!/usr/bin/env bats
# Charges, and nigh bill.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# At this price a credit is a microsecond of CPU time.
PRICE=1000000

@test "each attempt is charged once across a retry and killed agents, and the bill outlives the jobs" {
    configure 'pool paid' slots=4 price=$PRICE
    configure users history=1
    start_agent
    submit --retries 1 --retry-delay 0 -- sh -c "$WORKLOAD burn 30; echo burnt; $WORKLOAD hold go; test -e again || ! touch again"
    eventually logged 1 burnt
    pid=$(field 1 pid)
    stop_agent KILL
    touch go
    eventually process_ended "$pid"
    start_agent
    nigh wait 1
    stop_agent KILL
    start_agent
    job 1 '.price == 500000 and .usage.cpu_s >= 0.06 and (.charge - .usage.cpu_s * .price | fabs) <= 2'
    charge=$(field 1 charge)
    nigh bill --json | holds ".revenue == $charge and .total.attempts == 2 and
        .total.static_charge == (.total.cpu_s * $PRICE | round) and .total.gain == .total.static_charge - $charge"
    nigh run -- true
    eventually not nigh show 1
    nigh bill --by pool --json | holds ".rows | length == 1 and .[0].pool == \"paid\" and .[0].attempts == 3"
    nigh bill --by month --csv | grep -E '^[0-9]{4}-[0-9]{2},[123],'
    nigh bill | grep 'less than at static prices'
    same "$(nigh bill --to 2020-01-01)" 'No charges.'
    refused 'not a date' nigh bill --from 2026-02-30
    refused 'month' nigh bill --by week
}

@test "an attempt that ends while the disk is full is charged once there is room, and once only" {
    use_small_disk
    configure 'pool paid' slots=1 price=$PRICE
    start_agent
    submit_held
    started 1
    fill_disk
    release 1
    eventually grep -q 'until it can be written' agent.log
    make_room
    nigh wait 1
    job 1 '.charge > 0 and .charge == (.usage.cpu_s * .price | round)'
    nigh bill --json | holds ".total.attempts == 1 and .revenue == $(field 1 charge)"
}

@test "users see only their own charges, and a free pool makes none" {
    configure 'pool paid' slots=1 price=$PRICE
    configure 'pool free' slots=1
    share_programs
    start_agent --group 61000
    nigh run --pool free -- true
    same "$(nigh bill)" 'No charges.'
    nigh run --pool paid -- true
    as_user 61001 61000 nigh run --pool paid -- true
    as_user 61001 61000 nigh bill --json | holds '[.rows[].uid] == [61001] and .total.attempts == 1'
    nigh bill --json | holds '[.rows[].uid] == [0, 61001]'
}
