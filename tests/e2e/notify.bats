#!/usr/bin/env bats
# `nigh events`, and the announcements of results that are ready or late.
# shellcheck disable=SC2016,SC2030,SC2031

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

TELL=(--notify 'echo "$NIGH_EVENT $NIGH_JOB_ID" >>told')

told() {
    same "$(sort -k2n -s told | paste -sd ,)" "$1"
}

# Events come with the commit, so unlike commands their absence can be seen at once.
announced() {
    same "$(nigh events --no-follow ready late | jq -r '"\(.type) \(.id)"' | paste -sd ,)" "$1"
}

restart() {
    stop_agent KILL
    start_agent
}

@test "events prints a line for each, and goes on after a restart with a word of the gap" {
    start_agent
    background "$PROGRAMS/nigh" events --after 0 >seen
    submit --for $'al\e[2Jice' -- true
    eventually grep -q '"done"' seen
    restart
    context bob near
    eventually grep -q bob seen
    jq -s . seen | holds 'map(.type) == ["submitted", "state", "state", "missed", "context"]'
    not grep -q $'\e' seen
    refused 'ready' nigh events redy
    refused '--after' nigh events --after soon
}

@test "a plain job is announced at once, as its user and in its surroundings, and a failed one is not" {
    share_programs
    start_agent
    mkdir -m 777 work
    submit "${TELL[@]}" -- false
    as_user 61001 "$(id -g)" nigh submit --chdir work --env COLOUR=red --name '$(touch oops)' \
        --notify 'echo "$(id -u) $COLOUR $NIGH_EVENT $NIGH_JOB_NAME" >told; echo logged' -- true
    eventually logged 2 logged
    same "$(cat work/told)" '61001 red ready $(touch oops)'
    same "$(ls work)" told
    eventually state failed 1
    announced 'ready 2'
}

@test "a ready result waits for its subject, across a restart, and is announced once and never after closed" {
    start_agent
    submit "${TELL[@]}" --for alice -- true
    submit "${TELL[@]}" --for bob -- true
    submit "${TELL[@]}" --for carol --when place=office -- true
    submit "${TELL[@]}" --for dan --when place=office -- true
    nigh wait --all
    context alice near
    announced ''
    restart
    context bob closed
    context bob in
    context dan closed
    nigh context set dan place=office
    context alice in
    nigh context set carol place=office
    announced 'ready 1,ready 3'
    eventually told 'ready 1,ready 3'
    nigh status --json | holds '.results.in_time == 2'
    restart
    context alice near
    context alice in
    announced ''
}

@test "a job that is wanted and unfinished is late once, and ready when its subject is back" {
    start_agent
    submit_held "${TELL[@]}" --for alice --when place=office
    nigh context set alice place=office
    eventually told 'late 1'
    restart
    announced ''
    submit_held "${TELL[@]}" --for bob
    context bob in
    eventually told 'late 1,late 2'
    context bob near
    release 1 2
    nigh wait --all
    announced 'late 2,ready 1'
    context bob in
    eventually told 'late 1,ready 1,late 2,ready 2'
}

@test "a prediction tells of lateness before a timed window opens" {
    start_agent
    submit_held "${TELL[@]}" --kind long --estimate 2h --when time=+1h..+3h
    submit_held "${TELL[@]}" --kind short --estimate 10m --when time=+1h..+3h
    announced 'late 1'
    submit "${TELL[@]}" --kind waiting --estimate 3598s --when time=+1h..+3h --after 2 -- true
    eventually told 'late 1,late 3'
}

@test "more results than a user may have errands are all announced" {
    start_agent
    seq 270 | jq -c '{argv: ["true"], for: "alice", notify: "echo $NIGH_JOB_ID >>told"}' | nigh submit --batch - >ids
    nigh wait --all
    context alice in
    eventually sh -c 'sort -n told | cmp -s - ids'
}

@test "commands that wait for a turn survive a restart, and none is repeated" {
    start_agent
    for _ in 1 2 3 4 5 6; do
        submit --notify 'echo $NIGH_JOB_ID >>told; $WORKLOAD hold release.all' -- true
    done
    nigh wait --all
    eventually sh -c '[ "$(wc -l <told)" = 4 ]'
    restart
    release all
    eventually sh -c '[ "$(sort told | paste -sd "")" = 123456 ]'
}

@test "a done job's calendar is followed again after a restart, under the default policy" {
    start_agent --policy adaptive
    write_meeting '+2 hours'
    submit "${TELL[@]}" --when calendar=work.ics:Storage -- true
    nigh wait 1
    restart
    announced ''
    write_meeting '-1 minute'
    eventually told 'ready 1'
}

@test "a command's output counts towards history-logs, and leaves no log for a job that has gone" {
    configure users history-logs=4K log-max=8K
    start_agent
    submit --notify 'head -c 5000 /dev/zero' -- true
    eventually refused history-logs nigh logs 1
    submit --notify 'echo 2 >starts; $WORKLOAD hold release.2; echo late; false' -- true
    started 2
    nigh clean 2
    release 2
    eventually grep -q 'job 2: its --notify command failed' agent.log
    eventually test ! -e state/logs/2.log
    same "$(ls state/logs)" ''
}

