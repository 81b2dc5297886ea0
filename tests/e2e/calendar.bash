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
