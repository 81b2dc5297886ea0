#!/usr/bin/env bats
# What nigh sees in calendars as programs really write them.

# shellcheck source=calendar.bash
source "$BATS_TEST_DIRNAME/calendar.bash"

@test "a series keeps its hour across a daylight-saving change, and UNTIL is inclusive" {
    event a Weekly 'DTSTART;TZID=Europe/Berlin:20270322T100000' DURATION:PT1H \
        'RRULE:FREQ=WEEKLY;UNTIL=20270329T080000Z' | calendar c.ics
    same "$(march | jq -c '.[0]')" '{"summary":"Weekly","start":"2027-03-22T09:00:00Z","end":"2027-03-22T10:00:00Z"}'
    sees '22T09:00-22T10:00 Weekly' '29T08:00-29T09:00 Weekly'
}

@test "a skipped or repeated time takes the offset from before the change" {
    event a Night 'DTSTART;TZID=Europe/Berlin:20270328T023000' 'RDATE;TZID=Europe/Berlin:20271031T023000' | calendar c.ics
    nigh calendar c.ics --from 2027-01-01 --to 2028-01-01 --json |
        holds 'map(.start) == ["2027-03-28T01:30:00Z", "2027-10-31T00:30:00Z"]'
}

@test "Outlook: Windows names, a customized zone with rules from 1601, and its EXDATEs" {
    {
        printf '%s\n' BEGIN:VTIMEZONE 'TZID:Customized Time Zone' BEGIN:STANDARD DTSTART:16010101T020000 \
            TZOFFSETFROM:-0400 TZOFFSETTO:-0500 'RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=1SU;BYMONTH=11' END:STANDARD \
            BEGIN:DAYLIGHT DTSTART:16010101T020000 TZOFFSETFROM:-0500 TZOFFSETTO:-0400 \
            'RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=2SU;BYMONTH=3' END:DAYLIGHT END:VTIMEZONE
        event a Custom 'DTSTART;TZID="Customized Time Zone":20270311T090000' 'RRULE:FREQ=DAILY;COUNT=6' \
            'EXDATE;TZID=Customized Time Zone:20270312T090000,20270313T090000' EXDATE:20270315T130000Z
        event b Windows 'DTSTART;TZID=W. Europe Standard Time:20270330T100000'
    } | calendar c.ics
    sees '11T14:00-11T14:00 Custom' '14T13:00-14T13:00 Custom' '16T13:00-16T13:00 Custom' '30T08:00-30T08:00 Windows'
}

@test "Google: moved instances, one with no parent, every kind of time, no end, and an alarm's summary" {
    {
        event a Moved RECURRENCE-ID:20270302T090000Z DTSTART:20270305T150000Z DTEND:20270305T160000Z
        event a Daily 'DTSTART;TZID=Europe/Berlin:20270301T100000' 'DTEND;TZID=Europe/Berlin:20270301T103000' \
            'RRULE:FREQ=DAILY;COUNT=3'
        event b Orphan RECURRENCE-ID:20270306T090000Z DTSTART:20270307T090000Z
        event c Holiday 'DTSTART;VALUE=DATE:20270310'
        printf '%s\n' BEGIN:VEVENT UID:d BEGIN:VALARM ACTION:EMAIL SUMMARY:Alarm TRIGGER:-PT5M END:VALARM \
            SUMMARY:Floating DTSTART:20270320T120000 END:VEVENT
    } | calendar c.ics
    TZ=Asia/Tokyo sees '01T09:00-01T09:30 Daily' '03T09:00-03T09:30 Daily' '05T15:00-05T16:00 Moved' \
        '07T09:00-07T09:00 Orphan' '09T15:00-10T15:00 Holiday' '20T03:00-20T03:00 Floating'
}

@test "cancelled events and instances are left out" {
    {
        event a Off DTSTART:20270301T090000Z STATUS:CANCELLED
        event b On DTSTART:20270302T090000Z 'RRULE:FREQ=DAILY;COUNT=2'
        event b On RECURRENCE-ID:20270302T090000Z STATUS:CANCELLED
    } | calendar c.ics
    sees '03T09:00-03T09:00 On'
}

