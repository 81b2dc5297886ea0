#!/usr/bin/env bats
# Templates, and the triggers that start them.
# shellcheck disable=SC2016

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# trigger JQ: holds of the first trigger.
trigger() {
    nigh trigger list --json | holds ".[0] | $1"
}

# event UID START END: in seconds from $NOW.
event() {
    printf '%s\r\n' BEGIN:VEVENT "UID:$1" "SUMMARY:Board $1" 'LOCATION:Room 4' \
        "DTSTART:$(date -ud "@$((NOW + $2))" +%Y%m%dT%H%M%SZ)" \
        "DTEND:$(date -ud "@$((NOW + $3))" +%Y%m%dT%H%M%SZ)" END:VEVENT
}

save_calendar() {
    printf 'BEGIN:VCALENDAR\r\nVERSION:2.0\r\n%s\nEND:VCALENDAR\r\n' "$(cat)" >new.ics
    mv new.ics work.ics
}

@test "values are checked, and reach a job as whole arguments and variables" {
    start_agent
    KEPT=kept nigh template add t --param word=text:20 --param n=integer:1..9 --default n=3 \
        --param 'rev=pattern:v[0-9a-f]{2,4}\.?x*' --default rev=v0a --param as=choice:pdf,html --default as=pdf \
        -- sh -c 'echo "$1|$NIGH_PARAM_N|$KEPT|$2"' sh '{word}' '{{word}}'
    refused 'word: it needs a value' nigh template start t
    refused 'longer than 20' nigh template start t word=123456789012345678901
    refused 'cannot begin with -' nigh template start t word=-rf
    refused 'parameter n' nigh template start t word=a n=10
    refused 'not one of pdf,html' nigh template start t word=a as=pd
    for rev in v0 v01234 xv00 v00..x v00xy; do
        refused 'does not match' nigh template start t word=a "rev=$rev"
    done
    refused 'no parameter "other"' nigh template start t word=a other=1
    stop_agent KILL
    start_agent
    same "$(nigh template start t 'word=$(id); {n} "' rev=vff0.xx)" 1
    nigh wait 1
    same "$(nigh logs 1)" '$(id); {n} "|3|kept|{word}'
    nigh template show t | grep -F 'n=integer:1..9 (default 3)'
    nigh template add dash --param a=text --allow-dash a -- echo '{a}'
    same "$(nigh template start dash a=-x)" 2
}

@test "a bad template or trigger is refused with its cause" {
    start_agent
    refused 'cannot be the program' nigh template add t --param a=text -- '{a}'
    refused "shell's script" nigh template add t --param a=text -- env bash -o pipefail -c '{a}'
    refused 'whole argument' nigh template add t --param a=text -- sh -c 'echo {a}'
    refused 'not declared' nigh template add t -- echo '{a}'
    refused 'no groups' nigh template add t --param 'a=pattern:(a*)*' -- true
    refused 'parameter a' nigh template add t --param a=integer:1..2 --default a=3 -- true
    refused 'not a name' nigh template add a/b -- true
    same "$(nigh template list --json)" '[]'
    nigh template add t --param a=text -- true
    refused 'replace' nigh template add t -- true
    refused 'no template' nigh trigger add r --template u --on place=x
    refused 'needs a value' nigh trigger add r --template t --on place=x
    refused 'no key of context' nigh trigger add r --template t --on place=x --set 'a={event.summary}'
    refused 'either --on' nigh trigger add r --template t --set a=1
    same "$(nigh trigger list --json)" '[]'
}

@test "a key holds for one template and subject, and times count from each start" {
    start_agent
    nigh template add a --when time=+1h..+2h -- true
    nigh template add b -- true
    submit --key k -- true
    same "$(for start in a b a 'b --for x' b; do xargs "$PROGRAMS/nigh" template start --key k <<<"$start"; done | xargs)" \
        '2 3 2 4 3'
    nigh template start a
    nigh list --json | holds '.[1].when != null and .[1].when != .[4].when'
}

