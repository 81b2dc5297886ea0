#!/usr/bin/env bats
# Recurrence rules, and the edits of a series.

# shellcheck source=calendar.bash
source "$BATS_TEST_DIRNAME/calendar.bash"

# repeats RULE: from Monday 1 March at 09:00.
repeats() {
    event a Lunch DTSTART:20270301T090000Z "RRULE:$1" | calendar c.ics
}

@test "BYSETPOS in a week, BYHOUR with an INTERVAL, and hours out of order" {
    repeats 'FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1;COUNT=3'
    starts 03-01T09:00 03-08T09:00 03-15T09:00
    repeats 'FREQ=HOURLY;INTERVAL=2;BYHOUR=9,10,11;COUNT=4'
    starts 03-01T09:00 03-01T11:00 03-02T09:00 03-02T11:00
    repeats 'FREQ=DAILY;BYHOUR=15,9;COUNT=3'
    starts 03-01T09:00 03-01T15:00 03-02T09:00
    repeats 'FREQ=MONTHLY;BYDAY=1MO,SU;COUNT=6'
    starts 03-01T09:00 03-07T09:00 03-14T09:00 03-21T09:00 03-28T09:00 04-04T09:00
}

@test "random rules of every kind agree with dateutil" {
    instances=$(/usr/bin/python3 "$BATS_TEST_DIRNAME/calendar_rules.py" "$PROGRAMS/nigh-calendar" \
        "${NIGH_TEST_SEED:-1}" "${NIGH_TEST_RULES:-15}")
    ((instances > 1000))
}

@test "a rule is read despite slips that leave its meaning plain" {
    for rule in 'FREQ=WEEKLY;BYDAY=MO, WE;COUNT=2;' 'freq=weekly;byday=mo,we,;count=2' \
        'FREQ=WEEKLY;BYDAY=MO,WE;COUNT=9;UNTIL=20270303' 'FREQ=WEEKLY;BYDAY=MO\,WE;COUNT=-1;UNTIL=20270303T090000Z' \
        'FREQ=DAILY;INTERVAL=2;BYDAY=;X-EVOLUTION-ENDDATE=20270303T090000Z;COUNT=2'; do
        repeats "$rule"
        starts 03-01T09:00 03-03T09:00
    done
}

@test "a rule that is wrong or could mean two things is refused" {
    while read -r rule cause; do
        repeats "$rule"
        refused "event \"Lunch\": its RRULE.*$cause" march
    done <<'END'
FREQ=DAILY;INTERVAL=0            INTERVAL=0
FREQ=DAILY;COUNT=3x              COUNT=3x
FREQ=DAILY;COUNT=2;COUNT=3       COUNT twice
FREQ=DAILY;UNTL=20270303         UNTL
FREQ=DAILY;UNTIL=20270231        UNTIL
FREQ=MONTHLY;BYMONTHDAY=32       BYMONTHDAY
FREQ=WEEKLY;BYDAY=MO,XX          BYDAY
FREQ=WEEKLY;BYDAY=2MO            needs FREQ=MONTHLY
FREQ=YEARLY;BYWEEKNO=9           add BYDAY
FREQ=YEARLY;BYMONTHDAY=1         add BYMONTH
RSCALE=CHINESE;FREQ=YEARLY       RSCALE
COUNT=3                          no FREQ
END
}

@test "a rule that fits no date has no instances, and an absurd one is refused" {
    for rule in 'FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30' 'FREQ=YEARLY;BYMONTH=4;BYMONTHDAY=31' \
        'FREQ=MINUTELY;INTERVAL=2;BYMINUTE=1' 'FREQ=DAILY;BYSETPOS=2' 'FREQ=DAILY;INTERVAL=65537'; do
        repeats "$rule"
        starts 03-01T09:00
    done
    event a Tick DTSTART:19000101T000000Z 'RRULE:FREQ=SECONDLY;BYSECOND=0;COUNT=2000000000' | calendar c.ics
    refused "repeats too often${NIGH_TEST_CGROUP:+|gave up after 10 s of CPU time}" march
}