@test "series from long ago keep their rhythm" {
    {
        event a Fortnight DTSTART:20010102T090000Z 'RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=TU'
        event b Last DTSTART:20010126T090000Z 'RRULE:FREQ=MONTHLY;BYDAY=-1FR'
        event c Birthday 'DTSTART;VALUE=DATE:19600320' RRULE:FREQ=YEARLY
    } | calendar c.ics
    sees '09T09:00-09T09:00 Fortnight' '20T00:00-21T00:00 Birthday' '23T09:00-23T09:00 Fortnight' '26T09:00-26T09:00 Last'
}

@test "a line folded inside a character, a BOM, any case, and escapes that stay text" {
    event a $'B\xc3\n \xbcro\\, \e[2J' DTSTART:20270301T090000Z | calendar c.ics
    sed -i '1s/^/\xef\xbb\xbf/' c.ics
    sees $'01T09:00-01T09:00 Büro, \e[2J'
    nigh calendar c.ics --from 2027-03-01 --match BÜRO | grep -F 'Büro, \x1b[2J'
}

@test "every rule and date counts, wherever LOCATION stands" {
    local lines=(DTSTART:20270301T090000Z 'RRULE:FREQ=DAILY;COUNT=2' 'RRULE:FREQ=WEEKLY;COUNT=2'
        'RDATE:20270310T090000Z,20270311T090000Z' RDATE:20270312T090000Z)
    for place in {0..6}; do
        event a Lunch "${lines[@]:0:place}" "$( ((place == 6)) || echo LOCATION:Room)" "${lines[@]:place}" |
            calendar c.ics
        march | holds 'map(.start[8:10]) == ["01", "02", "08", "10", "11", "12"]'
    done
}

@test "a calendar in Windows-1252 or UTF-16 is read, or the cause is named" {
    event a $'B\xfcro day' DTSTART:20270301T090000Z | calendar c.ics
    nigh calendar c.ics --from 2027-03-01 --match day --json | holds 'length == 1'
    refused 'save the file as UTF-8' nigh calendar c.ics --from 2027-03-01 --match büro
    iconv -f WINDOWS-1252 -t UTF-16 c.ics >wide.ics
    refused 'UTF-16' march wide.ics
}

@test "a file of several megabytes" {
    seq 15000 | awk '{ printf "BEGIN:VEVENT\nUID:%d\nSUMMARY:Event %d\nDESCRIPTION:%0200d\n", $1, $1, 0
        printf "DTSTART;TZID=Europe/Berlin:%d0310T100000\nEND:VEVENT\n", 2018 + $1 % 10 }' | calendar c.ics
    march | holds 'length == 1500'
}

@test "a bad calendar is refused with its cause" {
    refused 'c.ics: cannot read it: No such file' march
    refused 'directory' march .
    mkfifo pipe
    refused 'not a regular file' march pipe
    truncate -s 33M big
    refused '32 MiB' march big
    echo '<html>' >c.ics
    refused 'not an iCalendar' march
    event a Lunch 'DTSTART;TZID=Mars/Base:20270301T090000' | calendar c.ics
    refused 'event "Lunch": unknown time zone "Mars/Base"' march
    sed -i '$d' c.ics
    refused 'incomplete' march
    event a Lunch DTSTART:soon | calendar c.ics
    refused 'event "Lunch": its DTSTART' march
    event a Lunch DTSTART:20270230T090000Z | calendar c.ics
    refused 'not a date that exists' march
    event a Lunch DTSTART:20270301T090000Z RRULE:FREQ=OFTEN | calendar c.ics
    refused 'event "Lunch": its RRULE' march
    refused '--from' nigh calendar c.ics --from never
}

@test "a rule without bounds ends" {
    event a Tick DTSTART:19700101T000000Z RRULE:FREQ=SECONDLY | calendar c.ics
    # The guest, which sets that variable, is emulated: there the limit on CPU time may come first.
    refused "more than 100000 occurrences${NIGH_TEST_CGROUP:+|gave up after 10 s of CPU time}" march
    event a Never DTSTART:20270101T000000Z 'RRULE:FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30' | calendar c.ics
    march | holds '. == []'
}
