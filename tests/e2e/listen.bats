#!/usr/bin/env bats
# --listen and --stop-after: the ports that nigh holds, and services that stop altogether.
# shellcheck disable=SC2016 # the services' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

PEER=(/usr/bin/python3 -IS "$BATS_TEST_DIRNAME/listen.py")
SOON=(--idle 100ms --stop-after 100ms)

peer() {
    timeout --foreground "$PATIENCE" "${PEER[@]}" "$@"
}

# Sets PORT and ADDRESS.
choose_port() {
    PORT=$(peer free_port)
    ADDRESS=127.0.0.1:$PORT
}

# service NAME JQ
service() {
    nigh service show "$1" --json | holds "$2"
}

comes_to() {
    eventually service web ".state == \"$1\""
}

# Prints the process that answered.
ask() {
    local answer
    answer=$(peer ask "$ADDRESS") && echo "${answer% *}"
}

port_is_free() {
    not grep -E "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$PORT") [0-9A-F:]+ 0A" /proc/net/tcp
}

# Has the keeper replace its program, as at an upgrade.
hand_over() {
    cp --remove-destination "$BUILT/nigh-keeper" "$PROGRAMS"
    stop_agent TERM
    start_agent
    [[ /proc/$KEEPER/exe -ef $PROGRAMS/nigh-keeper ]]
}

@test "every form of address is passed as systemd passes it, and starts a stopped service" {
    start_agent
    choose_port
    addresses=("$ADDRESS" "udp:$ADDRESS" ./web.sock "$T/other.sock" "@$T")
    nigh service add web "${SOON[@]}" "${addresses[@]/#/--listen=}" -- \
        sh -c 'echo "$LISTEN_FDS $LISTEN_FDNAMES" $(ls /proc/$$/fd); exec "$@"' sh "${PEER[@]}" serve
    for i in "${!addresses[@]}"; do
        comes_to stopped
        peer ask "${addresses[i]}" >>answers
    done
    eventually service web ".state == \"stopped\" and .addresses[0] == \"$ADDRESS\""
    same "$(cut -d ' ' -f 2 answers | xargs)" '3 4 5 6 7'
    same "$(cut -d ' ' -f 1 answers | sort -u | wc -l)" 5
    logged 1 '^5 web:web:web:web:web 0 1 2 3 4 5 6 7'
}

in_network() {
    timeout --foreground "$PATIENCE" nsenter --net --target "$KEEPER" "$@"
}

@test "a bare port takes IPv4 and IPv6, and a low one is only for whoever could bind it" {
    share_programs
    GROUP_OPTION=(--group 61000) AGENT_PREFIX=(unshare --net)
    start_agent
    in_network "${PEER[@]}" raise_loopback
    in_network "$PROGRAMS/nigh" service add web --listen 80 --listen '[::1]:81' -- "${PEER[@]}" serve
    eventually in_network "${PEER[@]}" ask '[::1]:81'
    same "$(in_network "${PEER[@]}" ask 127.0.0.1:80 '[::1]:80' '[::1]:81' | cut -d ' ' -f 2 | xargs)" '3 3 4'

    add=(setpriv --reuid 61001 --regid 61001 --groups 61000 "$PROGRAMS/nigh" service add low --listen 82 -- true)
    refused 'cannot listen on 82: only root may use that port' in_network "${add[@]}"
    nigh drain
    in_network sh -c 'echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start'
    in_network "${add[@]}"
    in_network sh -c 'echo 1024 >/proc/sys/net/ipv4/ip_unprivileged_port_start'
    nigh drain --off
    eventually job 2 '.reason | test("only root may use that port")'
}

@test "a stopped service has no process, wakes nobody, and starts for a connection while the agent is down" {
    start_agent
    choose_port
    nigh service add web "${SOON[@]}" --listen "$ADDRESS" -- "${PEER[@]}" serve
    first=$(eventually ask)
    comes_to stopped
    process_ended "$first"
    has_no_folder "$TREE"
    service web '.reason | test("next connection")'
    eventually stays_still

    stop_agent KILL
    start_agent
    service web '.state == "stopped"'
    stop_agent KILL
    second=$(ask)
    start_agent
    comes_to stopped
    process_ended "$second"
    nigh service remove web
    eventually port_is_free
}

stays_still() {
    local before
    before=$(grep -h ctxt_switches "/proc/$AGENT/status" "/proc/$KEEPER/status")
    sleep 1
    same "$(grep -h ctxt_switches "/proc/$AGENT/status" "/proc/$KEEPER/status")" "$before"
}

@test "no connection is refused across restarts of the service and the agent, and the keeper's handover" {
    BUILT=$PROGRAMS
    share_programs
    start_agent
    choose_port
    nigh service add web --idle 100ms --stop-after "${SLOWNESS}s" --listen "$ADDRESS" -- "${PEER[@]}" serve
    eventually ask
    for disturb in 'nigh service restart web' hand_over; do
        socket=$(readlink "/proc/$(ask)/fd/3")
        $disturb
        same "$(readlink "/proc/$(ask)/fd/3")" "$socket"
    done

    stop_agent KILL
    pid=$(ask)
    kill -KILL "$pid"
    eventually process_ended "$pid"
    background "${PEER[@]}" ask "$ADDRESS"
    start_agent
    child_exits 0

    comes_to stopped
    hand_over
    service web '.state == "stopped"'
    stop_agent KILL
    same "$(readlink "/proc/$(ask)/fd/3")" "$socket"
    start_agent
}

