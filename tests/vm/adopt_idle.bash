# For units that sleep when idle. nginx is Debian's, with its own unit.

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"

# freezer UNIT: what its cgroup has been asked for.
freezer() {
    cat "/sys/fs/cgroup$(systemctl show -P ControlGroup "$1")/cgroup.freeze"
}

awake() {
    [[ $(freezer "$1") == 0 ]]
}

# unit NAME FILTER
unit() {
    nigh units --json | holds ".[] | select(.unit == \"$1.service\") | $2"
}

asleep() {
    unit "$1" '.state == "frozen"' && [[ $(freezer "$1") == 1 ]]
}

# answers PORT [PATH]
answers() {
    curl -fsS -m "$PATIENCE" -o /dev/null "http://127.0.0.1:$1${2:-/}"
}

# Sooner than systemd would lose patience with a frozen process, and kill it.
promptly() {
    timeout 80 "$@"
}
