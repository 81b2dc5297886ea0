#!/usr/bin/env bats
# Adopted units that sleep when idle. systemd 257 differs from 252 here: also run NIGH_GUEST_RELEASE=trixie.

# shellcheck source=adopt_idle.bash
source "$BATS_TEST_DIRNAME/adopt_idle.bash"

setup_file() {
    systemctl -q unmask nginx
    systemctl -q enable nginx
    echo well >/var/www/html/healthz
}

# adopt_nginx [OPTION...]: afresh.
adopt_nginx() {
    nigh release nginx 2>/dev/null || true
    systemctl reset-failed
    systemctl start nginx nighd.socket nighd
    nigh adopt nginx --idle 1s "$@"
    eventually asleep nginx
}

main_pid() {
    systemctl show -P MainPID "$1"
}

workers_differ_from() {
    [[ $(pgrep -P "$(main_pid nginx)") != "$1" ]]
}

# traffic_is USER SUBJECT VALUE
traffic_is() {
    as "$1" nigh context show "$2" | grep -E "env.traffic.*$3"
}

# without_restart UNIT COMMAND...
without_restart() {
    mkdir -p "/run/systemd/system/$1.service.d"
    printf '[Service]\nRestart=no\n' >"/run/systemd/system/$1.service.d/once.conf"
    systemctl daemon-reload
    "${@:2}"
    rm "/run/systemd/system/$1.service.d/once.conf"
    systemctl daemon-reload
}

@test "nginx falls asleep, answers, says what keeps it awake, and is left as it was" {
    adopt_nginx >said
    cat said
    grep -q 'nginx.service will be frozen after 1s' said
    eventually traffic_is root nginx idle
    nigh units
    answers 80
    exec {client}<>/dev/tcp/127.0.0.1/80
    eventually unit nginx '.state == "running" and (.reason | test("connection"))'
    traffic_is root nginx active
    nigh units
    exec {client}<&-
    eventually asleep nginx
    eventually unit nginx .reclaimed
    answers 80
    eventually asleep nginx
    nigh release nginx
    awake nginx
    same "$(systemctl show -P DropInPaths nginx)" ''
    eventually not traffic_is root nginx .
}

@test "systemctl reloads, restarts and stops a sleeping unit, which is then followed again" {
    adopt_nginx
    workers=$(pgrep -P "$(main_pid nginx)")
    promptly systemctl reload nginx
    eventually workers_differ_from "$workers"
    eventually asleep nginx
    promptly systemctl daemon-reload
    promptly systemctl daemon-reexec
    answers 80
    eventually asleep nginx
    promptly systemctl restart nginx
    eventually asleep nginx
    answers 80
    eventually asleep nginx
    promptly systemctl stop nginx
    same "$(systemctl show -P Result nginx)" success
    eventually unit nginx '.state == "inactive"'
    systemctl start nginx
    eventually asleep nginx
    answers 80
}

@test "a signal wakes it, and so does a stop that the agent does not hear of" {
    adopt_nginx
    workers=$(pgrep -P "$(main_pid nginx)")
    nginx -s reload
    eventually workers_differ_from "$workers"
    eventually asleep nginx
    agent=$(main_pid nighd)
    kill -STOP "$agent"
    promptly systemctl stop nginx || stuck=yes
    kill -CONT "$agent"
    same "${stuck-} $(systemctl show -P Result nginx)" ' success'
}

@test "one that crashes in its sleep is started again by systemd, and sleeps again" {
    systemd-run -q --unit frail -p Restart=always -p ExecStopPost=/bin/true busybox httpd -f -p 127.0.0.1:8081 -h /var/www/html
    nigh adopt frail --idle 1s
    eventually asleep frail
    kill -KILL "$(main_pid frail)"
    eventually answers 8081 /healthz
    eventually asleep frail
    promptly systemctl stop frail
    nigh release frail
}

@test "health checks are answered and don't keep it awake; --for names the subject of its traffic" {
    adopt_nginx --health /healthz --for site --owner ann
    eventually traffic_is ann site idle
    as ann nigh context set site proximity=closed
    background sh -c 'while curl -fsS -m 120 http://127.0.0.1/healthz >>checks; do sleep 0.5; done; touch failed'
    background sh -c 'until [ -e enough ]; do curl -fsS -o /dev/null http://127.0.0.1/; sleep 0.2; done'
    eventually traffic_is ann site active
    touch enough
    eventually traffic_is ann site idle
    eventually asleep nginx
    [[ -s checks && ! -e failed ]]
}

