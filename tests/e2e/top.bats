#!/usr/bin/env bats
# `nigh top`, in a tmux of the test's own.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

open_top() {
    LC_ALL=C.UTF-8 term new-session -d -x 80 -y 14 "'$PROGRAMS/nigh' top; echo \$? >status"
    CHILDREN+=("$(term display-message -p '#{pid}')")
}

# press KEYS PATTERN
press() {
    term send-keys "$1"
    eventually on_screen "$2"
}

@test "top shows jobs and escapes as text, and its keys steer them" {
    start_agent
    submit_held --for bob --name $'\e[2J日本'
    submit --for alice -- sh -c 'printf "\033[31mred\n"; exec sleep 600'
    context alice in
    open_top
    eventually on_screen '^1 +bob +distant +running +10 .*\\x1b\[2J日本'
    on_screen 'Slots 2/2'
    same "$(grep -oE '^[12] ' screen | paste -sd '')" '2 1 '
    press l '^\\x1b\[31mred'
    press qjw 'Why job 1'
    press qp '^1 .*paused'
    eventually frozen_is 1 1
    press p '^1 .*running'
    press cn '^1 +bob +near'
    press x 'Cancel job 1'
    press y '^1 .*cancelled'
    term resize-window -x 10 -y 2
    term resize-window -x 120 -y 30
    stop_agent KILL
    eventually on_screen 'no agent is running'
    start_agent
    eventually on_screen 'q quit'
    same "$(wc -l <screen)" 30
    term send-keys q
    eventually grep -qx 0 status
    CHILDREN=()
}

@test "top puts jobs in order of need, and says where that comes from" {
    start_agent
    submit_held --for alice
    submit_held --for bob
    submit --for carol --after 2 -- true
    context carol in
    open_top
    eventually on_screen '^2 +bob +in\* +running'
    on_screen '^\* Job 2 is distant, and its need is in: job 3 depends on it'
    on_screen '^3 +carol +in +queued'
    same "$(grep -oE '^[123] ' screen | paste -sd '')" '2 3 1 '
    release 2
    eventually on_screen '^Served 1 of 1 requests'
    on_screen '^2 +bob +distant +done'
    exits 1 grep -F '*' screen
}

@test "top says that it needs a terminal" {
    refused 'needs a terminal' nigh top
    refused 'nigh list --json' nigh top --json
}
