#!/usr/bin/env bats
# What is cleaned or erased is in no file once the command has returned.
# shellcheck disable=SC2016

# shellcheck source=store.bash
source "$BATS_TEST_DIRNAME/store.bash"

on_disk() {
    grep -raq -- "$1" state
}

gone() {
    exits 1 grep -ral -- "$1" state
}

@test "a cleaned job's environment, options and output are in no file" {
    start_agent
    submit -- true
    TOKEN=$(printf 'hunter2-%.0s' {1..1200}) submit -- sh -c 'echo "$TOKEN"'
    submit --env A=hunter2 --key hunter2 --name hunter2 --notify ': hunter2' -- false hunter2
    submit -- true
    exits 1 nigh wait --all
    on_disk hunter2
    nigh clean 2 3
    gone hunter2
    nigh run -- true
    gone hunter2
}

@test "what a workflow has of a cleaned job goes with it" {
    configure 'pool one' slots=1
    start_agent
    echo '{"stages": [{"argv": ["true", "{}"], "size": 1, "foreach": ["hunter2"]},
        {"tasks": [{"argv": ["sh", "-c", "$WORKLOAD hold release.2; exit 3"], "size": 1}]}]}' | nigh workflow submit - --deadline 1h
    eventually state running 2
    on_disk hunter2
    nigh clean 1
    gone hunter2
    release 2
    refused 'job 2 of stage 2' nigh workflow wait 1
    nigh clean
    refused 'job 2 did not succeed' nigh workflow wait 1
}

@test "what a released store had cleaned is gone once it is open, and its triggers' jobs can be erased" {
    unpack_released_store
    on_disk cleaned-secret
    start_agent
    gone cleaned-secret
    nigh context set alice location=
    on_disk 52.52,13.40
    nigh context history alice --erase
    gone 52.52,13.40
}

@test "a removed or replaced template and a refused batch are in no file" {
    start_agent
    TOKEN=hunter2 nigh template add one -- true
    nigh template add two --env TOKEN=hunter3 -- true
    nigh template remove one
    gone hunter2
    nigh template add two --replace -- true
    gone hunter3
    seq -f '{"argv": ["true", "hunter4-%0900g"], "for": "hunter4", "account": "hunter4", "kind": "hunter4", "key": "k"}' 5000 |
        awk '{ sub(/"k"/, "\"" NR "\"") } 1; END { print "{\"argv\": [\"true\"], \"after\": 99999}" }' >jobs.jsonl
    refused 'line 5001' nigh submit --batch jobs.jsonl
    nigh list --json | holds '. == []'
    nigh context show --json | holds '. == []'
    nigh account list --json | holds '. == []'
    same "$(nigh events --after 0 --no-follow)" ''
    gone hunter4
    nigh wait "$(nigh submit --key 1 -- true)"
    end_agent
    gone hunter4
}

add_trigger() {
    nigh template add note --param where=text --name 'at {where}' "$@" -- \
        sh -c '[ "$1" = "$NIGH_CONTEXT_PLACE" ] && [ "$1" != erased ]' sh '{where}'
    nigh trigger add arrive --template note --for al --on activity=resting --set 'where={place}'
}

@test "erased context is in no file, and not in the jobs or the problems of triggers" {
    start_agent
    add_trigger
    nigh context set al place=hideout location=12.345,67.891 activity=resting
    nigh wait 1 "$(nigh rerun 1)"
    nigh template add strict --param where=choice:home -- true '{where}'
    nigh trigger add picky --template strict --for al --on activity=hiding --set 'where={place}'
    nigh context set al activity=hiding
    nigh context set al place= location=
    nigh context set bo place=garden
    nigh context set bo place=
    on_disk hideout
    nigh context history al --erase --json | holds '. == {}'
    gone hideout
    gone 12.345
    on_disk garden
    job 1 '.state == "done" and .argv[-1] == "erased"'
    refused 'context .* has been erased' nigh rerun 1
}

@test "a trigger's job runs with its context though that is erased meanwhile, and then loses it" {
    start_agent
    add_trigger --cleanup 'echo "$NIGH_CONTEXT_PLACE" >cleaned'
    nigh drain
    nigh context set al place=hideout activity=resting
    nigh context set al place=
    nigh context history al --erase 2>message
    grep 'keep it until they have ended: 1' message
    stop_agent KILL
    start_agent
    nigh drain --off
    nigh wait 1
    eventually gone hideout
    same "$(<cleaned)" hideout
}

@test "erased context is gone from a cleaned job that has yet to be announced" {
    start_agent
    add_trigger --notify 'echo "$NIGH_CONTEXT_PLACE" >announced'
    nigh context set al place=hideout activity=resting
    nigh wait 1
    nigh clean
    nigh context set al place=
    nigh context history al --erase
    gone hideout
    context al in
    eventually grep -qx erased announced
}

@test "clean waits for a process that reads the store, and the agent goes on meanwhile" {
    start_agent
    submit --env TOKEN=hunter2 -- true
    nigh wait 1
    hold_store 'BEGIN; SELECT count(*) FROM jobs'
    background "$PROGRAMS/nigh" clean
    eventually exits 1 nigh show 1
    nigh run -- true
    not process_ended "$CHILD"
    let_go
    child_exits 0
    gone hunter2
}

@test "an agent that dies in a clean leaves nothing for long" {
    start_agent
    submit -- echo hunter2
    nigh wait 1
    trace "$AGENT" --inject=unlinkat:signal=KILL:error=EIO
    exits 1 nigh clean
    untrace
    wait "$AGENT" || true
    on_disk hunter2
    start_agent
    gone hunter2
}
