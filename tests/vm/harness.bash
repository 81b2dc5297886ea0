# For tests of the installed package in the guest: tests/e2e/harness.bash, with systemd's agent in place of a
# private one. The tests of one file share a guest, so job ids go on counting.

[[ -e /etc/systemd/system/guest.service ]] || { echo "These tests change the host: use make test-vm." >&2 && exit 1; }

# An emulated guest on a busy host takes minutes to fill its memory.
NIGH_TEST_PATIENCE=${NIGH_TEST_PATIENCE:-240}
NIGH_PROGRAMS=${NIGH_PROGRAMS:-/usr/libexec/nigh}
NIGH_WORKLOAD=${NIGH_WORKLOAD:-/nigh/build/tests/workload}
# shellcheck source=../e2e/harness.bash
source "${BASH_SOURCE[0]%/*}/../e2e/harness.bash"

setup() {
    T=$(mktemp -d /var/tmp/nigh-test.XXXXXX)
    chmod 1777 "$T"
    cd "$T" || return
    CHILDREN=()
}

teardown() {
    kill -KILL "${CHILDREN[@]}" 2>/dev/null || true
    [[ -n ${BATS_TEST_COMPLETED-} ]] || journalctl --no-pager -n 30 -u 'nigh*'
}

# as USER COMMAND...: with that user's groups, and no login session.
as() {
    HOME=/home/$1 USER=$1 timeout --foreground "$PATIENCE" setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"
}

# after_reboot COMMAND...: once the guest's command has ended, the guest reboots and runs this in /nigh.
after_reboot() {
    echo "${*@Q}" >>/nigh/after-reboot
}

available_mib() {
    awk '$1 == "MemAvailable:" { print int($2 / 1024) }' /proc/meminfo
}

# A script that holds that many mebibytes: dd cannot get its buffer through the pipe.
holding() {
    echo "dd if=/dev/zero bs=$1M count=1 iflag=fullblock | { head -c1 >/dev/null; echo holding; sleep 900; }"
}
