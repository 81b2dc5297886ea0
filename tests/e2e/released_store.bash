# The harness, and the state directory that 7d38f87 left when its host went down.

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"

RELEASED=$CHECKOUT/tests/stores/format-1

# sql STATEMENTS: on the store of an agent that has stopped.
sql() {
    /usr/bin/python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])' "$T/state/nigh.db" "$1"
}

unpack_released_store() {
    need_root
    mkdir -m 700 state
    tar -C state -xf "$RELEASED/state.tar.gz"
    cp "$RELEASED/nighd.conf" nighd.conf
    # It has an adopted unit, which is none of this host's.
    AGENT_PREFIX=(env "DBUS_SYSTEM_BUS_ADDRESS=unix:path=$T/no-bus")
    DEFAULT_OPTIONS=()
}
