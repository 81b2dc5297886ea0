#!/usr/bin/env bats
# Jobs of `nigh run` that are joined by pipes run together.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# More than a pipe holds.
LINES=100000

# open_pair [OPTION...]: job N reads the named pipe `pipe` into `out`. Job N+1, with those options, writes to it
# until released.
open_pair() {
    mkfifo pipe
    local reader=$((${JOB:-0} + 1))
    background sh -c "exec '$PROGRAMS/nigh' run -- cat <pipe >out"
    READER=$CHILD
    exec 5>pipe
    eventually job "$reader" true
    background "$PROGRAMS/nigh" run "$@" -- sh -c "echo first; $WORKLOAD hold release.writer; echo last" >&5 5>&-
    exec 5>&-
    eventually job "$((reader + 1))" true
}

close_pair() {
    release writer
    child_exits 0
    child_exits 0 "$READER"
    same "$(paste -sd ' ' out)" 'first last'
}

@test "a pipeline longer than the slots ends, under every policy" {
    start_agent --slots 1
    for policy in "$PROGRAMS"/policies/*.conf; do
        nigh policy use "$policy" >/dev/null
        same "$(nigh run -- seq "$LINES" | nigh run -- cat | nigh run -- wc -l)" "$LINES"
    done
}

@test "a pipeline waits for a slot, and then all of it starts" {
    start_agent --slots 1
    submit_held
    started 1
    open_pair
    state queued 2 3
    release 1
    eventually grep -q first out
    job 3 '.state == "running" and (.reason | test("pipeline"))'
    close_pair
}

@test "those past the slots share the weight of the one that has a slot" {
    start_agent --slots 1
    submit_held
    started 1
    whole=$(field 1 weight)
    release 1
    open_pair
    eventually job 2 ".weight == $whole / 2"
    job 3 ".weight == $whole / 2"
    close_pair
}

@test "need passes along a pipe" {
    start_agent
    context ann in
    open_pair --for ann
    eventually job 1 '.need == "in" and (.need_from | test("job 2"))'
    close_pair
}

@test "a named pipe does not join the jobs of two users" {
    share_programs
    start_agent --slots 1 --group 5000
    mkfifo pipe
    exec 5<>pipe
    background "$PROGRAMS/nigh" run -- "$WORKLOAD" hold release.1 >&5
    writer=$CHILD
    eventually state running 1
    background setpriv --reuid 5001 --regid 5001 --groups 5000 "$PROGRAMS/nigh" run -- true <pipe
    eventually job 2 true
    state queued 2
    release 1
    child_exits 0
    child_exits 0 "$writer"
}

@test "a pipeline that has started lends its slot to what a member comes after" {
    start_agent --slots 1
    nigh run -- seq "$LINES" | {
        eventually state running 1
        nigh run --after "$(nigh submit -- true)" -- wc -l >count
    }
    same "$(cat count)" "$LINES"
}

@test "many writers to one pipe take turns" {
    start_agent --slots 1
    # shellcheck disable=SC2016 # the job expands it
    seq 6 | xargs -P6 -I{} "$PROGRAMS/nigh" run -- sh -c 'echo + >>turns; seq "$0"; echo - >>turns' "$LINES" |
        nigh run -- wc -l >count
    same "$(cat count)" $((6 * LINES))
    awk '{ n += $1 == "+" ? 1 : -1 } n > 2 { exit 1 }' turns
}

@test "a pipeline is joined again after a restart" {
    start_agent --slots 1
    open_pair
    eventually grep -q first out
    stop_agent KILL
    start_agent
    eventually job 2 '.state == "running" and (.reason | test("pipeline"))'
    close_pair
}

# unfit PATTERN OPTION...: no member of a pipeline of two such jobs succeeds, and one says why.
unfit() {
    not pair_succeeds "${@:2}" 2>err
    grep -qE "pipeline run together: these 2 need $1" err || fail "$(cat err)"
}

pair_succeeds() {
    nigh run "$@" -- yes | nigh run "$@" -- wc -c >count
    [[ " ${PIPESTATUS[*]} " == *" 0 "* ]]
}

@test "a pipeline that could never run all at once is refused" {
    configure users 'memory-max = 300M' 'memory-default = 100M'
    configure resources gpu=1
    start_agent
    nigh account set acme --running 1
    unfit '2 places, and their account may run 1' --account acme
    unfit 'gpu=2, and there are 1' --resource gpu=1
    unfit '400.* of memory, and may have 300' --memory 200M
    configure users 'slots-max = 1'
    nigh reload
    unfit '2 slots, and slots-max is 1'
}

@test "a member that arrives after its pipeline was refused does not run on empty input" {
    configure resources gpu=1
    start_agent
    nigh run --resource gpu=1 -- yes 2>err | nigh run --resource gpu=1 -- cat 2>>err | {
        cat
        refused 'pipeline was refused' nigh run -- touch ran
    }
    [[ ! -e ran ]]
}

@test "two pipelines under a cap for one both end" {
    start_agent
    nigh account set acme --running 2
    for name in a b; do
        {
            "$PROGRAMS/nigh" run --account acme -- seq "$LINES" | {
                "$WORKLOAD" hold release.readers
                nigh run --account acme -- wc -l >"$name"
            }
        } 3>&- &
        CHILDREN+=($!)
    done
    eventually job 2 true
    release readers
    eventually grep -qx "$LINES" a
    eventually grep -qx "$LINES" b
}
