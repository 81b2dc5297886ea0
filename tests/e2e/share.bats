#!/usr/bin/env bats
# What a job is told of its share, and what users see of each other's.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

TELL='echo "$NIGH_CPUS ${OMP_NUM_THREADS-none}"'

told() {
    nigh wait "$1"
    same "$(nigh logs "$1")" "$2"
}

@test "a job is told its CPUs, and OpenMP is where they were asked for and the user has not said" {
    unset OMP_NUM_THREADS
    start_agent --slots 4
    same "$(nigh run -- sh -c "$TELL")" '1 none'
    same "$(nigh run --cpus 1 -- sh -c "$TELL")" '1 1'
    same "$(OMP_NUM_THREADS=7 nigh run --cpus 2 -- sh -c "$TELL")" '2 7'
    same "$(nigh run --cpus 2 --env OMP_NUM_THREADS=5 -- sh -c "$TELL")" '2 5'

    inner=("$PROGRAMS/nigh" run)
    same "$(nigh run --cpus 2 -- "${inner[@]}" -- sh -c "$TELL")" '1 none'
    same "$(nigh run --cpus 2 -- "${inner[@]}" --cpus 1 -- sh -c "$TELL")" '1 1'
    same "$(nigh run --cpus 2 -- env OMP_NUM_THREADS=3 "${inner[@]}" --cpus 1 -- sh -c "$TELL")" '1 3'
    same "$(OMP_NUM_THREADS=2 nigh run --cpus 2 -- "${inner[@]}" --cpus 1 -- sh -c "$TELL")" '1 2'
    NIGH_RESOURCE_GONE=1 exits 1 nigh run -- printenv NIGH_RESOURCE_GONE

    nigh template add one --cpus 1 -- sh -c "$TELL"
    nigh drain
    line=$(echo '{"cpus": 1, "argv": ["printenv", "OMP_NUM_THREADS"]}' | nigh submit --batch -)
    started=$(nigh template start one)
    given=$(nigh submit -- sh -c "$TELL")
    taken=$(nigh submit --cpus 3 -- sh -c "$TELL")
    nigh set "$given" --cpus 1
    nigh set "$taken" --unset cpus
    stop_agent TERM
    start_agent
    nigh drain --off
    told "$line" 1
    told "$started" '1 1'
    told "$given" '1 1'
    told "$taken" '1 none'
}

@test "members see who holds what and who is next only if allowed, and never what the jobs are" {
    share_programs
    configure resources gpu=1
    start_agent --group 4000 --policy hpjf
    ann() { as_user 4001 4000 nigh "$@"; }
    bob() { as_user 4002 4000 nigh "$@"; }
    ann submit --resource gpu=1 --name secret --for secret --account secret -- sh -c 'exec sleep 999' secret
    bob submit --resource gpu=1 -- true
    ann submit -- sleep 999
    eventually state running 1 3
    ann submit --after 1 -- true
    ann submit -- true
    bob submit --priority -1 -- true
    ann submit --array 1 -- true

    nigh queue --json | holds '.shared and [.jobs[] | [.id, .waits_for]] ==
        [[1, null], [3, null], [2, "resource"], [5, "slot"], [8, "slot"], [6, "slot"], [4, "dependency"]] and
        .jobs[4].array == 7'
    bob queue --json | holds '(.shared | not) and [.jobs[].id] == [2, 6] and [.users[].uid] == [4002] and .more == 0'
    bob resource list --json | holds '.[0].users == null'
    bob why 2 --json | holds '.held == null'

    configure agent queue-visible=yes
    nigh reload
    bob queue --limit 4 --json >seen
    holds '[.jobs[].id] == [1, 3, 2, 5] and .more == 3 and .jobs[0].resource_indices == {gpu: [0]} and
        (.users[0] | .uid == 4001 and .slots == 2 and .queued == 3 and .resources == {gpu: 1})' seen
    not grep -E "secret|sleep|$T" seen
    bob queue | grep -E '^ +1 +4001 +running +1 +gpu=1'
    bob why 2 | grep -F 'Users who hold gpu: 4001 (1).'
    bob why 6 | grep -F 'Users who hold slots: 4001 (2).'
    bob resource list | grep -F '4001 (1)'
    refused 'no job' bob show 1
    refused limit bob queue --limit 10001
}
