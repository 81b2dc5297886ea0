#!/usr/bin/env bats
# Time zones in calendars.

# shellcheck source=calendar.bash
source "$BATS_TEST_DIRNAME/calendar.bash"

# noon TZID: an event at noon on 15 January and 15 July.
noon() {
    event a Lunch "DTSTART;TZID=$1:20270115T120000" 'RRULE:FREQ=MONTHLY;INTERVAL=6'
}

# names_mean: each line of stdin has when noon is in winter and in summer, in UTC, and a TZID.
names_mean() {
    local winter summer name
    while read -r winter summer name; do
        noon "$name" | calendar c.ics
        starts "01-15T$winter" "07-15T$summer" || fail "in $name"
    done
}

# observance KIND START FROM TO LINE...
observance() {
    printf '%s\n' "BEGIN:$1" "DTSTART:$2" "TZOFFSETFROM:$3" "TZOFFSETTO:$4" "${@:5}" "END:$1"
}

# zone TZID: of the observances on stdin.
zone() {
    printf '%s\n' BEGIN:VTIMEZONE "TZID:$1" "$(cat)" END:VTIMEZONE
}

two_years() {
    observance STANDARD "$1"1027T030000 +0200 +0100 "RDATE:$(($1 + 1))1026T030000"
    observance DAYLIGHT "$(($1 + 1))"0330T020000 +0100 +0200 "RDATE:$(($1 + 2))0329T020000"
}

@test "outside the years of a VTIMEZONE, the known zone's rules apply" {
    for year in 2024 2030; do
        for name in Europe/Vienna 'W. Europe Standard Time'; do
            { two_years "$year" | zone "$name" && noon "$name"; } | calendar c.ics
            starts 01-15T11:00 07-15T10:00
        done
    done
    { { two_years 2020 && two_years 2030; } | zone Europe/Vienna && noon Europe/Vienna; } | calendar c.ics
    starts 01-15T11:00 07-15T10:00
    { { echo X-LIC-LOCATION:Europe/Vienna && two_years 2024; } | zone Home && noon Home; } | calendar c.ics
    starts 01-15T11:00 07-15T10:00
    { zone Europe/Vienna </dev/null && noon Europe/Vienna; } | calendar c.ics
    starts 01-15T11:00 07-15T10:00
}

@test "a VTIMEZONE that covers the time overrules the known zone, and a broken one is refused" {
    {
        {
            observance STANDARD 19701025T030000 +0600 +0500 'RRULE:FREQ=YEARLY;BYMONTH=10;BYDAY=-1SU'
            observance DAYLIGHT 19700329T020000 +0500 +0600 'RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=-1SU'
        } | zone Europe/Vienna
        noon Europe/Vienna
    } | calendar c.ics
    starts 01-15T07:00 07-15T06:00
    nigh calendar c.ics --from 2300-01-01 --to 2301-01-01 --json | holds 'map(.start[11:13]) == ["07", "06"]'
    { observance STANDARD 19700101T000000 +0500 +0500 | zone Europe/Vienna && noon Europe/Vienna; } | calendar c.ics
    starts 01-15T07:00 07-15T07:00
    { observance STANDARD 19700101T000000 +0500 soon | zone Home && noon Home; } | calendar c.ics
    refused 'VTIMEZONE "Home": .*TZOFFSETTO' march
}

@test "X-WR-TIMEZONE applies to times with no zone, and to nothing else" {
    {
        echo X-WR-TIMEZONE:Asia/Tokyo
        event a Call DTSTART:20270302T090000 DTEND:20270302T100000 'RRULE:FREQ=DAILY;COUNT=2' EXDATE:20270303T090000
        event b Fixed DTSTART:20270304T090000Z
        event c Holiday 'DTSTART;VALUE=DATE:20270305'
    } | calendar c.ics
    sees '02T00:00-02T01:00 Call' '04T09:00-04T09:00 Fixed' '05T00:00-06T00:00 Holiday'
    sed -i 's|Asia/Tokyo|Mars/Base|' c.ics
    refused 'event "Call": X-WR-TIMEZONE: unknown time zone' march
}

@test "old names and those of Windows are known on a host that lacks their files" {
    mkdir -p zones/{Asia,America,Europe} none
    for name in Asia/Kolkata America/New_York Europe/Kyiv; do
        cp "/usr/share/zoneinfo/$name" "zones/$name"
    done
    for folder in zones none; do
        TZDIR=$T/$folder names_mean <<'END'
06:30 06:30 India Standard Time
06:30 06:30 Asia/Calcutta
17:00 16:00 US/Eastern
10:00 09:00 Europe/Kiev
10:00 09:00 FLE Standard Time
17:00 16:00 EST5EDT
END
    done
    # The host's rules are the newer ones, under whichever name it has them.
    cp /usr/share/zoneinfo/Asia/Tokyo zones/Europe/Kyiv
    TZDIR=$T/zones names_mean <<<'03:00 03:00 Europe/Kiev'
}

@test "a zone is known however a program writes its name, unless that could mean several" {
    names_mean <<'END'
11:00 10:00 /mozilla.org/20050126_1/Europe/Berlin
11:00 10:00 /freeassociation.sourceforge.net/Tzfile/Europe/Berlin
15:00 15:00 /citadel.org/20190914_1/America/Argentina/Buenos_Aires
11:00 10:00 europe/berlin
17:00 16:00 America/New York
17:00 16:00 America-New_York
17:00 16:00 Eastern Standard Time 1
20:00 19:00 Pacific Daylight Time
11:00 10:00 "(UTC+01:00) Amsterdam, Berlin, Bern, Rome, Stockholm, Vienna"
17:00 16:00 "(GMT-05:00) Eastern Time (US & Canada)"
12:00 12:00 tzone://Microsoft/Utc
06:30 06:30 GMT+0530
15:00 15:00 "UTC-03:00"
14:00 14:00 Etc/GMT+2
12:00 11:00 Europe/Dublin
END
    for name in IST BST '"(UTC+01:00) Somewhere"' ../../../etc/localtime.x; do
        noon "$name" | calendar c.ics
        refused 'unknown time zone' march
    done
}
