# What the tests of a fleet's context, commands and totals share.

# shellcheck source=fleet.bash
source "${BASH_SOURCE[0]%/*}/fleet.bash"

GATEWAY_UID=61009

# hosts_start HOST...: birch, if it is one, has two GPUs and a price.
hosts_start() {
    local host
    fleet_setup
    for host; do
        host_make "$host" "gateway-user = $GATEWAY_UID"
    done
    printf '%s\n' 'host-price = 1000' '[resources]' 'gpu = 2' >>"$FLEET/birch/nighd.conf"
    fleet_start "$@"
    eventually sql_is $# "SELECT count(*) FROM hosts WHERE state = 'up' AND dispatcher_host() IS NOT NULL"
}

# answer [USER@]HOST JQ ARG...: of what that command prints.
answer() {
    on "$1" "${@:3}" --json | holds "$2"
}

# job_is ID JQ
job_is() {
    answer ann@alder "$2" show "$1"
}

# subject_is [USER@]HOST SUBJECT JQ
subject_is() {
    answer "$1" ".[0] | $3" context show "$2"
}

# lines_are FILE LINE...: in any order.
lines_are() {
    same "$(sort "$1")" "$(printf '%s\n' "${@:2}" | sort)"
}

# with_token HOST TOKEN METHOD [REQUEST]: as the gateway calls it.
with_token() {
    setpriv --reuid "$GATEWAY_UID" --regid "$GATEWAY_UID" --groups "$FLEET_GROUP" dbus-send --print-reply=literal \
        "--peer=unix:path=$FLEET/$1/socket" /org/nigh/Agent1 org.nigh.Agent1.WithToken \
        "string:{\"token\": \"$2\", \"method\": \"$3\", \"request\": ${4:-"{}"}}"
}

# metrics USER@HOST
metrics() {
    with_token "${1#*@}" "$(on "$1" token create "t$SRANDOM" --scope metrics)" Metrics | jq -j .text
}

# shellcheck disable=SC2016,SC2034
NOTE='echo "$NIGH_JOB_NAME ${NIGH_EVENT:-cleanup} $NIGH_HOST $NIGH_JOB_STATE" >>notes'
# shellcheck disable=SC2034
HELD=(sh -c 'until [ -e go ]; do sleep 0.05; done')