@test "a trigger fires on each arrival, and not again after a crash" {
    start_agent
    nigh template add t --param where=text -- sh -c 'echo "$1 $NIGH_CONTEXT_ACTIVITY $NIGH_TRIGGER_NAME"' sh '{where}'
    nigh context set alice place=office activity=reading
    nigh trigger add arrive --template t --for alice --on place=office --set 'where={place}'
    nigh context set alice activity=writing
    nigh context set bob place=office
    nigh context set alice place=home
    trigger '.jobs == 0'
    nigh context set alice place=office
    trigger '.jobs == 1 and .last_job == 1'
    eventually logged 1 'office writing arrive'
    stop_agent KILL
    start_agent
    nigh context set alice activity=reading
    trigger '.jobs == 1'
    nigh context set alice place=home
    nigh context set alice place=office
    trigger '.jobs == 2'
    refused 'trigger "arrive" uses it' nigh template remove t
    nigh trigger remove arrive
    nigh template remove t
}

@test "a wavering fix fires once, and a trigger that cannot submit says why" {
    start_agent
    nigh template add t --param what=text -- true '{what}'
    nigh trigger add here --template t --on location=52.5,13.4,100m --set 'what={activity}'
    nigh context set me location=52.5,13.4 activity=-x
    nigh trigger list | grep 'here: parameter what: cannot begin with -'
    nigh context set me location=53,13.4 activity=walking
    for latitude in 52.5008 52.50095 52.5008; do
        nigh context set me "location=$latitude,13.4"
    done
    trigger '.jobs == 1 and .problem == null'
}

@test "each occurrence gets one job, whose window follows the file" {
    start_agent
    NOW=$(date +%s)
    { event a 600 900 && event b 1200 1500 && event c 90000 90060; } | save_calendar
    nigh template add t -- sh -c 'echo "$NIGH_EVENT_SUMMARY in $NIGH_EVENT_LOCATION"; exec $WORKLOAD hold never'
    nigh trigger add board --template t --calendar work.ics:board
    eventually trigger '.jobs == 2 and .next_at != null'
    eventually logged 1 'Board a in Room 4'
    stop_agent KILL
    { event a 600 900 && event b -60 1500 && event c -60 300 && event over -90 -60; } | save_calendar
    start_agent
    eventually job 2 '.proximity == "in"'
    eventually trigger '.jobs == 3'
    job 1 '.proximity == "distant"'
    nigh template add t --replace -- true
    event b -60 1500 | save_calendar
    eventually state cancelled 1 3
    trigger '.jobs == 3'
    rm work.ics
    eventually trigger '.problem // "" | test("work.ics")'
}

@test "an event fires when its time comes, and a user's calendar triggers are limited" {
    start_agent
    NOW=$(date +%s)
    event a 602 900 | save_calendar
    nigh template add t -- true
    nigh trigger add board --template t --calendar work.ics:board --before 10m
    eventually trigger '.jobs == 1'
    trigger "(.fired_at[:19] + \"Z\" | fromdate) >= $NOW + 2"
    for i in {2..16}; do
        nigh trigger add "r$i" --template t --calendar work.ics:none
    done
    refused 'may have 16' nigh trigger add more --template t --calendar work.ics:none
}

@test "users have their own templates and triggers, whose jobs run as them" {
    share_programs
    start_agent --group 61000
    as_user 61001 61000,61010 nigh template add t --chdir / -- id -G
    as_user 61001 61000 nigh trigger add r --template t --on proximity=in
    refused 'no template' as_user 61002 61000 nigh template start t
    refused 'no trigger' as_user 61002 61000 nigh trigger remove r
    same "$(as_user 61002 61000 nigh template list --json)$(as_user 61002 61000 nigh trigger list --json)" '[][]'
    as_user 61002 61000 nigh context set me proximity=in
    same "$(nigh list --json | jq length)" 0
    as_user 61001 61000 nigh context set me proximity=in
    eventually logged 1 '^61001 61000 61010$'
}
