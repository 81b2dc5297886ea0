#!/usr/bin/env bats
# nigh service: a service's life, its states, and how it stands among the jobs.
# shellcheck disable=SC2016

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

WEB=(python3 -S -m http.server --bind 127.0.0.1)

# add_web NAME [OPTION...]: on a port that the kernel chooses.
add_web() {
    nigh service add "$1" --idle 200ms "${@:2}" -- "${WEB[@]}" 0 >/dev/null
}

# service NAME JQ
service() {
    nigh service list --json | holds ".[] | select(.name == \"$1\") | $2"
}

service_is() {
    eventually service "$1" ".state == \"$2\" and (${3:-true})"
}

port_of() {
    nigh service show "$1" --json | jq -r '.addresses[0] | split(":")[-1]'
}

answers() {
    curl --silent --fail --noproxy '*' --max-time "$PATIENCE" --output /dev/null "http://127.0.0.1:$(port_of "$1")/"
}

traffic_is() {
    eventually same_traffic "$@"
}

same_traffic() {
    same "$(nigh context show "$1" --json | jq -r '.. | ."env.traffic"? // empty')" "$2"
}

@test "a service sleeps, answers, and is a job that takes no slot and that nobody waits for" {
    configure users timeout-default=1h
    start_agent --slots 1
    add_web web
    service_is web frozen '.job == 1 and .starts == 1'
    frozen_is 1 1
    job 1 '.state == "frozen" and .service == "web" and .name == "web" and .timeout_s == null'
    nigh why web | grep '^Service web (job 1) is frozen: asleep'
    nigh service list | grep -E '^web +1 +frozen +127.0.0.1:[0-9]+ '
    nigh service show web | grep -E '^Idle time:? +200ms'
    nigh status --json | holds '.slots_used == 0 and .services.frozen == 1'
    answers web
    eventually logged web 'GET / '

    submit -- true
    nigh wait --all --json | holds 'map(.id) == [2]'
    nigh wait --state unfinished,done
    nigh drain --wait | grep 'with 0 running'
    refused 'draining' nigh service restart web
    nigh drain --off
    same "$(nigh trace | cut -d, -f1 | xargs)" 'id 2'
    refused 'is a service' nigh submit --after 1 -- true
    refused 'no unfinished job' nigh cancel --name web

    nigh service remove web
    same "$(nigh service list --json | jq -c .)" '[]'
    state cancelled 1
    refused 'only .nigh service add' nigh rerun 1
    nigh status --json | holds '.results.wasted_cpu_s == 0 and .results.requests == 0'
    nigh service add web -- sleep 1000
    nigh service remove web
    nigh wait --all --json | holds '. == []'
    nigh service add web -- sleep 1000
    nigh cancel web
    eventually state cancelled 4
    nigh clean
    nigh wait --all
}

@test "pause, set and restart" {
    start_agent
    add_web web
    service_is web frozen
    nigh pause web
    service_is web paused
    frozen_is 1 1
    nigh resume web
    answers web
    service_is web frozen

    nigh set web --idle 1h --env COLOUR=red
    service_is web running '.reason | test("idle for 1h")'
    frozen_is 0 1
    refused "service's memory cannot change" nigh set web --memory 1G
    refused 'means nothing for a service' nigh set web --timeout 1h
    nigh service restart web
    service_is web running '.starts == 2 and .last_failure == null'
    grep -qz '^COLOUR=red$' "/proc/$(field 1 pid)/environ"
    submit_held
    refused 'only for a service' nigh set 2 --idle 1s
}

@test "a service outlasts its agent, its keeper and a shutdown" {
    start_agent
    add_web web
    service_is web frozen
    pid=$(field 1 pid)
    for signal in TERM KILL; do
        stop_agent "$signal"
        start_agent
        service_is web frozen '.starts == 1'
        answers web
        service_is web frozen
    done
    same "$(field 1 pid)" "$pid"

    kill_keeper
    service_is web frozen '.starts == 2 and (.last_failure | test("keeper"))'
    find_keeper
    answers web

    nigh service add held -- sleep 1000
    nigh pause held
    end_agent
    start_agent
    service_is web frozen '.starts == 3 and .job == 1'
    answers web
    service held '.state == "paused"'
}

