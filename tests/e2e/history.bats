#!/usr/bin/env bats
# What holds once jobs have been cleaned, evicted or cancelled by their context.

# shellcheck source=store.bash
source "$BATS_TEST_DIRNAME/store.bash"

kept_are() {
    same "$(nigh list --ids | paste -sd ' ')" "$*"
}

@test "a job whose --after failed is not rerun once that has been cleaned, nor is a new one accepted" {
    start_agent
    submit -- false
    submit --after 1 -- touch deployed
    exits 1 nigh wait 2
    refused 'after job 1, which is not done' nigh rerun 2
    nigh clean 1
    stop_agent KILL
    start_agent
    refused 'after job 1, which is not done' nigh rerun 2
    refused 'no job 1' nigh submit --after 1 -- touch deployed
    kept_are 2
    nigh wait "$(nigh rerun 2 --alone)"
    [ -e deployed ]
}

@test "a rerun knows how each forgotten --after ended, even after the job's own end" {
    start_agent
    submit_held
    submit_held
    submit --after 1 -- true
    submit --after 1,2 -- true
    submit --after-any 2 -- true
    nigh cancel 3 4 5
    release 1
    nigh cancel 2
    exits 1 nigh wait --all
    nigh clean 1 2
    nigh wait "$(nigh rerun 3)"
    nigh wait "$(nigh rerun 5)"
    refused 'after job 2, which is not done' nigh rerun 4
}

@test "a job whose failed --after has left the history is not rerun" {
    configure users history=1
    start_agent
    nigh drain
    submit -- true
    nigh cancel 1
    submit --after 1 -- touch deployed
    kept_are 2
    refused 'which is not done' nigh rerun 2
}

@test "a released store's job is not rerun once its failed --after has been cleaned" {
    unpack_released_store
    start_agent
    nigh clean 3
    refused 'after job 3, which is not done' nigh rerun 4
}

@test "jobs that are rerun in several steps keep their dependencies" {
    start_agent
    nigh drain
    submit -- true
    seq 600 | nigh submit --each - --after 1 -- true >/dev/null
    nigh cancel 1
    nigh rerun --state cancelled >/dev/null
    job 1202 '.after == [602]'
}

@test "a job that its context cancelled gives up its key, and so does one that came after it" {
    start_agent
    nigh drain
    submit --for u --key first -- true
    submit --for u --key second --after 1 -- true
    submit --for u --key own --when place=office -- true
    submit --for u --key by-hand -- true
    nigh cancel 4
    context u closed
    same "$(nigh submit --for u --key first -- true)" 5
    same "$(nigh submit --for u --key second --after 5 -- true)" 6
    same "$(nigh submit --for u --key own --when place=office -- true)" 7
    same "$(nigh submit --for u --key first -- true)" 5
    same "$(nigh submit --for u --key by-hand -- true)" 4
}

@test "a job gives up its key while its context is still stopping it" {
    configure agent stop-grace=1h
    start_agent
    submit --for u --key k -- sh -c "trap '' TERM; echo 1 >starts; exec $WORKLOAD hold release.1"
    started 1
    context u closed
    same "$(nigh submit --for u --key k -- true)" 2
    release 1
    nigh wait 2
    context u closed
    same "$(nigh submit --for u --key k -- true)" 2
}

@test "a template's job that its context cancelled gives up its key" {
    start_agent
    nigh drain
    nigh template add report -- true
    same "$(nigh template start report --for u --key k)" 1
    context u closed
    same "$(nigh template start report --for u --key k)" 2
    same "$(nigh template start report --for u --key k)" 2
}

@test "jobs that never started leave the history first, and wait --all still reports them" {
    configure users history=5
    start_agent
    for key in a b c; do
        submit --key "$key" -- echo "$key"
    done
    nigh wait --all
    nigh drain
    seq 50 | nigh submit --each - --for u -- true >/dev/null
    context u closed
    nigh list --json | holds 'map(.state) == ["done", "done", "done", "cancelled", "cancelled"]'
    same "$(nigh submit --key a -- true)" 1
    same "$(nigh logs 1)" a
    nigh clean --state cancelled
    exits 1 nigh wait --all
    nigh wait --all
}
