#!/usr/bin/env bats
# Calendars that break the standard as real programs do.

# shellcheck source=calendar.bash
source "$BATS_TEST_DIRNAME/calendar.bash"

talk() {
    event talk Talk DTSTART:20270302T090000Z DURATION:PT1H "$@"
}

@test "what surrounds a calendar is ignored" {
    talk | calendar clean.ics
    for after in 'X-NOTE:served from a cache' '<!-- 0.2 s -->\n' 'END:VCALENDAR\r\n' '\r\n \r\n\x1a'; do
        { cat clean.ics && printf '%b' "$after"; } >c.ics
        sees '02T09:00-02T10:00 Talk'
    done
    { printf 'Content-Type: text/calendar\n\n  ' && cat clean.ics; } >c.ics
    sees '02T09:00-02T10:00 Talk'
    event b Second DTSTART:20270303T090000Z | calendar second.ics
    { head -c -2 clean.ics && printf '\xef\xbb\xbf' && cat second.ics; } >c.ics
    sees '02T09:00-02T10:00 Talk' '03T09:00-03T09:00 Second'
}

@test "a fault in a line that does not matter is ignored" {
    talk 'DESCRIPTION:Not folded' 'End: at ten' 'and so on' 'ATTENDEE;CN="Open:mailto:a@example.org' DTSTAMP:never \
        'EXDATE;TZID=Europe/Berlin:' RRULE: LOCATION: "X-LIC-ERROR:Can't parse as RECUR value in RRULE property" \
        BEGIN:VALARM DURATION:PT5M TRIGGER:soon END:VALARM | calendar c.ics
    sees '02T09:00-02T10:00 Talk'
    sed -i 's/\r$/ \r\r/; s/^BEGIN:VEVENT/begin: vevent/' c.ics
    sees '02T09:00-02T10:00 Talk'
}

@test "a space before a fold is text, unless every line ends in one" {
    event a $'Long \n title, fol\n ded' DTSTART:20270302T090000Z | calendar c.ics
    sees '02T09:00-02T09:00 Long title, folded'
    sed -i 's/\r$/  \r/' c.ics
    sees '02T09:00-02T09:00 Long title, folded'
}

@test "times are read by their form" {
    {
        event a Iso DTSTART:2027-03-01T09:00:00.000Z DTEND:20270301T1000Z
        event b Day 'DTSTART;VALUE=DATE-TIME:20270302' DTEND:20270303T235959
        event c List 'DTSTART;VALUE=DATE:20270310T090000Z' DURATION:+pt1h 'RRULE:FREQ=DAILY;COUNT=4' \
            'EXDATE:20270311T090000Z, 20270312,' 'RDATE;VALUE=DATE:20270320' RDATE:20270321T120000Z/PT2H
        event d Off DTSTART:20270325T090000Z STATUS:Canceled
    } | calendar c.ics
    sees '01T09:00-01T10:00 Iso' '02T00:00-04T00:00 Day' '10T09:00-10T10:00 List' '13T09:00-13T10:00 List' \
        '20T09:00-20T10:00 List' '21T12:00-21T14:00 List'
}

@test "one line may have any number of dates" {
    event a Tick DTSTART:20270301T000000Z 'RRULE:FREQ=HOURLY;COUNT=744' \
        "EXDATE:$(printf '%s,' 202703{01..30}T{00..23}0000Z)" | calendar c.ics
    march | holds 'length == 24'
}

@test "an event may have any number of lines, of any length" {
    event a Tick DTSTART:20270301T000000Z 'RRULE:FREQ=DAILY;COUNT=3' \
        "$(printf 'EXDATE:%s\n' {1975..2004}{01..12}{01..28}T000000Z)" \
        "EXDATE:$(printf '%s,' {2005..2026}{01..12}{01..28}T000000Z)20270302T000000Z" | calendar c.ics
    starts 03-01T00:00 03-03T00:00
}

@test "a bad event matters only near its own time" {
    { talk && event b Old DTSTART:20190302T090000Z DTEND:20190301T090000Z; } | calendar c.ics
    sees '02T09:00-02T10:00 Talk'
    refused 'event "Old": it ends before it begins' nigh calendar c.ics --from 2019-03-01
}

@test "what could hide an event or change its time is refused" {
    while IFS='|' read -r line cause; do
        event a Talk DTSTART:20270302T090000Z "$line" | calendar c.ics
        refused "$cause" march
    done <<'END'
DTSTART:20270303T090000Z|DTSTART twice
DURATION:P1M|its DURATION is not valid
DURATION:PT1H30|its DURATION is not valid
EXDATE:20270302T09|its EXDATE is not valid
RDATE;Europe/London:20270303T090000|not valid at "Europe/London"
RRULE FREQ=DAILY|not valid at "RRULE
BEGIN:VEVENT|line 7: .*inside the VEVENT of line 3
BEGIN:VALARM|line 8: .*inside the VALARM of line 7
END
    talk | calendar clean.ics
    { cat clean.ics && talk; } >c.ics
    refused 'line 10: BEGIN:VEVENT is outside' march
    grep -v VEVENT clean.ics >c.ics
    refused 'line 5: DTSTART is outside' march
    for bytes in 9 43 60 120; do
        { cat clean.ics && head -c "$bytes" clean.ics; } >c.ics
        refused incomplete march
    done
}
