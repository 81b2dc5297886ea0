#!/usr/bin/env bats
# Start times, holds, the pause before a retry, --preempt never and Requeue.
# shellcheck disable=SC2016

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

requeue() {
    busctl --address "unix:path=$NIGH_SOCKET" call org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1 Requeue s "$1"
}

@test "a job waits for its time or its release without a slot, across a restart, and set moves the time" {
    start_agent --slots 1
    year=$(($(date +%Y) + 2))
    TZ=EST5 submit_held --begin "$year-01-05 6pm"
    submit_held --delay 1h --estimate 1h
    submit_held --hold --for alice
    context alice in
    echo '{"argv": ["true"], "Delay": 0.2, "retry_delay": 0.5}' | nigh submit --batch -
    nigh wait 4
    job 4 '.started_at >= .begin_at'
    stop_agent KILL
    start_agent
    job 1 ".state == \"queued\" and .begin_at == \"$year-01-05T23:00:00.000Z\""
    TZ=EST5 nigh show 1 | grep "Begin.* $year-01-05 18:00:00 EST"
    job 2 '.reason | test("its start time is in (1h|59m)")'
    nigh why 2 | grep 'nigh set 2 --begin now'
    term new-session -d -x 100 "$PROGRAMS/nigh wait 2"
    eventually on_screen 'about (2h|1h59m) left'
    term kill-server
    job 3 '.state == "queued" and .paused'
    nigh drain --wait
    nigh drain --off

    release 1 2 3 5 6
    begin=$(field 2 begin_at)
    nigh set 2 --priority 1
    same "$(field 2 begin_at)" "$begin"
    nigh cancel 2
    same "$(nigh rerun 2)" 5
    same "$(field 5 begin_at)" "$begin"
    nigh set 1 --delay 50ms
    nigh wait 1
    nigh set 5 --begin now
    nigh wait 5
    nigh resume 3
    nigh wait 3
    nigh wait "$(nigh rerun 3)"
    starts_are 1 5 3 6

    nigh template add later --delay 1h -- true
    nigh template start later
    nigh template start later
    job 8 ".begin_at > \"$(field 7 begin_at)\""
    refused 'passed .* ago' nigh submit --begin '2020-01-05 18:00' -- true
    refused 'more than .* away' nigh submit --begin 2999-01-05 -- true
    refused 'ambiguous' nigh submit --begin 6 -- true
    refused 'not both' nigh submit --begin 6pm --delay 1h -- true
    refused 'its --when time has ended' nigh submit --delay 2h --when time=..+1h -- true
    refused 'use --delay' nigh template add nightly --begin 6pm -- true
    refused 'nigh pause' nigh set 7 --hold
    same "$(nigh list --ids | wc -l)" 8

    submit --delay 2h --when time=+1h..+3h --notify 'echo "$NIGH_EVENT" >told' -- true
    eventually grep -x late told
}

@test "timed and held jobs outlast a shutdown, an array's row says why it waits, and a trace has start times" {
    start_agent
    printf '%s\n' '{"argv": ["true"], "delay": 0.3, "name": "first"}' '{"argv": ["true"], "after": "first"}' \
        '{"argv": ["true"], "delay": "1h"}' '{"argv": ["false"], "array": "1-2", "hold": true}' | nigh submit --batch -
    nigh wait 2
    nigh trace --json | holds 'map(.id) == [1, 2, 5, 6] and .[0].submit >= 0.299 and .[1].submit == .[0].submit'
    begin=$(field 3 begin_at)
    nigh shutdown --keep-queued
    eventually process_ended "$AGENT"
    start_agent
    job 3 ".state == \"queued\" and .begin_at == \"$begin\""
    nigh list | grep -E '^ *4 +queued +2 queued .* paused by hand'
    nigh why 4 | grep -F '`nigh resume 4`'
    nigh resume 4
    exits 1 nigh wait 4
    nigh list | grep -E '^ *4 +failed +2 failed .* exited with status 1'
}

@test "a retry waits its pause across a restart, and the log marks the attempts that print" {
    start_agent --slots 1
    submit --retries 2 --retry-delay 1h..1d -- sh -c 'printf "try $NIGH_ATTEMPT"; exit 3'
    submit --retries 1 -- sh -c 'test "$NIGH_ATTEMPT" = 2 && echo whole'
    eventually job 1 '.state == "queued" and .retry_at != null'
    nigh wait 2
    same "$(nigh logs 2)" whole
    job 2 '[.started_at, .ended_at | .[:19] + "Z" | fromdate] | .[1] > .[0]'

    retry_at=$(field 1 retry_at)
    stop_agent KILL
    start_agent
    job 1 ".attempt == 1 and .retry_at == \"$retry_at\""
    same "$(nigh logs 1)" 'try 1'
    nigh set 1 --begin now
    eventually job 1 '.reason | test("attempt 2 failed; the next is in (2h|1h59m)")'
    nigh set 1 --delay 0
    exits 3 nigh wait 1
    job 1 '.retry_at == null'
    same "$(nigh logs 1)" $'try 1\n[nigh: attempt 2]\ntry 2\n[nigh: attempt 3]\ntry 3'
}

@test "Requeue gives a job another attempt under its id, even at its own request, and never keeps a slot" {
    start_agent --slots 1
    submit -- bash -c "$(declare -f requeue)"'
        trap "" TERM
        test "$NIGH_ATTEMPT" = 3 || { requeue "{\"ids\": [$NIGH_JOB_ID]}" >>replies && exit $((NIGH_ATTEMPT - 1)); }'
    nigh wait 1
    job 1 '.attempt == 3'
    same "$(wc -l <replies)" 2
    refused 'already ended' requeue '{"ids": [1]}'

    submit_held --for alice --preempt never
    started 2
    context bob in
    submit_held --for bob
    nigh why 3 | grep -e '--preempt never'
    state running 2
    requeue '{"ids": [2], "hold": true}'
    eventually job 2 '.state == "queued" and .paused'
    started 3
    release 2 3
    nigh resume 2
    nigh wait 2 3
    starts_are 2 3 2
}