# edited SERIES_SEQUENCE LINE...: a series whose second week was moved at sequence 1.
edited() {
    {
        event a Review "SEQUENCE:$1" "${@:2}"
        event a Review SEQUENCE:1 RECURRENCE-ID:20270308T100000Z DTSTART:20270308T150000Z 'RRULE:FREQ=WEEKLY;COUNT=3'
    } | calendar c.ics
}

@test "a newer series overrules an older edit that it does not contain" {
    edited 2 DTSTART:20270301T100000Z 'RRULE:FREQ=WEEKLY;COUNT=3' EXDATE:20270308T100000Z
    starts 03-01T10:00 03-15T10:00
    edited 2 DTSTART:20270301T100000Z 'RRULE:FREQ=WEEKLY;UNTIL=20270307'
    starts 03-01T10:00
    edited 2 DTSTART:20270301T110000Z 'RRULE:FREQ=WEEKLY;COUNT=2'
    starts 03-01T11:00 03-08T11:00
    edited 2 DTSTART:20270301T100000Z
    starts 03-01T10:00
    edited 2 DTSTART:20270301T100000Z 'RRULE:FREQ=WEEKLY;COUNT=2'
    starts 03-01T10:00 03-08T15:00
    # Some programs exclude each instance that they move.
    edited 1 DTSTART:20270301T100000Z 'RRULE:FREQ=WEEKLY;COUNT=2' EXDATE:20270308T100000Z
    starts 03-01T10:00 03-08T15:00
}

@test "of several versions the latest counts, and events that only share a UID all do" {
    {
        event a Daily DTSTART:20270301T100000Z 'RRULE:FREQ=DAILY;COUNT=3'
        event a Daily SEQUENCE:2 RECURRENCE-ID:20270302T100000Z DTSTART:20270302T160000Z
        event a Daily SEQUENCE:1 RECURRENCE-ID:20270302T100000Z DTSTART:20270302T150000Z
        event a Daily RECURRENCE-ID:20270303T000000Z DTSTART:20270303T170000Z
        event b Moved DTSTAMP:20270102T000000Z DTSTART:20270311T100000Z
        event b Moved DTSTAMP:20270101T000000Z DTSTART:20270310T100000Z
        event c Match DTSTART:20270320T100000Z
        event c Match DTSTART:20270327T100000Z
    } | calendar c.ics
    starts 03-01T10:00 03-02T16:00 03-03T17:00 03-11T10:00 03-20T10:00 03-27T10:00
}

# days ZONE DAY...: of March, that a reader in that zone sees.
days() {
    same "$(TZ=$1 nigh calendar c.ics --from 2027-02-20 --to 2027-04-01 | awk 'NR > 1 { print substr($2, 9) }' | xargs)" "${*:2}"
}

@test "the times that Exchange gives an all-day series mean their author's days, for a reader in any zone" {
    local day=('DTSTART;VALUE=DATE:20270301' 'DTEND;VALUE=DATE:20270302')
    for zone in Europe/Berlin UTC America/Los_Angeles Pacific/Auckland; do
        event a x "${day[@]}" 'RRULE:FREQ=DAILY;UNTIL=20270303T230000Z;INTERVAL=1' \
            'EXDATE;TZID=W. Europe Standard Time:20270302T000000' | calendar c.ics
        days "$zone" 01 03 04
        {
            event a x "${day[@]}" 'RRULE:FREQ=DAILY;UNTIL=20270304T235959Z' EXDATE:20270301T230000Z
            event a x RECURRENCE-ID:20270302T230000Z 'DTSTART;VALUE=DATE:20270310'
        } | calendar c.ics
        days "$zone" 01 04 10
    done
    event a x "${day[@]}" 'RRULE:FREQ=DAILY;UNTIL=20270301T230000Z' | calendar c.ics
    days Europe/Berlin 01 02
}
