#!/usr/bin/env bats
# nigh plan workflow.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# plan STAGES [OPTION...]
plan() {
    nigh plan workflow - "${@:2}" <<<"{\"stages\": [$1]}"
}

TWO='{"tasks": [{"options": [{"time": 7, "price": 2}, {"time": 10, "price": 1}]}]},
     {"tasks": [{"options": [{"time": 2, "price": 5}, {"time": 10, "price": 1}]}]}'

@test "a workflow gets a plan, a frontier, or the least limit that would do" {
    plan "$TWO" --budget 6 --json | holds '.makespan == 12 and .cost == 6 and .choices == [[1], [0]] and .gap == 0'
    plan "$TWO" --budget 6 --method greedy | grep -x 'makespan  17 s'
    plan "$TWO" --chart chart.svg --json | holds '[.frontier[].cost] == [7, 6, 3, 2]'
    grep -q '</svg>' chart.svg
    refused 'would do is 2$' plan "$TWO" --budget 1
    refused 'would do is 9 s' plan "$TWO" --deadline 8
}

@test "a mistake in a workflow gets its place and cause" {
    refused 'stage 3: "tasks" is empty' plan "$TWO"', {"tasks": []}'
    refused 'stage 1: task 1: option 1: "time" is negative' plan '{"tasks": [{"options": [{"time": -1, "price": 1}]}]}'
    refused 'option 1: "time" is missing' plan '{"tasks": [{"options": [{"price": 1}]}]}'
    refused 'must be whole' plan '{"tasks": [{"options": [{"time": 1, "price": 0.5}]}]}'
    refused 'whole argument' plan '{"foreach": ["a"], "argv": ["gzip", "{}.txt"], "size": 1}'
    refused 'line 2: bad JSON at column' plan "$TWO,"
}

@test "tasks with a size get their options from the agent's pools" {
    configure 'pool fast' slots=2 speed=2 price=60
    configure 'pool slow' slots=2 price=10
    start_agent
    stage='{"foreach": ["a", {"input": "b", "size": 4}], "argv": ["gzip", "{}"], "size": "10s"}'
    plan "$stage" --deadline 5 --json | holds '.pools == [["fast", "slow"]] and .makespan == 5 and .cost == 170'
}
