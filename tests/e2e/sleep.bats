#!/usr/bin/env bats
# When a service sleeps, and what keeps it awake. An answer that was frozen half way would never come.
# shellcheck disable=SC2016,SC2030,SC2031

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

NIGH_TEST_POLL=${NIGH_TEST_POLL:-0.15}
PYTHON=(/usr/bin/python3 -IS)
KINDS=(tcp4 tcp6 udp4 udp6 unix)

peer() {
    "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" "$@"
}

# serve NAME KIND [OPTION...]: its address goes to the file NAME.
serve() {
    nigh service add "$1" --idle "${IDLE:-200ms}" "${@:3}" -- \
        "${PYTHON[@]}" -c "$(<"$BATS_TEST_DIRNAME/sleep.py")" serve "$2" "$1" "${DELAY:-0}" >/dev/null
    [[ -n ${DELAY-} ]] || eventually test -e "$1"
}

# A server outside nigh.
serve_upstream() {
    background "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" serve tcp4 upstream
    eventually test -e upstream
}

answers() {
    same "$(peer ask "$1" "${2:-/}")" "${2:-/}"
}

keep_asking() {
    background "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" repeat "$@"
}

service() {
    nigh service show "$1" --json | holds "$2"
}

all_sleep() {
    nigh service list --json | holds 'all(.state == "frozen")'
}

says() {
    nigh why "$1" | tr '\n' ' ' | grep -E -- "$2" >/dev/null || fail "no /$2/ in: $(nigh why "$1")"
}

traffic_is() {
    same "$(nigh context show "$1" --json | jq -r '.. | ."env.traffic"? // empty')" "$2"
}

need_probes() {
    need_host '.probes_error == null'
}

# Returns after several idle times: once another service has fallen asleep three times.
let_time_pass() {
    [[ -e clock ]] || serve clock tcp4
    for _ in 1 2 3; do
        answers clock
        eventually service clock '.state == "frozen"'
    done
}

each_kind_answers_slowly() {
    local kind clients=()
    for kind in "${KINDS[@]}"; do
        serve "$kind" "$kind"
    done
    serve stream tcp4
    eventually all_sleep
    for kind in "${KINDS[@]}"; do
        background "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" ask "$kind" /slow >"$kind.out"
        clients+=("$CHILD")
    done
    same "$(peer ask stream /stream)" //stream
    for kind in "${!KINDS[@]}"; do
        child_exits 0 "${clients[kind]}"
        same "$(<"${KINDS[kind]}.out")" /slow
    done
}

@test "every kind of socket wakes a service, which stays awake for a slow answer and a stream that pauses" {
    start_agent
    each_kind_answers_slowly
    eventually all_sleep
}

@test "so it does with probes = no" {
    configure agent probes=no
    start_agent
    each_kind_answers_slowly
    eventually service tcp4 '.state == "frozen"'
}

