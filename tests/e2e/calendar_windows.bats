#!/usr/bin/env bats
# A calendar neither starts a job too soon nor ends it without cause.

# shellcheck source=calendar.bash
source "$BATS_TEST_DIRNAME/calendar.bash"

# reminder UID SUMMARY AT LINE...: an event with no end, in seconds since 1970.
reminder() {
    event "$1" "$2" "$(printf 'DTSTART:%(%Y%m%dT%H%M%S)TZ' "$3")" "${@:4}"
}

add_template() {
    nigh template add t "$@" -- sh -c "echo \$NIGH_JOB_ID >>starts; exec \$WORKLOAD hold release.\$NIGH_JOB_ID"
}

trigger() {
    nigh trigger list --json | holds "all($1)"
}

is_past() {
    ((EPOCHSECONDS > $1))
}

# seen SUMMARY: waits until the agent has read c.ics as it is, by a job that finds no such event in it.
seen() {
    local reply
    reply=$(submit_over_bus "c.ics:$1")
    [[ $reply =~ [0-9]+ ]]
    eventually state cancelled "${BASH_REMATCH[0]}"
}

@test "the job of a daily event with no end runs to its own end, with --before 0 too" {
    start_agent --slots 2
    add_template
    local at=$((EPOCHSECONDS + 2))
    reminder a Backup "$at" RRULE:FREQ=DAILY | calendar c.ics
    nigh trigger add early --template t --calendar c.ics:Backup
    nigh trigger add sharp --template t --calendar c.ics:Backup --before 0
    started 1
    started 2
    eventually is_past "$at"
    stop_agent TERM
    start_agent --slots 2
    seen Nothing
    reaches in 1
    reaches in 2
    release 1 2
    eventually state 'done' 1 2
    trigger '.jobs == 1'
}

@test "a window on an event with no length lasts as long as its job, or as the event is in the file" {
    start_agent --slots 2
    { reminder a One $((EPOCHSECONDS + 9000)) && reminder b Two $((EPOCHSECONDS + 9000)); } | calendar c.ics
    submit_held --when calendar=c.ics:One
    submit_held --when calendar=c.ics:Two
    started 1
    started 2
    reminder a One $((EPOCHSECONDS - 5)) | calendar c.ics
    eventually state cancelled 2
    reaches in 1
    release 1
    eventually state 'done' 1
    eventually no_reader
}

@test "an event with no length fires after the agent was down at its time, but not if it had passed before" {
    start_agent
    add_template
    local at=$((EPOCHSECONDS + 9000))
    { reminder a 'Backup a' "$at" && reminder b 'Backup b' $((EPOCHSECONDS - 600)); } | calendar c.ics
    nigh trigger add sharp --template t --calendar c.ics:Backup --before 0
    eventually trigger '.next_at != null'
    stop_agent TERM
    { reminder a 'Backup a' $((EPOCHSECONDS - 300)) && reminder b 'Backup b' $((EPOCHSECONDS - 600)); } | calendar c.ics
    start_agent
    started 1
    trigger '.jobs == 1'
}

@test "a job whose calendar is bad never starts" {
    start_agent
    meeting a One -60 900 | calendar c.ics
    add_template --when calendar=c.ics:One
    echo nonsense >c.ics
    nigh template start t
    submit_over_bus c.ics:One
    eventually state cancelled 1 2
    job 1 '.started_at == null and (.reason | test("not an iCalendar"))'
    job 2 '.started_at == null'
}

@test "a job says that it waits for its calendar, and waits on after a restart" {
    start_agent
    meeting a One -60 900 | calendar c.ics
    # No reader starts while the keeper is stopped.
    kill -STOP "$KEEPER"
    submit_over_bus c.ics:Two
    nigh why 1 >why.out || true
    stop_agent KILL
    kill -CONT "$KEEPER"
    grep 'waiting for its calendar to be read' why.out
    start_agent
    eventually job 1 '.state == "cancelled" and .started_at == null'
}

@test "what changed while the agent was down is read before a job starts or is cancelled" {
    start_agent --slots 1
    submit_held
    { meeting a One -60 900 && meeting b Two -60 9000; } | calendar c.ics
    submit_held --after 1 --when calendar=c.ics:One
    submit_held --after 1 --when calendar=c.ics:Two
    reaches in 2
    reaches in 3
    stop_agent TERM
    release 1
    # As if the agent had been down until after the second event's end.
    /usr/bin/python3 -c 'import sqlite3
with sqlite3.connect("state/nigh.db") as store:
    store.execute("UPDATE bindings SET ends_at = starts_at + 1 WHERE job = 3")'
    meeting b Two -60 900 | calendar c.ics
    start_agent --slots 1
    started 3
    job 2 '.state == "cancelled" and .started_at == null'
}

@test "an event keeps its job when it gets another UID, is spoiled, or is put off for years" {
    start_agent
    add_template
    meeting a One 600 900 >one
    calendar c.ics <one
    nigh trigger add r --template t --calendar c.ics:One
    started 1
    sed 's/^UID:a/UID:b/' one | calendar c.ics
    seen Nothing
    for fault in 's/^DTEND:.*/DTEND:soon/' 's/^DTSTART/DTSTAT/' 's/^UID:b/&\nRRULE:FREQ=OFTEN/' '/^BEGIN/d'; do
        sed -e 's/^UID:a/UID:b/' -e "$fault" one | calendar c.ics
        seen Nothing
        state running 1
    done
    meeting b One 99000000 99000900 | calendar c.ics
    eventually job 1 '.conditions[0].reason | test("begins in [0-9]{4}d")'
    trigger '.jobs == 1'
}