@test "its traffic stays active across a restart of the agent" {
    systemd-run -q --unit used busybox httpd -f -p 127.0.0.1:8085 -h /var/www/html
    nigh adopt used --idle 1h
    answers 8085 /healthz
    eventually traffic_is root used active
    systemctl restart nighd
    eventually unit used '.addresses | length > 0'
    traffic_is root used active
    systemctl stop used
    eventually traffic_is root used idle
    nigh release used
}

@test "a socket-activated unit sleeps too" {
    cat >server.js <<'END'
require('http').createServer((request, response) => response.end('hello')).listen({fd: 3});
END
    systemd-run -q --unit passed --socket-property ListenStream=127.0.0.1:8082 node "$T/server.js"
    answers 8082
    nigh adopt passed --idle 1s
    eventually asleep passed
    answers 8082
    eventually asleep passed
    promptly systemctl stop passed.service
    answers 8082
    eventually asleep passed
    answers 8082
    nigh release passed
}

@test "what no request could wake stays awake, or is refused" {
    systemd-run -q --unit deaf sleep infinity
    nigh adopt deaf --idle 1s
    adopt_nginx
    answers 80
    eventually asleep nginx
    unit deaf '.state == "running" and (.reason | test("listen"))'
    awake deaf
    nigh release deaf
    systemd-run -q --unit over -p Type=oneshot -p RemainAfterExit=yes true
    refused 'no process' nigh adopt over --idle 1s
    systemd-run -q --unit named -p Type=simple -p BusName=org.example.Named sleep infinity
    refused 'D-Bus' nigh adopt named --idle 1s
    systemd-run -q --unit watched -p WatchdogSec=1h sleep infinity
    refused WatchdogSec nigh adopt watched --idle 1s
}

@test "a unit that systemctl has frozen stays so" {
    systemd-run -q --unit held busybox httpd -f -p 127.0.0.1:8083 -h /var/www/html
    systemctl freeze held
    nigh adopt held --idle 1s
    unit held '.reason | test("systemctl thaw")'
    systemctl restart nighd
    same "$(freezer held)" 1
    systemctl thaw held
    eventually asleep held
    answers 8083 /healthz
    nigh release held
}

kill_and_see_awake() {
    local unit pids=()
    for unit; do
        pids+=("$(main_pid "$unit")")
    done
    kill -STOP "${pids[@]}"
    kill -KILL "${pids[@]}"
    eventually awake nginx
    answers 80
}

@test "it is woken when the agent, the keeper or both are stopped or killed" {
    adopt_nginx
    systemctl stop nighd.socket nighd
    awake nginx
    systemctl start nighd.socket nighd
    eventually asleep nginx
    without_restart nighd kill_and_see_awake nighd
    systemctl start nighd
    eventually asleep nginx
    without_restart nigh-keeper kill_and_see_awake nigh-keeper
    systemctl start nigh-keeper
    eventually asleep nginx
    systemctl stop nigh-keeper
    awake nginx
    systemctl reset-failed
    systemctl start nigh-keeper
    eventually asleep nginx
    without_restart nighd without_restart nigh-keeper kill_and_see_awake nighd nigh-keeper
    systemctl start nighd
    eventually asleep nginx
    answers 80
}

@test "a user's own agent has that user's unit sleep" {
    local uid
    uid=$(id -u ann)
    mine() { as ann env "XDG_RUNTIME_DIR=/run/user/$uid" "$@"; }
    is_asleep() { mine nigh units --json | holds '.[0].state == "frozen"'; }
    freezer=/sys/fs/cgroup/user.slice/user-$uid.slice/user@$uid.service/app.slice/mine.service/cgroup.freeze
    systemctl start "user@$uid"
    mine systemd-run -q --user --unit mine -p ExecStop=/bin/true busybox httpd -f -p 127.0.0.1:8084 -h /var/www/html
    mine systemctl --user start nighd
    refused 'has no unit' mine nigh adopt --user nginx --idle 1s
    mine nigh adopt --user mine --idle 1s
    eventually is_asleep
    same "$(<"$freezer")" 1
    answers 8084 /healthz
    eventually is_asleep
    mine systemctl --user restart mine
    eventually is_asleep
    mine systemctl --user stop nighd
    same "$(<"$freezer")" 0
}

@test "the host shuts down while it sleeps" {
    mkdir /etc/systemd/system/nginx.service.d
    # shellcheck disable=SC2016 # systemd sets it
    printf '%s\n' '[Service]' 'ExecStopPost=sh -c "echo $SERVICE_RESULT >/var/tmp/result"' >/etc/systemd/system/nginx.service.d/note.conf
    systemctl daemon-reload
    adopt_nginx
    rm -f /var/tmp/result
    after_reboot bats --tap tests/vm/rebooted/adopt_idle.bats
}
