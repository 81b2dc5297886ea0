# Sets rude.py on the test's agent, and watches what the agent holds.

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"

export MIB=$((1 << 20))
# How the polite clients are started.
AS_OTHER=(timeout --foreground "${NIGH_TEST_PATIENCE:-60}")

agent_mib() {
    awk -v key="$1:" '$1 == key { print int($2 / 1024) }' "/proc/$AGENT/status"
}

# Prints how many of the agent's descriptors are pidfds, and how many are not.
count_descriptors() {
    find "/proc/$AGENT/fd" -mindepth 1 -printf '%l\n' | awk '/pidfd/ { pidfds++ } END { print pidfds + 0, NR - pidfds }'
}

# A connection in the bus's protocol has two descriptors. Later versions of libsystemd add the peer's pidfd to them.
descriptors_within() {
    local pidfds others
    read -r pidfds others < <(count_descriptors)
    ((others <= DESCRIPTORS + $1 && pidfds <= PIDFDS + $1 / 2)) ||
        fail "the agent has $pidfds pidfds and $others other descriptors"
}

# With job 1 running in the only slot.
start_victim() {
    ASAN_OPTIONS+=:quarantine_size_mb=4 start_agent --slots 1
    submit_held
    started 1
    read -r PIDFDS DESCRIPTORS < <(count_descriptors)
    RESIDENT=$(agent_mib VmRSS)
}

# rude ARG...: leaves rude.py connected, with its report in the file `report`.
rude() {
    : >report
    background python3 "$CHECKOUT/tests/e2e/rude.py" --stay "$@" </dev/null >report
    eventually test -s report
}

leave() {
    kill "$CHILD"
    child_exits 143
}

# survives MIB DESCRIPTORS: the agent serves others and has grown by no more. Then the rude client leaves.
survives() {
    "${AS_OTHER[@]}" "$PROGRAMS/nigh" status >/dev/null
    "${AS_OTHER[@]}" busctl --address "unix:path=$NIGH_SOCKET" call org.nigh.Agent1 /org/nigh/Agent1 \
        org.nigh.Agent1 Status s '{}' >/dev/null
    local grown=$(($(agent_mib VmHWM) - RESIDENT))
    ((grown <= $1)) || fail "the agent grew by $grown MiB"
    eventually descriptors_within "$2"
    leave
    eventually descriptors_within 0
}

# write_job BYTES: large.jsonl
write_job() {
    printf '{"argv": ["%0*d"]}\n' "$1" 0 >large.jsonl
}

has_no_room() {
    refused 'may hold 256 MiB' nigh "$@"
}
