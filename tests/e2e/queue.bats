#!/usr/bin/env bats
# Order, slots, dependencies and waiting.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "plain jobs start in submission order and do not preempt each other" {
    start_agent --slots 1
    for _ in 1 2 3; do submit_held; done
    started 1
    state running 1
    state queued 2 3
    release 1 2 3
    nigh wait --all
    starts_are 1 2 3
}

@test "a higher --priority starts first" {
    start_agent --slots 1
    submit_held --priority 9
    submit_held
    submit_held --priority 5
    release 1 2 3
    nigh wait --all
    starts_are 1 3 2
}

@test "a job takes --cpus slots" {
    start_agent --slots 2
    submit_held --cpus 2
    submit_held
    started 1
    state queued 2
    nigh status --json | holds '.slots == 2 and .slots_used == 2'
    release 1
    started 2
}

@test "--after waits until that job is done" {
    start_agent
    submit_held
    submit_held --after 1
    started 1
    state queued 2
    release 1 2
    nigh wait 2
    starts_are 1 2
}

@test "--after a job that fails, or has failed, is accepted and then cancelled" {
    start_agent
    submit -- sh -c "$WORKLOAD hold go; exit 1"
    submit --after 1 -- touch ran
    submit --after 2 -- touch ran
    touch go
    exits 1 nigh wait 3
    submit --after 1 -- touch ran
    exits 1 nigh wait 4
    state cancelled 2 3 4
    job 2 '.reason | test("1")'
    job 4 '.reason | test("1")'
    [ ! -e ran ]
}

@test "--after-any needs that job only to end" {
    start_agent
    submit_held
    submit --after-any 1 -- true
    state queued 2
    nigh cancel 1
    nigh wait 2
}

@test "wait gives one job's own status, and for several 0 only if all are done" {
    start_agent
    submit -- true
    submit -- sh -c 'exit 7'
    submit -- sh -c 'kill -TERM $$'
    submit -- true
    exits 7 nigh wait 2
    exits 143 nigh wait 3
    nigh wait 1 4
    exits 1 nigh wait 1 2 4
}

@test "wait --all covers unfinished jobs and those that ended since the last wait --all" {
    start_agent
    nigh wait --all
    submit -- false
    eventually state failed 1
    exits 1 nigh wait --all
    submit -- sh -c 'sleep 0.2; touch finished'
    nigh wait --all
    [ -e finished ]
}

@test "drain lets started jobs finish, and accepts others without starting them" {
    start_agent
    submit_held
    started 1
    nigh drain
    submit_held
    release 1
    nigh wait 1
    state queued 2
    nigh status --json | holds .draining
}

@test "shutdown cancels every unfinished job, and ends the keeper and the cgroups" {
    start_agent --slots 1
    submit_held
    started 1
    nigh pause 1
    submit_held
    submit_held
    started 2
    end_agent
    assert_nothing_left
    start_agent
    state cancelled 1 2 3
}

@test "shutdown --keep-queued leaves queued jobs for the next agent" {
    start_agent --slots 1
    submit_held
    submit_held
    started 1
    nigh shutdown --keep-queued
    wait "$AGENT"
    start_agent
    state cancelled 1
    eventually starts_are 1 2
}
