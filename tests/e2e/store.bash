# The harness, and ways to reach the store without nigh.

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"

RELEASED=$CHECKOUT/tests/stores/format-1

# sql STATEMENTS: on the store of an agent that has stopped.
sql() {
    /usr/bin/python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])' "$T/state/nigh.db" "$1"
}

# The state directory that 7d38f87 left when its host went down.
unpack_released_store() {
    need_root
    mkdir -m 700 state
    tar -C state -xf "$RELEASED/state.tar.gz"
    cp "$RELEASED/nighd.conf" nighd.conf
    # It has an adopted unit, which is none of this host's.
    AGENT_PREFIX=(env "DBUS_SYSTEM_BUS_ADDRESS=unix:path=$T/no-bus")
    DEFAULT_OPTIONS=()
}

# hold_store STATEMENTS: another process keeps the transaction that they begin, until let_go.
hold_store() {
    rm -f holding letting-go
    background /usr/bin/python3 -c '
import os, sqlite3, sys, time
store = sqlite3.connect("state/nigh.db", isolation_level=None, timeout=60)
store.executescript(sys.argv[1])
open("holding", "w").close()
while not os.path.exists("letting-go"):
    time.sleep(0.02)' "$1"
    HOLDER=$CHILD
    eventually test -e holding
}

let_go() {
    touch letting-go
    child_exits 0 "$HOLDER"
}
