#!/usr/bin/env bats
# Tokens, templates, triggers and services follow their owner's account and groups.
# shellcheck disable=SC2016

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

# The host's files stay as they are: only the agent and its keeper see these.
set_account() {
    { cat /etc/passwd && printf '%s\n' "${@/%/:x:61001:61001::/:/bin/sh}"; } >"$T/passwd"
}

set_groups() {
    local gid
    cat /etc/group >"$T/group"
    for gid; do
        echo "test$gid:x:$gid:ann" >>"$T/group"
    done
}

start_all() {
    share_programs
    set_account ann
    set_groups "$@"
    AGENT_PREFIX=(unshare --mount sh -c
        'mount --bind passwd /etc/passwd && mount --bind group /etc/group && exec "$@"' sh)
    start_agent --group "$GROUP"
    start_gateway
    TOKEN=$(as_user 61001 "$GROUP,61500,61600" nigh token create all --scope read,start)
    as_user 61001 "$GROUP,61500,61600" nigh template add groups -- id -G
    ann trigger add arrive --template groups --on place=office
}

arrive() {
    nigh context set me --user 61001 place=home
    nigh context set me --user 61001 place=office
}

groups_are() {
    eventually state 'done' "$1"
    same "$(nigh logs "$1")" "$2"
}

trigger_says() {
    ann trigger list --json | holds ".[0].problem | test(\"$1\")"
}

@test "a token, template and trigger stop when their owner leaves the group, and go on when they are back" {
    start_all "$GROUP"
    http 200 GET /v1/jobs
    set_groups
    http 401 GET /v1/jobs
    grep 'has left the group' body
    # A session from before still has the group.
    refused 'has left the group' ann template start groups
    refused 'has left the group' ann token create another --scope read
    stop_agent KILL
    start_agent
    arrive
    eventually trigger_says 'has left the group'
    nigh list --all-users --json | holds 'length == 0'
    set_groups "$GROUP"
    http 200 GET /v1/jobs
    eventually state 'done' 1
}

@test "they stop when the account is gone, and a token does not pass to the next account with that uid" {
    start_all "$GROUP"
    cat /etc/passwd >passwd
    http 401 POST /v1/templates/groups/jobs
    grep 'account of user 61001 is gone' body
    arrive
    eventually trigger_says 'is gone'
    set_account ben
    sed 's/^ben:x:61001:61001/ben:x:61001:61000/' passwd >renewed
    cat renewed >passwd
    http 401 GET /v1/jobs
    ann token list --json | holds 'length == 0'
}

@test "a template loses a group with its owner, and keeps one that only their process had" {
    start_all 61500
    http 200 POST /v1/templates/groups/jobs
    groups_are 1 "61001 $GROUP 61500 61600"
    set_groups
    http 200 POST /v1/templates/groups/jobs
    groups_are 2 "61001 $GROUP 61600"
    arrive
    groups_are 3 "61001 $GROUP 61600"
    ann template start groups
    groups_are 4 "61001 $GROUP"
    set_groups 61500
    ann template start groups
    groups_are 5 "61001 $GROUP 61500"
}

@test "a change of context that passes at once fires its trigger, though the owner has to be looked up" {
    start_all "$GROUP"
    set_groups "$GROUP" 61500
    ann context set me place=office
    ann list --json | holds 'length == 1'
}

@test "a token of a user with no account stops when the agent's group is another" {
    share_programs
    start_agent --group "$GROUP"
    TOKEN=$(ann token create all --scope read)
    end_agent
    start_agent --group 61005
    start_gateway
    http 401 GET /v1/jobs
}

@test "a firing that a limit refuses is tried again for as long as its condition holds" {
    configure users jobs-max=1
    start_agent
    nigh template add note -- true
    nigh trigger add arrive --template note --on place=office
    submit_held
    nigh context set me place=office
    nigh trigger list --json | holds '.[0].problem | test("unfinished jobs")'
    release 1
    eventually state 'done' 2
    nigh trigger list --json | holds '.[0] | .jobs == 1 and .problem == null'
}

service_says() {
    ann service show ids --json | holds "$1"
}

last_groups_are() {
    same "$(nigh logs 1 | tail -n 1)" "$1"
}

@test "a service loses a group with its owner, and stops while they may not use the agent" {
    start_all "$GROUP" 61500
    as_user 61001 "$GROUP,61500" nigh service add ids -- sh -c 'id -G; exec sleep 1000'
    eventually last_groups_are "61001 $GROUP 61500"
    set_groups "$GROUP"
    ann service restart ids
    eventually last_groups_are "61001 $GROUP"
    same "$(nigh logs 1 | grep -c 61500)" 1

    # Any look at the owner tells their services too.
    set_groups
    refused 'has left the group' ann service add another -- true
    eventually service_says '.state == "queued" and (.reason | test("has left the group"))'
    set_groups "$GROUP"
    ann template start groups
    eventually service_says '.state == "starting"'
}
