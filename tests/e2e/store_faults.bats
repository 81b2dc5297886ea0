#!/usr/bin/env bats
# What becomes of started jobs when the store fails or is lost.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "a job that is cancelled while the store fails ends cancelled after a restart, and is not retried" {
    configure agent stop-grace=1h
    start_agent --slots 3
    submit_held --retries 1 --retry-delay 0
    submit_held --for al
    submit -- sh -c "trap '' TERM; echo 3 >>starts; exec $WORKLOAD hold release.3"
    for id in 1 2 3; do
        started "$id"
    done
    pids=("$(field 1 pid)" "$(field 2 pid)")
    trace "$AGENT" --inject=pwrite64:error=EIO
    refused 'in force' nigh cancel 1 3
    refused 'in force' nigh context set al proximity=closed
    eventually process_ended "${pids[0]}"
    eventually process_ended "${pids[1]}"
    stop_agent KILL
    untrace
    start_agent
    release 3
    eventually state cancelled 1 2 3
    job 1 '.attempt == 1 and .reason == "cancelled by hand"'
    job 2 '.reason == "the window of al closed"'
}

@test "running and frozen jobs outlast a damaged store, and the stop of the agent that has lost them" {
    start_agent
    for id in 1 2; do
        submit -- sh -c "echo $id >>starts; $WORKLOAD hold release.$id; echo finished"
        started "$id"
    done
    nigh pause 2
    stop_agent KILL
    rm state/nigh.db-*
    seq 5000 >state/nigh.db
    refused damaged nighd
    start_agent
    eventually grep -q 'job 2: the store does not have it' agent.log
    stop_agent TERM
    start_agent
    nigh run -- true
    release 1 2
    eventually grep -qx finished state/logs/1.log
    eventually grep -qx finished state/logs/2.log
    eventually grep -q 'job 2: .*it has succeeded' agent.log
}
