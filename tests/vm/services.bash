# For the services that tests/vm/services.bats leaves for the next boot.

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"

# service NAME JQ
service() {
    as ann nigh service show "$1" --json | holds "$2"
}

# sleeps_and_answers JQ
sleeps_and_answers() {
    eventually service web ".state == \"frozen\" and $1"
    python3 -c 'import urllib.request as web; web.urlopen("http://127.0.0.1:8000/", timeout=60)'
}
