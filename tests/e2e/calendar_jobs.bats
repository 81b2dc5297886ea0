#!/usr/bin/env bats
# Jobs whose windows follow a calendar.

# shellcheck source=calendar.bash
source "$BATS_TEST_DIRNAME/calendar.bash"

@test "a changed file moves the window, and the event's end cancels the job" {
    start_agent
    meeting a 'Board meeting' 9000 9900 | calendar c.ics
    submit_held --when calendar=c.ics:board
    reaches distant 1
    meeting a 'Board meeting' -60 900 | calendar c.ics
    reaches in 1
    meeting a 'Board meeting' -60 2 | calendar c.ics
    eventually state cancelled 1
    eventually no_reader
}

@test "a cancelled or deleted event closes only its own window" {
    start_agent
    mkdir sub
    { meeting a One -60 900 && meeting b Two -60 900 && meeting c Three -60 900; } | calendar sub/c.ics
    for name in One Two Three; do
        submit --chdir sub --when "calendar=c.ics:$name" -- sleep 999
        reaches in "$JOB"
    done
    same "$(reader | wc -l)" 1
    { meeting a One -60 900 STATUS:CANCELLED && meeting c Renamed -60 900; } | calendar sub/c.ics
    eventually state cancelled 1 2
    reaches in 3
}

@test "a window outlasts a half-written file, a missing one, and its reader's death" {
    start_agent
    meeting a One -60 900 | calendar c.ics
    submit_held --when calendar=c.ics:One
    reaches in 1
    echo BEGIN:VCALENDAR >c.ics
    # The job that fails to bind shows that the agent has seen the file so.
    submit_over_bus c.ics:One
    eventually job 2 '.state == "cancelled" and (.reason | test("incomplete"))'
    rm c.ics
    submit_over_bus c.ics:One
    eventually job 3 '.state == "cancelled" and (.reason | test("No such file"))'
    reaches in 1
    kill -KILL "$(reader)"
    meeting a One -60 900 STATUS:CANCELLED | calendar c.ics
    eventually state cancelled 1
}

@test "a job stays with its occurrence across a restart" {
    start_agent
    meeting a Daily -60 900 RRULE:FREQ=DAILY | tee series | calendar c.ics
    submit_held --when calendar=c.ics:Daily
    reaches in 1
    stop_agent TERM
    eventually no_reader
    sed -E 's/^DTSTART(.*)/&\nEXDATE\1/' series | calendar c.ics
    start_agent
    eventually state cancelled 1
}

@test "a submit with no such calendar or event is refused" {
    start_agent
    refused 'c.ics: cannot read it' nigh submit --when calendar=c.ics:One -- true
    meeting a One -900 -60 | calendar c.ics
    refused 'no event .* "One"' nigh run --when calendar=c.ics:One -- true
    submit_over_bus c.ics:One
    eventually job 1 '.state == "cancelled" and (.reason | test("no event"))'
}

@test "a user cannot use a calendar that only root can read, even while root does" {
    share_programs
    start_agent --group 61000
    meeting a Secret -60 900 | calendar c.ics
    chmod 600 c.ics
    submit_held --when calendar=c.ics:Secret
    reaches in 1
    refused 'Permission denied' as_user 61001 61000 nigh submit --when calendar=c.ics:Secret -- true
    submit_over_bus c.ics:Secret setpriv --reuid 61001 --regid 61001 --groups 61000
    eventually job 2 '.state == "cancelled" and (.reason | test("Permission denied"))'
    chown 61001 c.ics
    as_user 61001 61000 nigh submit --when calendar=c.ics:Secret -- sleep 999
    reaches in 3
}
