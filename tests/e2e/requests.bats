#!/usr/bin/env bats
# The count of requests served.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

# served SERVED REQUESTS
served() {
    same "$(nigh status --json | jq -r '.results | "\(.served) \(.requests)"')" "$1 $2"
}

# finish SUBJECT COMMAND [OPTION...]
finish() {
    local id
    id=$(nigh submit --for "$1" "${@:3}" -- "$2")
    exits "$([[ $2 == true ]] && echo 0 || echo 1)" nigh wait "$id"
}

# The simulator finds as many requests in the history.
trace_agrees() {
    nigh trace >trace.csv
    same "$(nigh sim trace.csv --cpus 64 --policy fifo --json | jq '[.. | .requests? | numbers][0]')" \
        "$(nigh status --json | jq .results.requests)"
}

@test "a request is served if all of its needed jobs are in time, and lasts from one closing to the next" {
    start_agent
    submit -- true
    finish unseen true
    context unseen closed
    nigh status --json | holds '.results | .requests == 0 and .served_rate == null'

    finish alice true
    submit_held --for alice
    context alice in
    served 0 0
    release 4
    eventually served 1 1
    submit_held --for alice
    served 0 0
    context alice closed
    eventually served 0 1

    finish alice true
    finish alice true
    context alice in
    context alice closed
    served 1 2
    nigh status --json | holds '.results | .served_rate == 0.5 and .in_time == 4 and .needed == 5'
    nigh status | grep -E '^Requests:? +1 of 2 served \(50%\)$'
    trace_agrees
}

@test "a job that fails, is cancelled or finishes after the closing misses its request; one that is moved leaves it" {
    start_agent
    context failing in
    finish failing true
    finish failing false
    served 0 1

    context cancelling in
    submit_held --for cancelling
    nigh cancel 3
    eventually served 0 2

    context late in
    submit_held --for late --must-finish
    context late closed
    context late in
    finish late true
    served 1 3
    release 4
    eventually served 1 4

    submit_held --for late
    served 0 3
    nigh set 6 --for other
    served 1 4
    release 6
    context other in
    eventually served 2 5
    trace_agrees
}

@test "a request outlasts its cleaned jobs and a restart, and the grace closes it" {
    write_policy brief.conf 's/^grace *=.*/grace = 100ms/'
    start_agent --policy "$T/brief.conf"
    finish alice false
    finish bob true
    finish carol true
    finish dave false
    nigh clean 1 2 4
    context dave closed
    stop_agent KILL
    start_agent --policy "$T/brief.conf"
    local subject
    for subject in alice bob carol dave; do context "$subject" in; done
    served 2 3
    finish alice true
    finish bob true
    served 2 3
    nigh clean 6
    context bob out
    context carol out
    eventually job 3 '.in_at and .closed_at'
    context bob in
    finish bob false
    served 2 4
}

@test "jobs with conditions close with their subject or by themselves" {
    start_agent
    nigh context set alice place=home proximity=in
    finish alice true --when place=home
    finish alice true --when place=home
    finish alice true
    served 1 1
    context alice closed
    served 1 1

    context alice in
    finish alice true
    submit_held --for alice --when "time=$(date -u +%FT%TZ)..$(date -ud "$((2 * SLOWNESS)) seconds" +%FT%TZ)"
    eventually state cancelled 5
    served 2 3
    trace_agrees
}

@test "a request of more ended jobs than the agent follows is still one" {
    start_agent
    nigh drain
    seq 300 | jq -c '{argv: ["true"], for: "alice"}' | nigh submit --batch - >/dev/null
    nigh cancel --for alice
    context alice in
    context alice closed
    nigh status --json | holds '.results | .requests == 1 and .late == 300'
    trace_agrees
}

@test "each user's requests are their own, and root's cover the host" {
    share_programs
    start_agent --group "$GROUP"
    context alice in
    finish alice false
    ann context set alice proximity=in
    ann run --for alice -- true
    ann status --json | holds '.results | .requests == 1 and .served == 1'
    served 1 2
}