@test "an event says why a job waits for its account" {
    start_agent
    nigh account set shop --running 1
    submit_held --account shop
    started 1
    submit_held --account shop
    nigh events --no-follow submitted | jq -s . | holds '.[1].why == "account"'
}

SLOWLY=(--notify '$WORKLOAD hold release.all; echo "$NIGH_EVENT $NIGH_JOB_ID" >>told')

all_told() {
    told "$(seq -s, -f 'ready %g' "$1")"
}

@test "every job is announced though it is cleaned first" {
    start_agent
    seq 20 | nigh submit --each - "${SLOWLY[@]}" -- true
    nigh wait --all && nigh clean
    nigh list --json | holds 'length == 0'
    restart
    release all
    eventually all_told 20
}

@test "a job that history has dropped is announced when its subject comes, and not once that has closed" {
    configure users history=1
    start_agent
    write_meeting '+2 hours'
    submit "${TELL[@]}" --for alice -- true
    submit "${TELL[@]}" --for carol --when place=office -- true
    submit "${TELL[@]}" --when calendar=work.ics:Storage -- true
    submit "${TELL[@]}" --for bob -- true
    nigh wait --all
    nigh run -- true
    refused 'no job 1' nigh show 1
    restart
    context bob closed
    context bob in
    context alice in
    nigh context set carol place=office
    write_meeting '-1 minute'
    eventually all_told 3
    end_agent
    all_told 3
    /usr/bin/python3 -c 'import sqlite3; exit(sqlite3.connect("state/nigh.db").execute("SELECT * FROM orphan_notices").fetchone())'
}

@test "a shutdown lets the commands run" {
    start_agent
    seq 10 | nigh submit --each - "${SLOWLY[@]}" -- true
    nigh wait --all
    background "$PROGRAMS/nigh" shutdown
    eventually grep -q 'shutting down' agent.log
    release all
    child_exits 0
    child_exits 0 "$AGENT"
    AGENT=''
    all_told 10
}

@test "a command is not lost to a kill of the agent just before its spawn" {
    start_agent
    submit "${TELL[@]}" --for alice -- true
    nigh wait 1
    # Each spawn begins with a memory file.
    trace "$AGENT" -e trace=memfd_create -e inject=memfd_create:signal=KILL
    nigh context set alice proximity=in || true
    child_exits 137 "$AGENT"
    start_agent
    eventually all_told 1
}

@test "kills of the agent in a stream of jobs neither lose nor repeat an announcement" {
    start_agent
    for round in 0 1 2 3 4; do
        seq 20 | nigh submit --each - "${TELL[@]}" -- true >/dev/null
        nigh wait $((23 * round + 1))
        restart
    done
    nigh wait --all >/dev/null
    end_agent
    all_told 100
}

@test "a command that went down with the keeper is run again" {
    start_agent
    submit --notify 'echo 1 >>starts; $WORKLOAD hold release.all; echo ready 1 >>told' -- true
    started 1
    kill_keeper
    eventually starts_are 1 1
    release all
    eventually all_told 1
}

@test "a command that the host cannot start for the moment is tried again" {
    start_agent
    submit "${TELL[@]}" --for alice -- true
    nigh wait 1
    trace "$KEEPER" -e trace=clone3 -e inject=clone3:error=EAGAIN
    context alice in
    eventually grep -q 'its --notify command' agent.log
    untrace
    eventually all_told 1
}

@test "--notify-on announces a failure, or an end whatever the context, once across clean and a restart" {
    start_agent
    local tell=(--notify 'echo "$NIGH_EVENT $NIGH_JOB_ID $NIGH_JOB_STATE/$NIGH_JOB_EXIT_CODE" >>told')
    refused 'needs a --notify' nigh submit --notify-on end -- true
    refused 'failed, end' nigh submit "${tell[@]}" --notify-on fails -- true
    context bob near
    submit "${tell[@]}" --notify-on Failed --retries 1 --retry-delay 0 -- sh -c 'exit 3'
    submit "${tell[@]}" --notify-on failed -- true
    submit "${tell[@]}" --notify-on 'failed, end' --after 1 -- true
    submit "${tell[@]}" --notify-on ready,end --for bob -- true
    eventually told 'failed 1 failed/3,end 3 cancelled/,end 4 done/0'
    context bob in
    eventually told 'failed 1 failed/3,end 3 cancelled/,end 4 done/0,ready 4 done/0'

    # Four commands take all the turns, and the fifth waits while its job is dropped.
    rm told
    for _ in 5 6 7 8 9; do
        submit --notify-on failed,end --notify 'echo "$NIGH_EVENT $NIGH_JOB_REASON" >>told
            until [ -e go ]; do sleep 0.05; done' -- sh -c 'exit 4'
    done
    exits 1 nigh wait 5 6 7 8 9
    local line
    line="failed $(field 9 reason)"
    eventually told "$line,$line,$line,$line"
    nigh clean 5 6 7 8 9
    restart
    touch go
    eventually told "$line,$line,$line,$line,$line"
    end_agent
    told "$line,$line,$line,$line,$line"
}