@test "a crash loop, a port that is taken and a server that does not listen each say so" {
    start_agent
    add_web first
    nigh service add crash -- sh -c 'date +%s%N >>starts; [ -e mended ] && exec sleep 1000; echo no database; exit 3'
    service_is first frozen
    nigh service add second -- "${WEB[@]}" "$(port_of first)"
    service_is second restarting '.reason | test("its port is taken: .*Address already in use")'
    nigh service remove second

    service_is crash restarting '.starts >= 4 and .restart_at != null and
        (.reason | test("failed [0-9]+ times in a row; exited with status 3 after \"no database\""))'
    mapfile -t times <starts
    ((times[3] - times[2] >= 400000000))
    eventually sh -c "'$PROGRAMS/nigh' why crash | grep 'It starts again in'"
    touch mended
    nigh service restart crash
    service_is crash starting '.reason == "it does not listen yet"'
    frozen_is 0 2

    nigh service add daemon -- sh -c 'sleep 1000 &'
    nigh service add absent -- ./absent
    service_is absent restarting '.reason | test("cannot run ./absent")'
    eventually service daemon '.last_failure // "" | test("went into the background")'
}

@test "env.traffic follows a subject's services, and moves jobs and triggers" {
    start_agent
    add_web web --for site
    add_web api --for site
    service_is web frozen
    service_is api frozen
    traffic_is site idle
    nigh template add warm -- touch warmed
    nigh trigger add warm --template warm --for site --on env.traffic=active
    submit --for site --when env.traffic=active --must-finish -- true
    answers web
    eventually test -e warmed
    job "$JOB" '.in_at != null'
    traffic_is site idle
    nigh service remove web
    traffic_is site idle
    nigh service remove api
    traffic_is site ''
}

@test "a service sleeps and answers while the store is full, and one that was not stored is gone" {
    use_small_disk
    start_agent
    add_web web
    service_is web frozen
    fill_disk
    refused 'cannot write the store' nigh service add other -- sleep 1000
    answers web
    service_is web frozen
    make_room
    eventually nigh service add another -- sleep 1000
    nigh service list --json | holds 'map(.name) == ["web", "another"]'
    traffic_is other ''
    traffic_is web idle
}

@test "what cannot be a service is refused" {
    configure users services-max=1
    share_programs
    start_agent --group "$GROUP"
    refused 'is not a name' nigh service add 'a b' -- true
    refused "taken for a job's id" nigh service add 80 -- true
    refused 'no command' nigh service add web
    refused 'at least 10ms' nigh service add web --idle 0 -- true
    for option in --cpus=2 --timeout=1h --retries=1 --when=place=home --after=1 --result=f --must-finish; do
        refused 'means nothing for a service' nigh service add web "$option" -- true
    done
    refused 'only for a service' nigh submit --idle 1s -- true
    refused 'only for a service' nigh run --listen 8080 -- true
    refused 'only for a service' nigh template add t --service web -- true
    refused 'only .nigh service add' nigh submit --batch - <<<'{"argv": ["true"], "service": "web"}'
    refused 'only for a service' nigh submit --batch - <<<'{"argv": ["true"], "idle": 5}'
    refused 'only .nigh service add' dbus-send --print-reply "--peer=unix:path=$NIGH_SOCKET" /org/nigh/Agent1 \
        org.nigh.Agent1.AddTemplate 'string:{"name": "t", "job": {"argv": ["true"], "service": "web"}}'
    refused 'no service "web"' nigh service show web
    refused 'not a job id or a service' nigh logs web

    nigh service add web -- sleep 1000
    refused 'already' nigh service add web -- true
    refused 'may have 1 service ' nigh service add other -- true
    ann service list --json | holds '. == []'
    refused 'no service "web"' ann service remove web
    refused 'only root' ann service remove web --user 0
    ann service add web -- sleep 1000
    nigh service list --json | holds 'map(.uid) == [0, 61001]'
    nigh service remove web --user 61001
    ann service list --json | holds '. == []'
}
