#!/usr/bin/env bats

load ../harness

start_pools() {
    configure 'pool fast' slots=1 speed=1 price=10000
    configure 'pool slow' slots=2 speed=0.05 quota=0.1 price=200
    start_agent
}

@test "the same workflow costs less under a budget and ends sooner under a deadline, and is billed as measured" {
    start_pools
    jq -n '{stages: [1, 2 | {argv: [env.WORKLOAD, "burn", "{}"], size: 0.12, foreach: ["100", "100"]}]}' >flow.json
    nigh workflow submit flow.json --budget 300
    nigh workflow wait 1 --json >cheap.json
    nigh workflow submit flow.json --deadline 2.5s
    nigh workflow wait 2 --json >soon.json
    jq -sc 'map({elapsed_s, spent, pools: [.stages[].tasks[].pool]})' cheap.json soon.json
    jq -s . cheap.json soon.json | holds '.[0].spent <= 300 and .[1].elapsed_s <= 2.5
        and .[0].spent < .[1].spent and .[1].elapsed_s < .[0].elapsed_s'
    # shellcheck disable=SC2016 # the variable is jq's
    jq -s '[.[].stages[].tasks[]]' cheap.json soon.json | holds 'length == 8 and all(.cpu_s >= 0.09 and
        ((.cpu_s * {fast: 10000, slow: 200}[.pool]) as $full | .spent >= $full / 2 and .spent <= $full + 1))'
    nigh bill --json >bill.json
    jq -c . bill.json
    jq -s . cheap.json soon.json bill.json | holds '.[0].spent + .[1].spent == .[2].revenue'
}

@test "a task that outruns its size and ignores SIGTERM is stopped before the budget is passed" {
    start_pools
    jq -n '{stages: [{tasks: [{argv: ["sh", "-c", "trap \"\" TERM; $WORKLOAD burn 60000"], size: 0.1, pool: "fast"}]}]}' \
        >flow.json
    nigh workflow submit flow.json --budget 4000
    refused 'before it passed its budget of 4000' nigh workflow wait 1
    nigh workflow show 1
    nigh workflow show 1 --json | holds '.spent >= 2500 and .spent <= 4000'
}
