#!/usr/bin/env bats
# Every change of a subject reaches its history and its triggers, and news that comes late undoes nothing.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# start_with_grace TIME
start_with_grace() {
    write_policy brief.conf "s/^grace *=.*/grace = $1/"
    start_agent --policy "$T/brief.conf"
}

history_is() {
    same "$(nigh context history "$1" --json | jq -r '[.. | objects | select(.key) | .value // "-"] | join(" ")')" "${*:2}"
}

has_jobs() {
    nigh list --json | holds "length == $1"
}

# tell PROXIMITY CONTEXT...: which the subject al has afterwards.
tell() {
    nigh context set al "${@:2}" --json | holds ".context.proximity == \"$1\""
}

has_come() {
    ((EPOCHSECONDS >= $1))
}

ago() {
    date -ud "$1 minutes ago" +%FT%TZ
}

@test "the end of a grace is in the history, and triggers see it" {
    start_with_grace 200ms
    nigh template add note -- true
    nigh trigger add left --template note --for al --on proximity=out
    submit_held --for al --when place=office
    context al out
    eventually history_is al out closed
    context al out
    eventually history_is al out closed out closed
    has_jobs 3
    job 1 '.state == "running" and .proximity == "distant"'
}

@test "so is one that ends while no agent is there, unless the out expired first" {
    start_agent
    submit_held --for al
    submit_held --for bo
    started 1
    started 2
    context al out
    nigh context set bo proximity=out --expires "${NIGH_TEST_CGROUP:+1}2s"
    ends=$((EPOCHSECONDS + ${NIGH_TEST_CGROUP:+1}4))
    stop_agent KILL
    eventually has_come "$ends"
    start_with_grace "${NIGH_TEST_CGROUP:+1}3s"
    eventually history_is al out closed
    history_is bo out -
    eventually state cancelled 1
    eventually state running 2
}

@test "a proximity that was observed earlier does not replace a later one" {
    start_agent
    submit_held --for al
    tell in proximity=in
    tell in proximity=near --at "$(ago 10)" --expires 1m
    tell in proximity=out --at "$(ago 10)"
    stop_agent KILL
    start_agent
    tell in proximity=closed --at "$(ago 10)"
    job 1 '.proximity == "in"'
    tell distant proximity=closed
    tell distant proximity=in --at "$(ago 5)"
    history_is al in closed
}

@test "a backlog is taken in the order of its times, and a key that has gone stays gone" {
    start_agent
    tell in proximity=in --at "$(ago 30)"
    tell distant proximity=near --at "$(ago 20)" --expires 1m
    tell distant proximity=in --at "$(ago 25)"
    tell near proximity=near place=home --at "$(ago 15)"
    tell near place= --at "$(ago 10)"
    nigh context set al place=lab --at "$(ago 12)" --json | holds '.context.place == null'
    nigh context set al place=lab --at "$(ago 8)" --json | holds '.context.place == "lab"'
}

@test "keys that expire together go in one change" {
    start_agent
    nigh context set al place=home
    submit_held --for al --when place=office
    nigh context set al place.next=office place=home --expires 500ms
    eventually history_is al home office - -
    busctl --json=short --address "unix:path=$NIGH_SOCKET" call org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1 \
        Events s '{"after": 0}' | holds '.data[0] | fromjson | [.events[].keys // empty][-1] | length == 2'
}

@test "a condition's grace goes on across a restart, and follows the policy" {
    start_agent
    submit_held --for al --when place=office
    submit_held --for bo --when place=office
    nigh context set al place=office
    nigh context set al place=home
    ends=$((EPOCHSECONDS + ${NIGH_TEST_CGROUP:+1}3))
    stop_agent KILL
    eventually has_come "$ends"
    start_with_grace "${NIGH_TEST_CGROUP:+1}2s"
    job 1 '.proximity == "closed"'
    nigh policy use context
    nigh context set bo place=office
    nigh context set bo place=home
    nigh policy use "$T/brief.conf"
    eventually state cancelled 2
}
