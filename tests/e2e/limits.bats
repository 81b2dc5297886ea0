#!/usr/bin/env bats
# Logs and history have ends.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "a job that writes without end goes on past a stalled reader, and its log stays within the cap" {
    configure users log-max=64K
    start_agent
    submit -- sh -c "echo beginning; $WORKLOAD hold go; yes | head -c 20000000; echo ending"
    background "$PROGRAMS/nigh" logs -f 1 >followed
    eventually grep -q beginning followed
    kill -STOP "$CHILD"
    touch go
    nigh wait 1
    (($(stat -c %s state/logs/1.log) <= 65536 + 4096))
    nigh logs 1 &>kept
    same "$(head -n 1 kept) $(tail -n 1 kept)" 'beginning ending'
    grep -w cut kept
    kill -CONT "$CHILD"
    child_exits 0
    same "$(tail -n 1 followed)" ending
}

@test "history keeps the latest ended jobs, and ids are never reused" {
    configure users history=3
    start_agent --slots 1
    submit --key first -- echo output
    for _ in 2 3 4 5 6; do submit -- true; done
    nigh wait 6
    eventually kept_are '[4, 5, 6]'
    refused 1 nigh show 1
    eventually test ! -e state/logs/1.log
    stop_agent TERM
    start_agent
    same "$(nigh submit --key first -- true)" 7
}

kept_are() {
    nigh list --json | holds "map(.id) == $1"
}

logs_within() {
    (($(cat state/logs/*.log | wc -c) <= $1))
}

@test "the logs of ended jobs stay within history-logs" {
    configure users history-logs=256K
    start_agent --slots 1
    for _ in 1 2 3 4 5 6; do submit -- head -c 100000 /dev/zero; done
    nigh wait 6
    eventually logs_within 262144
    same "$(nigh logs 6 | wc -c)" 100000
}

agent_wakeups() {
    awk '/ctxt_switches/ { sum += $2 } END { print sum }' "/proc/$AGENT/status" "/proc/$KEEPER/status"
}

agent_ticks() {
    awk '{ sum += $14 + $15 } END { print sum }' "/proc/$AGENT/stat" "/proc/$KEEPER/stat"
}

@test "where eBPF cannot load there is one warning, cgroup counters serve, and nothing spins" {
    need_root
    AGENT_PREFIX=(setpriv --bounding-set '-bpf,-perfmon,-sys_admin')
    start_agent
    nigh run -- "$WORKLOAD" burn 100
    job 1 '.usage | .source == "cgroup" and .cpu_s >= 0.09 and .net_rx_bytes == null'
    nigh status --json | holds '.host | .usage_source == "cgroup" and .probes_error != null'
    same "$(grep -ci bpf agent.log)" 1
    wakeups=$(agent_wakeups) ticks=$(agent_ticks)
    nigh run -- sleep 1
    (($(agent_wakeups) - wakeups < 300 && $(agent_ticks) - ticks < 50))
}

@test "probes = no leaves eBPF alone" {
    configure agent probes=no
    start_agent
    nigh run -- true
    job 1 '.usage.source == "cgroup"'
}

@test "a job that its defaults would make too large to read back is refused" {
    configure users timeout-default=1h
    start_agent
    { printf '{"argv":["' && head -c $((8 * 1024 * 1024 - 13)) /dev/zero | tr '\0' a && echo '"]}'; } >large.jsonl
    refused 'larger than 8' nigh submit --batch large.jsonl
}

# frames PYTHON: it can connect(), and send(connection, strings...) a call with three descriptors. reply(connection)
# gives the next reply's text.
frames() {
    timeout "$PATIENCE" python3 -c "
import os, socket, struct
def connect():
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.environ['NIGH_SOCKET'])
    return connection
def send(connection, *strings, fds=(0, 1, 2)):
    body = '\0'.join(strings).encode() + b'\0'
    socket.send_fds(connection, [struct.pack('III', 0x6e31316e, 1, len(body))], fds)
    connection.sendall(body)
def reply(connection):
    size = struct.unpack('III', connection.recv(12, socket.MSG_WAITALL))[2]
    return connection.recv(size, socket.MSG_WAITALL).split(b'\0')[1].decode()
$1" </dev/null
}

@test "one connection cannot fill the agent with the descriptors of its jobs" {
    start_agent
    nigh drain
    frames '
one = connect()
for _ in range(17):
    send(one, "Run", "{\"argv\": [\"true\"]}", "{}")
    print(reply(one))' >replies
    same "$(grep -c ids replies)" 16
    grep -q 'a connection can have 16' replies
}

@test "calls that wait keep none of their descriptors" {
    start_agent
    nigh drain
    submit -- true
    before=$(holdings)
    frames "
connections = [connect(), connect()]
for i in range(17):
    send(connections[i % 2], 'Wait', '{\"ids\": [1]}'.ljust(4 << 20))
    send(connections[i % 2], 'Latest', '{}')
    print(reply(connections[i % 2]))
def held():
    count = 0
    for fd in os.scandir('/proc/$AGENT/fd'):
        try:
            count += os.readlink(fd) == '$T/replies'
        except FileNotFoundError:
            pass
    return count
# Another thread closes a call's descriptors, after its reply.
import time
deadline = time.monotonic() + $PATIENCE
while held() and time.monotonic() < deadline:
    time.sleep(0.03)
print(held())" >replies
    same "$(grep -c '"id"' replies)" 17
    same "$(tail -n 1 replies)" 0
    eventually holdings_are "$before"
}