has_seen_servers() {
    (($(sort -u answers | wc -l) >= $1)) || process_ended "$CHILD"
}

@test "no request is lost at random moments around the stop" {
    start_agent
    nigh service add web --idle 100ms --stop-after 10ms --listen ./web.sock -- "${PEER[@]}" serve
    eventually peer ask ./web.sock
    background "${PEER[@]}" insist ./web.sock 0.1 0.35 >answers
    eventually has_seen_servers 10
    touch enough
    child_exits 0
}

@test "a server that is on its way out gets no new connection, and its successor answers it" {
    need_root
    start_agent
    choose_port
    nigh service add web "${SOON[@]}" --listen "$ADDRESS" -- "${PEER[@]}" serve careless
    eventually test -e stopping
    background "${PEER[@]}" ask "$ADDRESS"
    eventually grep -E ":$(printf %04X "$PORT") 02 " /proc/net/tcp
    touch release
    child_exits 0
}

@test "a connection to a stopped service waits while it is paused, and a lost keeper's ports are made again" {
    start_agent
    choose_port
    nigh service add web "${SOON[@]}" --listen "$ADDRESS" -- "${PEER[@]}" serve
    comes_to stopped
    nigh pause web
    background "${PEER[@]}" ask "$ADDRESS"
    eventually grep -E ":$(printf %04X "$PORT") 01 " /proc/net/tcp
    service web '.state == "paused"'
    has_no_folder "$TREE"
    nigh resume web
    child_exits 0

    comes_to stopped
    kill_keeper
    eventually ask
}

@test "a socket that its server has shut down is made anew" {
    start_agent
    nigh service add web "${SOON[@]}" --listen ./web.sock -- "${PEER[@]}" serve shuts
    eventually service web ".starts >= 2"
    eventually peer ask ./web.sock
}

@test "without --listen a service stays stopped until it is restarted" {
    start_agent
    choose_port
    nigh service add web "${SOON[@]}" -- "${PEER[@]}" bind "$PORT"
    comes_to stopped
    port_is_free
    rm bound
    stop_agent KILL
    start_agent
    service web '.state == "stopped" and (.reason | test("service restart web"))'
    nigh service restart web
    eventually test -e bound
}

@test "a port that is taken is refused, or is the reason until it is free" {
    start_agent
    choose_port
    nigh service add web --listen "$ADDRESS" -- "${PEER[@]}" serve
    eventually ask
    refused "cannot listen on $ADDRESS: another program or service has taken it" \
        nigh service add other --listen "$ADDRESS" -- true
    echo mine >file
    refused 'no socket is in the way' nigh service add other --listen ./file -- true
    refused 'folder does not exist' nigh service add other --listen ./no/web.sock -- true
    refused 'must be an IP address' nigh service add other --listen example.org:80 -- true
    same "$(cat file)" mine

    end_agent
    background "${PEER[@]}" bind "$PORT"
    eventually test -e bound
    start_agent
    eventually service web '.state == "restarting" and (.reason | test("cannot listen on .*has taken it"))'
    kill "$CHILD"
    eventually ask
}

@test "a server that binds the port itself is told why it fails" {
    start_agent
    choose_port
    nigh service add web --listen "$ADDRESS" -- "${PEER[@]}" bind "$PORT"
    eventually service web '.state == "restarting" and (.reason | test("leave out --listen"))'
}

@test "the socket is made, and a stale one removed, with the user's rights alone" {
    share_programs
    GROUP_OPTION=(--group 61000)
    start_agent
    install -m 644 "$BATS_TEST_DIRNAME/listen.py" .
    install -d -o 61001 own
    for _ in fresh stale; do
        as_user 61001 61000 nigh service add web --listen ./own/web.sock -- /usr/bin/python3 -IS listen.py serve
        eventually peer ask ./own/web.sock
        same "$(stat -c %u own/web.sock)" 61001
        as_user 61001 61000 nigh service remove web
    done

    as_user 61001 61000 nigh service add web --listen ./own/web.sock -- /usr/bin/python3 -IS listen.py serve
    eventually peer ask ./own/web.sock
    end_agent
    chown 0 own
    inode=$(stat -c %i own/web.sock)
    start_agent
    eventually job 3 '.reason | test("cannot listen on ./own/web.sock: Permission denied")'
    same "$(stat -c '%i %u' own/web.sock)" "$inode 61001"
    refused 'Permission denied' as_user 61001 61000 nigh service add other --listen ./own/other.sock -- true
}

@test "a socket whose close would linger does not hold up the keeper" {
    start_agent
    choose_port
    background "${PEER[@]}" bind "$PORT"
    eventually test -e bound
    nigh service add web --listen ./web.sock -- sh -c 'echo started; exec sleep 999'
    eventually logged 1 started
    peer linger ./web.sock "$PORT"
    nigh service remove web
    submit -- true
    nigh wait "$JOB"
}
