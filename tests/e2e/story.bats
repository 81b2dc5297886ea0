#!/usr/bin/env bats
# The context paper's story, driven only by a calendar and a phone.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

# meeting_ends SECONDS: from now. It has begun already.
meeting_ends() {
    printf '%s\r\n' BEGIN:VCALENDAR VERSION:2.0 BEGIN:VEVENT UID:sales 'SUMMARY:Sales meeting' \
        "DTSTART:$(date -ud '-1 minute' +%Y%m%dT%H%M%SZ)" "DTEND:$(date -ud "+$1 seconds" +%Y%m%dT%H%M%SZ)" \
        END:VEVENT END:VCALENDAR >new.ics
    mv new.ics work.ics
}

# fix LATITUDE HEADING: as the phone posts it, each ten seconds after the last.
fix() {
    FIXED_AT=$((FIXED_AT + 10))
    http 200 POST /owntracks -u "alice:$PHONE" -H 'Content-Type: application/json' -d \
        "{\"_type\": \"location\", \"lat\": $1, \"lon\": 13.4, \"acc\": 10, \"vel\": 30, \"cog\": $2, \"tst\": $FIXED_AT}"
}

@test "a meeting makes a job, which follows the way there and ends with the meeting" {
    start_agent
    need_host .weights
    start_gateway
    PHONE=$(nigh token create phone --scope context --for alice --json | jq -r .token)
    FIXED_AT=$(($(date +%s) - 100))
    nigh template add report -- "$WORKLOAD" hold never
    nigh trigger add sales --template report --calendar work.ics:Sales --for alice --when location=52.5,13.4,100m
    fix 52.0 0

    meeting_ends 3600
    eventually job 1 '.pid != null'
    pid=$(field 1 pid)
    same "$(kernel_weight "$pid")" 10
    fix 52.497 0
    same "$(kernel_weight "$pid")" 100
    fix 52.5 0
    same "$(kernel_weight "$pid")" 1000
    fix 52.49 180
    frozen_is 1 1

    meeting_ends 2
    eventually state cancelled 1
    process_ended "$pid"
    nigh trigger list --json | holds '.[0].jobs == 1'
}
