#!/usr/bin/env bats
# Naming jobs by what they are, and the progress of `wait`.

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

# selects IDS SELECTOR...
selects() {
    same "$(nigh list --ids "${@:2}" | paste -sd ' ')" "$1"
}

@test "selectors narrow each other, on every command that takes them" {
    start_agent
    nigh drain
    submit --for alice --name 'a b%' -- true
    submit --for alice --account acme -- false
    submit --for bob --account acme --kind zip -- true
    submit --name $'\xff' -- true
    selects '1 2' --for alice
    selects 2 --for alice --account acme
    selects '1 4' --kind true
    selects 4 --name $'\xff'
    nigh list --name 'a b%' --json | holds 'map(.id) == [1]'
    nigh pause --account acme --json | holds 'map(.id) == [2, 3]'
    nigh resume --for alice
    nigh drain --off
    exits 1 nigh wait --for alice
    nigh wait --name 'a b%'
    selects 3 --account acme --state unfinished
    nigh cancel --account acme --json | holds 'map(.id) == [3]'
    selects '2 3' --state failed,cancelled
}

@test "a selector that is wrong or matches nothing gets a message" {
    start_agent
    submit_held --for alice
    for command in wait pause resume cancel rerun clean; do
        refused 'no .*job of yours matches --for alise' nigh "$command" --for alise
        refused 'either job ids' nigh "$command" 1 --for alice
    done
    refused 'no unfinished job.*--state done' nigh cancel --state 'done'
    refused 'either job ids' nigh cancel
    refused 'needs a value' nigh cancel --for ''
    refused 'only once' nigh cancel --for alice --for bob
    refused 'queued' nigh list --state waiting
    same "$(nigh list --for alise --json 2>message)" '[]'
    grep 'no job of yours matches' message
    state running 1
}

@test "a selector reaches another user's jobs only when root asks for that" {
    share_programs
    start_agent --group "$GROUP"
    nigh drain
    submit --for alice -- true
    ann submit --for alice -- true
    submit --for alice -- true
    ann submit --for alice -- true
    same "$(ann list --ids --for alice)" $'2\n4'
    refused 'only root' ann cancel --all-users
    refused 'only root' ann list --user root
    nigh show --json | holds '.id == 3'
    selects '2 4' --user 61001
    nigh cancel --for alice --json | holds 'map(.id) == [1, 3]'
    nigh cancel --for alice --all-users --json | holds 'map(.id) == [2, 4]'
    nigh clean
    selects '2 4' --all-users
}

@test "a token that is limited to a subject stays so" {
    start_agent
    nigh drain
    submit --for alice -- true
    submit --for bob -- true
    token=$(nigh token create phone --scope read,control --for alice)
    with() {
        dbus-send --print-reply=literal "--peer=unix:path=$NIGH_SOCKET" /org/nigh/Agent1 org.nigh.Agent1.WithToken \
            "string:{\"token\": \"$token\", \"method\": \"$1\", \"request\": $2}"
    }
    for method in Select Latest Set Rerun Clean; do
        refused 'no token can call' with "$method" '{}'
    done
    with Pause '{"ids": [1, 2], "states": ["queued"]}' | holds '[.jobs[].id] == [1]'
    nigh set 1 --for bob
    refused NotFound with Show '{"id": 1}'
}

@test "logs, show and why with no id mean the latest job" {
    start_agent
    refused 'you have no jobs' nigh logs
    submit -- echo first
    submit -- echo second
    same "$(nigh logs -f)" second
    nigh show --json | holds '.id == 2'
    nigh why --json | holds '.id == 2'
}

@test "selectors span many pages, and a cancel starts none of its jobs" {
    start_agent
    submit_held --cpus 2 --kind some
    for _ in $(seq 1300); do
        printf '{"argv": ["touch", "ran"], "kind": "some"}\n{"argv": ["true"], "for": "away"}\n'
    done >jobs.jsonl
    context away out
    nigh submit --batch jobs.jsonl >/dev/null
    nigh list --for away --ids | xargs "$PROGRAMS/nigh" set --name later
    nigh list --name later --json | holds 'map(.id) == [range(3; 2602; 2)]'
    nigh cancel --kind some --json | holds 'map(.id) == [1, range(2; 2601; 2)]'
    exits 1 nigh wait --kind some
    [[ ! -e ran ]]
}

@test "wait draws a bar with an estimate on a terminal, across a restart, and nothing elsewhere" {
    start_agent --slots 1
    for _ in 1 2 3 4; do submit_held --estimate 10min; done
    background "$PROGRAMS/nigh" wait --state unfinished &>piped
    term new-session -d -x 80 -y 5 "'$PROGRAMS/nigh' wait 1 2 3 4; echo status \$?; read -r line"
    CHILDREN+=("$(term display-message -p '#{pid}')")
    eventually on_screen '^\[-+\] 0/4 ended, 1 running, about [0-9]+m.* left$'
    stop_agent KILL
    start_agent
    release 1 2
    eventually on_screen '^\[#+-+\] 2/4 ended'
    release 3 4
    eventually on_screen '^status 0$'
    not grep ended screen
    child_exits 0
    [[ ! -s piped ]]
}
