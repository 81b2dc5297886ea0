#!/usr/bin/env bats
# Triggers on cron lines. tests/unit/format/test_cron.c has the nights on which the clocks change.
# shellcheck disable=SC2016

# shellcheck source=store.bash
source "$BATS_TEST_DIRNAME/store.bash"

# trigger NAME JQ
trigger() {
    nigh trigger list --json | holds ".[] | select(.name == \"$1\") | $2"
}

# zone_at SECONDS: a value of TZ in which it is 02:30 at that time, so that no test waits for a whole minute.
zone_at() {
    date -ud "@$(($1 - 9000))" +TEST+%T
}

# add_soon NAME SECONDS: a nightly trigger that is due in about that long, or later on a slow host. Sets AT.
add_soon() {
    local lead
    for lead in "$2" 10 30; do
        AT=$((EPOCHSECONDS + lead))
        TZ=$(zone_at $AT) nigh trigger add "$1" --cron '30 2 * * *' -- sh -c 'echo "$NIGH_TRIGGER_TIME"' >said
        ! grep -E '^The first run is on .* 02:30 .*, in [0-9.]+(m?s)?\.$' said || return 0
        nigh trigger remove "$1"
    done
    fail "$(cat said)"
}

has_passed() {
    ((EPOCHSECONDS > $1))
}

# Takes the agent's triggers back to where they were some days ago.
go_back_days() {
    sql "UPDATE occurrences SET until = until - $1 * 86400000000 WHERE until > 0"
}

@test "a nightly trigger fires once, whether the agent is there at the time or comes back later" {
    start_agent
    add_soon down 2
    local at=$AT
    add_soon up 4
    stop_agent KILL
    eventually has_passed $((at - 1))
    start_agent
    eventually trigger up '.jobs == 1'
    eventually trigger down '.jobs == 1'
    nigh wait 1 2
    same "$(nigh logs "$(nigh list --json | jq '.[] | select(.name == "down").id')")" "$(date -ud "@$at" +%FT%T.000Z)"
    stop_agent KILL
    start_agent
    eventually trigger down ".jobs == 1 and .next_at == \"$(date -ud @$((at + 86400)) +%FT%T.000Z)\""
    eventually trigger up '.jobs == 1 and .next_at != null'
    nigh list --json | holds 'length == 2'
}

@test "missed runs become one or are skipped, and a run waits for the last unless told otherwise" {
    start_agent
    local name
    TZ=$(zone_at $((EPOCHSECONDS - 7200)))
    export TZ
    nigh template add t -- sh -c 'until [ -e go ]; do sleep 0.05; done'
    for name in wait skip allow; do
        nigh trigger add $name --template t --cron '30 2 * * *' --overlap $name --missed 3h
    done
    nigh trigger add strict --template t --cron '30 2 * * *' --missed skip
    for _ in 1 2; do
        stop_agent TERM
        go_back_days 3
        start_agent
        for name in wait skip allow strict; do
            eventually trigger $name '.next_at != null'
        done
    done
    trigger strict '.jobs == 0 and (.problem | test("02:30 .* missed"))'
    trigger allow '.jobs == 2'
    trigger skip '.jobs == 1 and (.problem | test("had not ended"))'
    stop_agent KILL
    start_agent
    eventually trigger wait '.jobs == 1 and .due_at != null and .next_at != null'
    nigh trigger list | grep 'wait: a run is due'
    touch go
    eventually trigger wait '.jobs == 2 and .due_at == null'
    nigh wait --all
    nigh list --json | holds 'length == 5'
}

@test "a bad line or zone adds nothing, and a zone's file is read with its user's rights" {
    share_programs
    start_agent
    refused 'never occurs' nigh trigger add a --cron '0 0 30 2 *' -- true
    refused 'in quotes' nigh trigger add a --cron 30 2 '*' '*' '*' -- true
    refused 'not a time zone' nigh trigger add a --cron @daily --zone Europe/Atlantis -- true
    TZ=Berlin refused 'not a time zone' nigh trigger add a --cron @daily -- true
    refused 'run, skip' nigh trigger add a --cron @daily --missed maybe -- true
    refused 'goes with --cron' nigh trigger add a --on place=x --zone UTC -- true
    refused 'goes with a command' nigh trigger add a --cron @daily --template t --cpus 1
    refused 'parameter' nigh trigger add a --cron @daily --set x=1 -- true
    install -m 600 /usr/share/zoneinfo/Asia/Tokyo private
    TZ=$PWD/private refused 'not a time zone' as_user 54321 "$(id -g)" nigh trigger add a --cron @daily -- true
    same "$(nigh trigger list --json)$(nigh template list --json)" '[][]'

    TZ=$PWD/private nigh trigger add a --cron @daily --json -- true | holds '.next_at | test("T15:00")'
    TZ=UTC nigh trigger add b --cron '0 12 1 jul *' --zone europe/berlin --template a | grep -F '07-01 12:00 +02:00'
    nigh trigger remove b
    nigh trigger remove a
    same "$(nigh template list --json)" '[]'
}
