#!/usr/bin/env bats
# --cleanup: once for each job, however it ends and whatever happens to the agent.
# shellcheck disable=SC2016

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

NOTE='echo "$NIGH_JOB_ID $NIGH_JOB_STATE $NIGH_JOB_EXIT_CODE/$NIGH_JOB_SIGNAL $NIGH_JOB_ATTEMPTS" >>cleaned'
NOTED=(--cleanup "$NOTE")
HELD=(--cleanup "$NOTE"'; echo $$ >pid.$NIGH_JOB_ID; exec $WORKLOAD hold release.cleanup')

cleaned() {
    same "$(sort -n cleaned | paste -sd ,)" "$1"
}

# outcome STATE ID...
outcome() {
    local id
    for id in "${@:2}"; do
        eventually job "$id" ".cleanup_outcome.state == \"$1\""
    done
}

@test "it runs once after success, failure, timeout, cancellation and retries, and for a job that never started" {
    start_agent
    submit "${NOTED[@]}" -- true
    submit "${NOTED[@]}" -- sh -c 'exit 3'
    submit "${NOTED[@]}" --timeout 50ms -- sleep 600
    submit_held "${NOTED[@]}"
    submit "${NOTED[@]}" --after 4 -- true
    submit "${NOTED[@]}" --retries 2 --retry-delay 0 -- false
    started 4
    job 4 '.cleanup_outcome == null'
    nigh cancel 4
    outcome 'done' 1 2 3 4 5 6
    stop_agent KILL
    start_agent
    end_agent
    cleaned '1 done 0/ 1,2 failed 3/ 1,3 failed /15 1,4 cancelled /15 1,5 cancelled / 0,6 failed 1/ 3'
}

@test "it runs as the user in the job's surroundings, adds to the log, and shows its failure" {
    share_programs
    start_agent
    mkdir -m 777 work
    as_user 61001 "$(id -g)" nigh submit --chdir work --env COLOUR=red --name '$(touch oops)' \
        --cleanup $'echo "$(id -u) $PWD $COLOUR $NIGH_JOB_NAME, $NIGH_JOB_REASON"; exit 3 # \xe9' -- echo job
    outcome failed 1
    same "$(nigh logs 1)" "job"$'\n'"61001 $T/work red \$(touch oops), exited with status 0"
    same "$(ls work)" ''
    nigh show 1 | grep -x 'Cleanup state failed (exited with status 3)'
    state 'done' 1
    submit --chdir work --cleanup true -- rmdir "$T/work"
    outcome failed 2
    job 2 '.cleanup_outcome.reason | test("cannot enter the directory .*/work")'
}

@test "it runs once if the agent is killed while the job runs, or is down when it ends" {
    start_agent
    submit_held "${NOTED[@]}"
    submit_held "${NOTED[@]}"
    started 1
    started 2
    pid=$(field 1 pid)
    stop_agent KILL
    release 1
    eventually process_ended "$pid"
    start_agent
    release 2
    outcome 'done' 1 2
    cleaned '1 done 0/ 1,2 done 0/ 1'
}

@test "running and waiting cleanups outlast the agent, and ends in its absence are recorded" {
    start_agent
    seq 5 | nigh submit --each - "${HELD[@]}" -- true
    nigh wait --all
    eventually awk 'END { exit NR != 4 }' cleaned
    for signal in KILL TERM; do
        stop_agent "$signal"
        start_agent
        nigh list --json | holds 'map(.cleanup_outcome.state) | sort == [(range(4) | "running"), "waiting"]'
    done
    stop_agent KILL
    release cleanup
    for file in pid.*; do
        eventually process_ended "$(cat "$file")"
    done
    start_agent
    outcome 'done' 1 2 3 4 5
    cleaned "$(seq -s, -f '%g done 0/ 1' 5)"
}

@test "kills of the agent in a stream of jobs neither lose nor repeat one" {
    start_agent
    for round in 0 1 2 3 4 5; do
        seq 20 | nigh submit --each - "${NOTED[@]}" -- true >/dev/null
        nigh wait $((20 * round + 3 * round + 1))
        stop_agent KILL
        start_agent
    done
    nigh wait --all >/dev/null
    end_agent
    cleaned "$(seq -s, -f '%g done 0/ 1' 120)"
}

@test "a lost job is cleaned up, and a cleanup that went down with the keeper is not repeated" {
    start_agent
    submit "${HELD[@]}" -- true
    submit_held "${NOTED[@]}"
    started 2
    eventually test -s pid.1
    kill_keeper
    outcome lost 1
    outcome 'done' 2
    submit "${HELD[@]}" -- true
    eventually test -s pid.3
    find_keeper
    stop_agent KILL
    kill_keeper
    start_agent
    outcome lost 3
    eventually process_ended "$(cat pid.3)"
    cleaned '1 done 0/ 1,2 lost / 1,3 done 0/ 1'
}

@test "it is stopped at its time limit" {
    configure agent cleanup-timeout=100ms
    start_agent
    submit --cleanup 'sleep 600' -- true
    outcome failed 1
    job 1 '.cleanup_outcome.reason | startswith("timed out after")'
}

@test "a shutdown runs the cleanups of the jobs that it cancels" {
    start_agent --slots 1
    submit_held "${NOTED[@]}"
    started 1
    seq 6 | nigh submit --each - "${NOTED[@]}" -- true
    end_agent
    cleaned "1 cancelled /15 1,$(seq -s, -f '%g cancelled / 0' 2 7)"
}

@test "a job is kept until its cleanup has run, and its announcement waits too" {
    configure users history=1
    start_agent
    submit "${HELD[@]}" -- true
    nigh wait 1
    submit "${HELD[@]}" --notify 'test -e release.cleanup && echo ready' -- true
    nigh wait 2
    outcome running 1 2
    refused 'cleanup command of job 1' nigh clean 1
    nigh clean --json | holds '.ids == []'
    release cleanup
    eventually logged 2 ready
    eventually not nigh show 1
}
