#!/usr/bin/env bats
# What sleepers keep of their memory where there is swap. docs/services.md has the figures that this prints.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

setup_file() {
    fallocate -l 512M /swap
    chmod 600 /swap
    mkswap -q /swap
    swapon /swap
}

web() {
    nigh service show "$1" --json | holds "$2"
}

cgroup_of_service() {
    field "$(nigh service show "$1" --json | jq .job)" cgroup
}

answers() {
    curl -sf -o /dev/null "127.0.0.1:$1"
}

holds_at_most() {
    (($(<"$1/memory.current") <= $2)) || fail "it holds $(<"$1/memory.current") bytes, and may hold $2"
}

# shrinks NAME PORT COMMAND...: as a service. Its files are first dropped from the cache, so that they count as its own.
shrinks() {
    local cgroup running
    sync && echo 1 >/proc/sys/vm/drop_caches
    nigh service add "$1" --idle 2s -- "${@:3}"
    eventually answers "$2"
    cgroup=$(cgroup_of_service "$1")
    running=$(<"$cgroup/memory.current")
    eventually web "$1" '.state == "frozen" and .reclaimed'
    echo "# $1: $((running >> 10)) KiB running, $(($(<"$cgroup/memory.current") >> 10)) KiB reclaimed" >&3
    holds_at_most "$cgroup" $((running / 5))
    answers "$2"
    nigh service remove "$1"
}

NODE='require("http").createServer((request, response) => response.end("hello")).listen(process.argv[1], "127.0.0.1")'

@test "sleeping Node, Python and nginx servers hold at most a fifth of their memory" {
    nigh doctor --json | holds '.checks | .swap.ok and (.reclaim.detail | test("other memory"))'
    shrinks node 8001 node -e "$NODE" 8001
    shrinks python 8002 python3 -m http.server --bind 127.0.0.1 8002
    shrinks nginx 80 nginx -g 'daemon off;'
}

@test "an adopted unit is reclaimed from too" {
    local cgroup=/sys/fs/cgroup/system.slice/hello.service running
    systemd-run --unit hello node -e "$NODE" 8003
    eventually answers 8003
    running=$(<"$cgroup/memory.current")
    nigh adopt hello.service --idle 1s
    eventually holds_at_most "$cgroup" $((running / 5))
    answers 8003
    nigh release hello.service
    systemctl stop hello
}

@test "a shortage is met from a sleeper's memory, and no job is given up" {
    local available
    nigh service add big --idle 20s -- python3 -c 'import http.server as http
ballast = b"x" * (300 << 20)
http.HTTPServer(("127.0.0.1", 8004), http.SimpleHTTPRequestHandler).serve_forever()'
    submit -- python3 -c 'import time; ballast = b"x" * (200 << 20); print("holding", flush=True); time.sleep(900)'
    eventually answers 8004
    eventually logged "$JOB" holding
    eventually web big '.state == "frozen"'
    available=$(nigh status --json | jq .pressure.available_bytes)
    printf '%s\n' '[agent]' "pressure-below = $((available + (200 << 20)))" 'pressure-psi = no' 'pressure-patience = 1s' \
        >/etc/nigh/nighd.conf
    nigh reload
    eventually holds_at_most "$(cgroup_of_service big)" $((120 << 20))
    eventually memory_suffices
    state running "$JOB"
    job "$(nigh service show big --json | jq .job)" '.state == "frozen" and .attempt == 1'
    nigh cancel "$JOB"
}

memory_suffices() {
    nigh status --json | holds '.pressure.short | not'
}

@test "a service that a shortage gives up starts again afterwards" {
    local id
    id=$(nigh service show big --json | jq .job)
    swapoff /swap
    printf '%s\n' '[agent]' 'pressure-below = 2G' 'pressure-psi = no' 'pressure-patience = 1s' >/etc/nigh/nighd.conf
    nigh reload
    eventually state queued "$id"
    : >/etc/nigh/nighd.conf
    nigh reload
    eventually answers 8004
    nigh service remove big
}
