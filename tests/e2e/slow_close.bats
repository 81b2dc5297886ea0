#!/usr/bin/env bats
# Descriptors that are slow to close hold nobody up, whichever way they reach the agent or the keeper.

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"
# shellcheck source=broker.bash
source "$BATS_TEST_DIRNAME/broker.bash"

WAYS=(frame run extra late-head body urgent unread handshake bus bus-undeclared bus-garbage)

# sd-bus leaks the list of descriptors of a message that it finds invalid.
start_tolerant_agent() {
    echo leak:libsystemd.so >suppressions
    LSAN_OPTIONS=suppressions=$T/suppressions:print_suppressions=0 start_agent
}

count_descriptors() {
    local open=("/proc/$AGENT/fd"/*)
    echo "${#open[@]}"
}

descriptors_at_most() {
    (($(count_descriptors) <= $1)) || fail "the agent has $(count_descriptors) descriptors"
}

# send_slow linger|fuse WAY...: they stay slow until `relent`.
send_slow() {
    need_root
    DESCRIPTORS=$(count_descriptors)
    background env "AGENT=$AGENT" "KEEPER=$KEEPER" unshare --mount python3 "$CHECKOUT/tests/e2e/slow_close.py" "$@" </dev/null >report
    eventually grep -qx sent report
}

relent() {
    kill "$CHILD"
    child_exits 143
    eventually descriptors_at_most "$DESCRIPTORS"
}

@test "a lingering socket" {
    start_tolerant_agent
    send_slow linger "${WAYS[@]}"
    submit -- true
    nigh wait "$JOB"
    relent
}

@test "a file whose FUSE server does not answer" {
    [[ -w /dev/fuse ]] || skip "needs /dev/fuse"
    start_tolerant_agent
    send_slow fuse "${WAYS[@]}"
    submit -- true
    nigh wait "$JOB"
    relent
}

@test "on the system bus" {
    [[ -w /dev/fuse ]] || skip "needs /dev/fuse"
    export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$T/broker
    start_broker
    configure agent system-bus=yes
    start_agent
    eventually grep -q 'on the system bus' agent.log
    send_slow fuse system-bus
    busctl call org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1 Status s '{}'
    relent
}

@test "they are bounded for each user, and other users' are closed meanwhile" {
    [[ -w /dev/fuse ]] || skip "needs /dev/fuse"
    share_programs
    start_agent --group "$GROUP"
    send_slow fuse flood
    grep 'slow to close' report
    descriptors_at_most $((DESCRIPTORS + 2048 + 253))
    same "$(ann run -- echo hello | cat)" hello
    relent
    nigh run -- true
}
