#!/usr/bin/env bats
# Taking back a sleeper's page cache. tests/vm/reclaim.bats has swap, and a real shortage.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# add_server IDLE: the service `web`, which is job 1 and has 40 MiB in the page cache. Sets CGROUP.
add_server() {
    DATA=$(mktemp -d /var/tmp/nigh-test.XXXXXX) # /tmp may be in memory
    FOLDERS+=("$DATA")
    need_host .memory
    nigh service add web --idle "$1" -- sh -c "dd if=/dev/zero of=$DATA/file bs=1M count=40 conv=fsync &&
        exec python3 -u -m http.server --bind 127.0.0.1 --directory $DATA 0"
    eventually logged 1 port
    PORT=$(nigh logs 1 | sed -nE 's/.* port ([0-9]+).*/\1/p')
    CGROUP=$(cgroup_of "$(field 1 pid)" memory)
}

cached_below() {
    (($(awk '$1 ~ /^(in)?active_file$/ { sum += $2 } END { print sum }' "$CGROUP/memory.stat") < $1 << 20))
}

web() {
    nigh service show web --json | holds "$1"
}

@test "a long sleeper gives back its page cache, answers all the same, and gives it back again" {
    start_agent
    add_server 200ms
    eventually web '.state == "frozen" and .reclaimed'
    eventually cached_below 4
    nigh service show web | grep -i reclaimed
    same "$(curl -sf "127.0.0.1:$PORT/file" | wc -c)" $((40 << 20))
    eventually web '.reclaimed | not'
    eventually web '.state == "frozen" and .reclaimed'
    eventually cached_below 4
    job 1 '.attempt == 1'
}

@test "a shortage takes a sleeper's page cache before its time" {
    start_agent
    add_server 2s
    eventually web '.state == "frozen"'
    local slept=$SECONDS
    web '.reclaimed | not'
    configure agent 'pressure-psi = no' 'pressure-below = 100T'
    nigh reload
    eventually web .reclaimed
    ((SECONDS - slept < 17)) || fail "it was due by now anyway"
    eventually cached_below 4
    web '.state == "frozen"'
}
