# Writes calendars for the tests.

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"
export TZ=UTC

# event UID SUMMARY LINE...
event() {
    printf '%s\n' BEGIN:VEVENT "UID:$1" "SUMMARY:$2" "${@:3}" END:VEVENT
}

# calendar FILE: of the components on stdin. It replaces the file, as editors do.
calendar() {
    { printf '%s\n' BEGIN:VCALENDAR VERSION:2.0 && cat && echo END:VCALENDAR; } | sed 's/$/\r/' >"$1.new"
    mv "$1.new" "$1"
}

march() {
    nigh calendar "${1:-c.ics}" --from 2027-03-01 --to 2027-04-01 --json
}

# sees "DAYTHH:MM-DAYTHH:MM SUMMARY"...: in March 2027, in UTC.
sees() {
    same "$(march | jq -r '.[] | "\(.start[8:16])-\(.end[8:16]) \(.summary)"')" "$(printf '%s\n' "$@")"
}

# meeting UID SUMMARY FROM UNTIL LINE...: in seconds from now.
meeting() {
    local now=$EPOCHSECONDS
    event "$1" "$2" "$(printf 'DTSTART:%(%Y%m%dT%H%M%S)TZ' $((now + $3)))" \
        "$(printf 'DTEND:%(%Y%m%dT%H%M%S)TZ' $((now + $4)))" "${@:5}"
}

reaches() {
    eventually job "$2" ".proximity == \"$1\""
}

reader() {
    pgrep -P "$KEEPER" -x nigh-calendar
}

no_reader() {
    not reader
}

# submit_over_bus FILE:TEXT [PREFIX...]
submit_over_bus() {
    "${@:2}" busctl --address="unix:path=$NIGH_SOCKET" call org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1 \
        Submit ss "{\"argv\": [\"sleep\", \"999\"], \"when\": [\"calendar=$1\"]}" "{\"directory\": \"$T\"}"
}

# starts "MONTH-DAYTHH:MM"...: of all that c.ics has in 2027, in UTC.
starts() {
    same "$(nigh calendar c.ics --from 2027-01-01T00:00Z --to 2028-01-01T00:00Z --json | jq -r 'map(.start[5:16]) | join(" ")')" "$*"
}