@test "a user's own agent puts a service to sleep, and says that it cannot tell health checks" {
    share_programs
    home=${NIGH_TEST_CGROUP:-$(cgroup_of self)}/${T##*/}.own
    mkdir "$home"
    CGROUPS+=("$home")
    chown -R 61001 "$home" "$T"
    # With an empty /run it does not look for a systemd of its user, who has none.
    AGENT_PREFIX=(unshare --mount sh -c 'echo 0 >"$0/cgroup.procs" && mount -t tmpfs empty /run && exec "$@"' "$home"
        setpriv --reuid 61001 --regid 61001 --clear-groups)
    GROUP_OPTION=()
    nigh() { as_user 61001 61001 nigh "$@"; }
    start_agent
    serve web tcp4 --health /healthz
    eventually all_sleep
    says web 'health checks count as requests'
    answers web /slow
    eventually all_sleep
    end_agent
    has_no_folder "$home"
    TREES=()
}

@test "a server in a nested cgroup with a network of its own is seen, and woken" {
    start_agent
    need_probes
    nigh service add box --idle 200ms --delegate --health /healthz -- sh -ec \
        'mkdir "$NIGH_SUBTREE/inner"; echo 0 >"$NIGH_SUBTREE/inner/cgroup.procs"; echo $$ >pid; exec "$@"' sh \
        unshare --net env OWN_NETWORK=1 "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" serve tcp4 box
    eventually all_sleep
    PYTHON=(nsenter --net --target "$(<pid)" "${PYTHON[@]}")
    answers box /healthz
    traffic_is box idle
    background "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" ask box /held
    eventually traffic_is box active
    release work
    child_exits 0
    eventually all_sleep
}

@test "a slow start is not frozen, and a service that never listens stays awake and says so" {
    start_agent
    nigh service add deaf --idle 200ms -- sleep 1000
    DELAY=1 serve slow tcp4
    eventually service slow '.state == "frozen"'
    answers slow
    service deaf '.state == "starting"'
    says deaf 'does not listen on any socket'
}

starts_after_metrics() {
    background "${PYTHON[@]}" -c 'import signal, socket
collector = socket.socket(type=socket.SOCK_DGRAM)
collector.bind(("127.0.0.1", 0))
print(collector.getsockname()[1], flush=True)
signal.pause()' >collector
    eventually test -s collector
    DELAY=1.5 serve slow tcp4 --env "METRICS=$(<collector)"
    # The probes take a moment to attach.
    let_time_pass
    release work
    eventually service slow '.state == "frozen"'
    answers slow
}

@test "a socket that sends metrics is no listener, and does not end the start" {
    start_agent
    need_probes
    starts_after_metrics
}

@test "nor does it without probes" {
    configure agent probes=no
    start_agent
    starts_after_metrics
}

@test "an open connection, its own work and its wait for a reply each keep it awake, as why says" {
    start_agent
    need_probes
    serve_upstream
    for name in open compute call; do
        serve "$name" tcp4
    done
    background "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" hold open
    answers compute /compute
    answers call /call
    let_time_pass
    eventually says open 'a connection from 127.0.0.1:[0-9]+ is open'
    eventually says compute 'uses [0-9]+% of a CPU by itself'
    eventually says call "waits for another server's reply"
    traffic_is open active
    traffic_is compute idle
    job 1 '.proximity == "near"'
    kill "$CHILD"
    release work
    eventually all_sleep
    logged 3 'called /held'
    traffic_is call idle
}

@test "a request makes an awake service in, and the replies to its own requests do not" {
    start_agent
    need_probes
    serve_upstream
    IDLE=2s serve web tcp4
    eventually job 1 '.proximity == "near"'
    traffic_is web idle
    keep_asking web /
    eventually job 1 '.proximity == "in"'
    answers web /poll
    traffic_is web active
    kill "$CHILD"
    eventually traffic_is web idle
}

# Sooner than their idle time.
sleep_soon_after_checks() {
    answers path '/healthz?deep' && SOURCE=127.0.0.2 answers client && SOURCE=127.0.0.2 answers datagram &&
        peer connect plain && sleep 0.8 && all_sleep
}

@test "health checks are answered, and leave it asleep: by their path, by their client, or if they only connect" {
    start_agent
    need_probes
    IDLE=1500ms serve path tcp6 --health /healthz
    IDLE=1500ms serve client tcp4 --health 127.0.0.2
    IDLE=1500ms serve datagram udp4 --health 127.0.0.2
    IDLE=1500ms serve plain tcp4
    eventually all_sleep
    eventually sleep_soon_after_checks
    for name in path client datagram plain; do
        traffic_is "$name" idle
        keep_asking "$name" /healthzz
        eventually traffic_is "$name" active
    done
}

@test "a pause holds against requests and a new agent, and a sleeper is woken while there is no agent" {
    start_agent
    serve paused tcp4
    serve asleep tcp4
    eventually all_sleep
    nigh pause 1
    background "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" ask paused / >out
    cgroup=$(field 2 cgroup)
    used=$(cpu_usec "$cgroup")
    stop_agent KILL
    start_agent
    eventually service asleep '.state == "frozen" and (.addresses | length) == 1'
    same "$(cpu_usec "$cgroup")" "$used"

    stop_agent KILL
    answers asleep /slow
    start_agent
    answers asleep
    eventually service asleep '.state == "frozen"'
    frozen_is 1 1
    same "$(<out)" ''
    nigh resume 1
    child_exits 0
    eventually all_sleep
}

@test "a job that wants a sleeper's lock keeps it awake until it has it" {
    start_agent
    # A holder that polled would look busy in an emulator.
    mkfifo let-go
    nigh service add web --idle 200ms -- sh -c \
        'flock lock head -n 1 <>let-go & exec "$@"' sh "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" serve tcp4 web
    eventually all_sleep
    not flock -n lock true
    echo >let-go
    nigh run -- flock lock true
    eventually all_sleep
}

wakeups() {
    cat "/proc/$AGENT"/task/*/status "/proc/$KEEPER/status" | awk '/ctxt_switches/ { sum += $2 } END { print sum }'
}

is_undisturbed_for_a_second() {
    local before
    before=$(wakeups)
    sleep 1
    same "$(wakeups)" "$before"
}

@test "sleepers wake neither the agent nor the keeper" {
    start_agent
    for kind in tcp4 udp6 unix; do
        serve "$kind" "$kind"
        answers "$kind"
    done
    eventually all_sleep
    eventually is_undisturbed_for_a_second
}

@test "a service in use stays active under a new agent, and when its idle time is changed" {
    start_agent
    need_probes
    IDLE=1h serve web tcp4
    keep_asking web /
    eventually traffic_is web active
    kill "$CHILD"
    child_exits 143
    stop_agent KILL
    start_agent
    eventually service web '.state == "running"'
    traffic_is web active
    nigh set web --idle 2h
    eventually service web '.state == "running"'
    traffic_is web active
    nigh set web --idle 200ms
    eventually traffic_is web idle
}

@test "input that a service has not read keeps it awake, and is not called a client" {
    configure agent probes=no
    start_agent
    serve busy unixgram
    background "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" ask busy /held
    background "${PYTHON[@]}" "$BATS_TEST_DIRNAME/sleep.py" ask busy /held
    eventually service busy '.reason == "it has input that it has not read"'
    eventually says busy 'stays awake because'
}
