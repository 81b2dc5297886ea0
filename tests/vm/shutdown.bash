# Adopted services that are frozen when the host shuts down. Each notes in $STOPS that its ExecStop= ran.

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"

STOPS=/var/tmp/stops

# start_service NAME [OPTION...]
start_service() {
    systemd-run -q --unit "$1" -p "ExecStop=sh -c 'echo $1 >>$STOPS'" "${@:2}" sleep infinity
}

# start_frozen NAME [OPTION...]
start_frozen() {
    start_service "$@"
    nigh adopt "$1" --for "$1"
    context "$1" out
    eventually grep -qx 'frozen 1' "/sys/fs/cgroup/system.slice/$1.service/cgroup.events"
}
