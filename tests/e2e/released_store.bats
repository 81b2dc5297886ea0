#!/usr/bin/env bats
# A store of format 1. tests/unit/store/test_formats.c compares its rows.

# shellcheck source=store.bash
source "$BATS_TEST_DIRNAME/store.bash"

open_kind() {
    nigh list --ids --kind "open-$1"
}

@test "a released store gives the answers that the release gave" {
    unpack_released_store
    # Context history expires, so it is moved to today.
    sql "UPDATE changes SET at = ${EPOCHSECONDS}000000"
    start_agent
    "$RELEASED/answers" "$PROGRAMS/nigh" >answers.json
    # Objects may have gained keys.
    jq -r --slurpfile new answers.json 'paths(type != "object") as $path
        | [., $new[0] | getpath($path) | if type == "array" then length else . end]
        | select(.[0] != .[1]) | "\($path): was \(.[0]), is \(.[1])"' "$RELEASED/answers.json" >differences
    same "$(cat differences)" ''
}

@test "a released store's keys, queue, announcements, triggers and ids go on" {
    unpack_released_store
    start_agent
    last=$(jq '."list --all-users"[-1].id' "$RELEASED/answers.json")
    same "$(nigh submit --key once -- false)" 1
    same "$(nigh template start greet who=again --key greeting)" "$(nigh list --ids --name greet | head -n 1)"
    submit -- true
    ((JOB > last))

    nigh drain --off
    nigh wait "$(open_kind after)"
    same "$(nigh logs "$(open_kind queued)")" /srv/work
    context alice in
    eventually logged "$(nigh list --ids --name every)" announced
    nigh context set alice place=home
    nigh context set alice place=office
    nigh wait "$((JOB + 1))"
    same "$(nigh logs "$((JOB + 1))")" 'office 2 office'
}
