#!/usr/bin/env bats
# No request is lost or reset as a service falls asleep, while the agent is killed and the keeper is replaced.
# `make torture` raises NIGH_TORTURE_REQUESTS, which is for each test, and adds kinds to NIGH_TORTURE_SERVERS.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

REQUESTS=${NIGH_TORTURE_REQUESTS:-60}
KINDS=${NIGH_TORTURE_SERVERS:-python}
EACH=${NIGH_TORTURE_EACH:-4}
SEED=${NIGH_TEST_SEED:-1}
TORTURE=(/usr/bin/python3 -IS "$BATS_TEST_DIRNAME/torture.py")

# Each of these takes a port, and sets COMMAND.
command_for_python() {
    COMMAND=("${TORTURE[@]}" serve "$1")
}

command_for_node() {
    COMMAND=(node -e "require('http').createServer((request, response) => response.end(request.url)).listen($1)")
}

command_for_nginx() {
    local kind
    mkdir "nginx.$1"
    cat >"nginx.$1/conf" <<END
daemon off;
pid pid;
worker_processes 2;
events {}
http {
    access_log off;
    $(for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path $kind;"; done)
    server { listen 127.0.0.1:$1 reuseport; return 200 \$uri; }
}
END
    COMMAND=(/usr/sbin/nginx -e stderr -p "$T/nginx.$1" -c conf)
}

# So that every port is free. The programs are copied, so that they can be replaced.
use_own_network() {
    need_cgroup
    share_programs
    background unshare --net "${TORTURE[@]}" network >network.out
    eventually grep -q up network.out
    AGENT_PREFIX=(nsenter --net --target "$CHILD")
}

all_sleep() {
    nigh service list --json | holds 'all(.state == "frozen")'
}

# Lists them in the file `servers`.
add_servers() {
    local kind i port=8000 id=0
    for kind in $KINDS; do
        for ((i = 0; i < EACH; i++)); do
            "command_for_$kind" $((++port))
            nigh service add "$kind-$port" --idle 100ms -- "${COMMAND[@]}" >/dev/null
            eventually job $((++id)) '.cgroup != null'
            echo "$kind $port $(field "$id" cgroup)" >>servers
        done
    done
    eventually all_sleep
}

# The next agent finds that the keeper runs an older file.
outdate_keeper() {
    cp "$PROGRAMS/nigh-keeper" new-keeper
    mv new-keeper "$PROGRAMS/nigh-keeper"
}

torture() {
    local kills=0 client
    use_own_network
    start_agent
    add_servers
    background "${AGENT_PREFIX[@]}" "${TORTURE[@]}" ask "$SEED" "$REQUESTS" <servers >report
    client=$CHILD
    RANDOM=$SEED
    until process_ended "$client"; do
        sleep "$((kills % 2)).$((RANDOM % 900 + 100))"
        stop_agent KILL
        ((++kills % 3 != 1)) || outdate_keeper
        start_agent
    done
    echo "the agent was killed $kills times, and the keeper replaced $(((kills + 2) / 3)) times" >>report
    cat report
    [[ ! -v NIGH_TORTURE_REQUESTS ]] || sed 's/^/# /' report >&3
    child_exits 0 "$client"
    [[ /proc/$KEEPER/exe -ef $PROGRAMS/nigh-keeper ]]
    eventually all_sleep
    nigh service list --json | holds 'all(.starts == 1)'
}

@test "requests around the idle time are all answered" {
    torture
}

@test "so they are without the probes" {
    configure agent probes=no
    torture
}

first_service_is() {
    nigh service list --json | holds ".[0] | $1"
}

@test "a sleeper stays asleep through the keeper's replacement and the agent's absence, and then wakes" {
    use_own_network
    {
        enter_home
        exec "${AGENT_PREFIX[@]}" "$PROGRAMS/nigh-keeper" --state-dir "$T/state" --thaw-after 100ms
    } </dev/null &>keeper.log 3>&- 4>&- &
    KEEPER=$!
    eventually test -S state/keeper.sock
    start_agent
    KINDS=python EACH=1 add_servers
    submit_held
    started 2
    nigh pause 2
    sleeper=$(field 1 cgroup)
    used=$(cpu_usec "$sleeper")
    stop_agent KILL
    outdate_keeper
    start_agent
    grep -q 'replaced its program' keeper.log
    first_service_is '.state == "frozen"'
    eventually first_service_is '.state == "frozen" and .addresses == ["127.0.0.1:8001"]'
    paused=$(field 2 cgroup)
    stop_agent KILL
    eventually grep -qx 0 "$paused/cgroup.freeze"
    same "$(cpu_usec "$sleeper")" "$used"
    same "$("${AGENT_PREFIX[@]}" curl -sS --noproxy '*' --max-time "$PATIENCE" 127.0.0.1:8001/hello)" /hello
}
