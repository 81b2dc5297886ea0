#!/usr/bin/env bats
# What each user may have, and how the configuration reloads.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "a user's section lies over [users], wherever it stands" {
    configure "user $(id -un)" 'timeout-max = 1h' 'priority-max = 5'
    configure users 'timeout-max = 1min' 'timeout-default = 30s'
    start_agent
    refused 'at most 1h' nigh submit --timeout 2h -- true
    refused 'at most 5' nigh submit --priority 6 -- true
    submit -- true
    job "$JOB" '.timeout_s == 30'
}

@test "a user's slots and memory bound their jobs together" {
    configure users 'slots-max = 1' 'memory-max = 300M' 'memory-default = 200M'
    start_agent
    need_host .memory
    refused 'you may hold 1' nigh submit --cpus 2 -- true
    refused '300M together' nigh submit --memory 301M -- true
    submit_held --for a
    started 1
    submit_held --for b --memory 100M
    job 1 '.memory_bytes == 200 * 1048576'
    job 2 '.state == "queued" and (.reason | test("only 1 slot"))'
    context a out
    started 2
    context b out
    submit_held --memory 100M
    job 3 '.state == "queued" and (.reason | test("100M of its user.s 300M"))'
    nigh why 3 | grep 'frozen ones keep their part'
    context b closed
    started 3
}

@test "jobs are admitted by the sum of their memory, across a restart" {
    configure agent 'memory = 100M'
    start_agent
    need_host .memory
    refused '100M for all jobs' nigh submit --memory 1G -- true
    submit_held --memory 60M
    submit_held --memory 60M
    started 1
    nigh pause 1
    stop_agent KILL
    start_agent
    job 2 '.state == "queued" and (.reason | test("60M of the host.s 100M"))'
    nigh cancel 1
    started 2
}

@test "a job has only so many tasks" {
    configure users 'tasks-max = 5'
    start_agent
    need_host .tasks
    submit -- sh -c 'for i in 1 2 3 4 5 6; do sleep 100 & done'
    exits 2 nigh wait 1
    logged 1 fork
}

@test "a reload applies a good file, and keeps the old one for a bad file" {
    configure agent 'slots = 1'
    DEFAULT_OPTIONS=()
    start_agent
    submit_held
    submit_held
    printf '[agent]\nslots = 2\npolicy = fifo\n[users]\nslots-mix = 1\n' >nighd.conf
    refused 'nighd.conf:5: unknown key.*stays in force' nigh reload
    refused 'nighd.conf:5: unknown key' nighd --check
    printf '[user no-such-account]\nslots-max = 1\n' >nighd.conf
    refused 'nighd.conf:2: there is no user' nigh reload
    nigh status --json | holds '.slots == 1 and .policy == "adaptive"'

    printf '[agent]\nslots = 2\npolicy = fifo\nprobes = no\n' >nighd.conf
    nigh reload --json | holds '.need_restart == ["probes"]'
    started 2
    nigh policy use hrrn
    printf '[agent]\nslots = 3\npolicy = fifo\n' >nighd.conf
    kill -HUP "$AGENT"
    eventually grep -x 'nighd: reloaded the configuration' agent.log
    nigh status --json | holds '.slots == 3 and .policy == "hrrn"'
}

@test "an account that has gone does not keep the agent from starting" {
    configure 'user no-such-account' 'slots-max = 1'
    start_agent
    grep 'warning: .*nighd.conf:2: there is no user' agent.log
}
