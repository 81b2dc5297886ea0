#!/usr/bin/env bats
# Changes to more jobs than one commit writes.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

rows_with() {
    rows_of "jobs WHERE $1"
}

@test "a whole array is set, paused, closed and cleaned, and each reply means that every row has it" {
    start_agent --slots 1
    submit_held --preempt never
    eventually state running 1
    same "$(nigh submit --array 1-1200 --for bulk -- touch ran)" 2

    refused 'job 4' nigh set 2 --output same.log
    same "$(rows_with "spec LIKE '%same.log%'")" 0
    nigh set 2 --priority 3
    same "$(rows_with "spec ->> 'priority' = 3")" 1200
    nigh pause 2
    same "$(rows_with paused)" 1200
    nigh resume 2
    context bulk in
    same "$(rows_with 'in_at AND NOT paused')" 1200

    context bulk closed
    same "$(rows_with 'state = 5 AND closed_at')" 1200
    nigh status --json | holds '.results | .requests == 1 and .served == 0 and .needed == 1200'
    nigh clean 2
    same "$(rows_with true)" 1
    [[ ! -e ran ]]
}

@test "a shutdown stores the end of every queued job" {
    start_agent
    nigh drain
    nigh submit --array 1-1200 -- true
    end_agent
    same "$(rows_with 'state = 5')" 1200
}

# at_a_slice FAULT [+]: brings that about as the agent syncs some of the rows of its next change, or from then on.
at_a_slice() {
    trace "$AGENT" -e trace=fsync,fdatasync -e "inject=fsync,fdatasync:$1:when=$((3 + RANDOM % 2))${2-}"
}

restart_with_backlog() {
    exits 137 wait "$AGENT"
    AGENT=''
    untrace
    (($(rows_with 'EXISTS (SELECT 1 FROM backlog)') > 0))
    start_agent
}

has_rows_with() {
    same "$(rows_with "$2")" "$1"
}

@test "a kill, a failed commit or a restore in the middle of a change loses none of it, and counts nothing twice" {
    RANDOM=17
    start_agent
    submit --hold -- true
    same "$(nigh submit --array 1-2100 --for bulk --key once --after 1 -- touch ran)" 2
    submit --after-failure 2 -- sh -c 'echo once >>fallback'

    at_a_slice signal=KILL
    # In a subshell, or bash's word about the killed agent could pass for the command's.
    (refused 'closed the connection' nigh context set bulk proximity=in)
    restart_with_backlog
    eventually has_rows_with 2100 in_at

    at_a_slice error=EIO +
    context bulk closed
    nigh backup saved
    kill -KILL "$AGENT"
    restart_with_backlog
    submit --array 1-2 --for bulk --key once --hold -- true
    ((JOB > 2))
    nigh wait 2103
    same "$(<fallback)" once
    end_agent

    nighd --restore saved 2>&1 | grep 'with 1 queued job$'
    start_agent
    nigh resume 1
    exits 1 nigh wait 2
    has_rows_with 2100 "state = 5 AND in_at <= closed_at AND CAST(reason AS TEXT) = 'the window of bulk closed'"
    nigh status --json | holds '.results | .requests == 1 and .served == 0 and .needed == 2100'
    [[ ! -e ran ]]
}
