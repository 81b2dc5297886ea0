#!/usr/bin/env bats
# Serial queues, and what one user's jobs may do to another's.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

bob() {
    as_user 5001 "${GROUPS[0]}" nigh "$@"
}

start_shared_agent() {
    share_programs
    start_agent "$@"
}

# submit_adder [OPTION...]: reads the file `count`, and adds 1 to it once released.
submit_adder() {
    submit_script "$@" <<'END'
count=$(cat count)
echo "$NIGH_JOB_ID" >>starts
"$WORKLOAD" hold "release.$NIGH_JOB_ID"
echo $((count + 1)) >count
END
}

# adds_serially [OPTION...]: three such jobs, of which the last has a higher priority.
adds_serially() {
    echo 0 >count
    : >starts
    submit_adder "$@"
    local first=$JOB
    started "$first"
    submit_adder "$@"
    submit_adder "$@" --priority 10
    state queued "$JOB"
    "${MEANWHILE:-:}" "$first"
    release "$first" $((first + 1)) "$JOB"
    nigh wait --all
    starts_are "$first" "$JOB" $((first + 1))
    same "$(cat count)" 3
}

pause_and_resume() {
    nigh pause "$1"
    state queued $(($1 + 1)) $(($1 + 2))
    nigh resume "$1"
}

# count_is STATE N
count_is() {
    nigh list --state "$1" --json | holds "length == $2"
}

# sleepers N FIELDS: submits so many jobs, with more of a batch's fields.
sleepers() {
    for ((i = 0; i < $1; i++)); do
        echo "{\"argv\": [\"sleep\", \"6000\"], ${2//@/$i}}"
    done | nigh submit --batch - >/dev/null
}

@test "an account that runs one job at a time loses no update to a priority or a pause" {
    start_agent
    nigh account set q --running 1
    for policy in adaptive context combined token; do
        nigh policy use "$policy"
        MEANWHILE=pause_and_resume adds_serially --account q
    done
}

@test "nor does a user with one slot" {
    configure users slots-max=1
    start_agent --policy adaptive
    MEANWHILE=pause_and_resume adds_serially
}

@test "on one slot, a priority chooses the next plain job and freezes none" {
    start_agent --slots 1
    for policy in adaptive context hpjf; do
        nigh policy use "$policy"
        adds_serially
    done
}

@test "a job with the GPUs runs on through another user's turn, and across a restart" {
    configure resources gpu=2
    start_shared_agent --slots 1 --policy adaptive
    sed 's/^turn = .*/turn = 1s/' "$PROGRAMS/policies/adaptive.conf" >quick.conf
    nigh policy use ./quick.conf
    submit_held --resource gpu=2
    started 1
    for _ in 1 2 3 4; do bob submit --priority 1 -- sleep 6000; done
    eventually state running 2
    # This policy leaves the slot with the higher priority.
    nigh policy use context
    job 1 '.state == "running" and .weight == 1 and .frozen_s == 0'
    stop_agent KILL
    start_agent --slots 1
    nigh policy use context
    job 1 '.state == "running" and .weight == 1 and .frozen_s == 0'
    frozen_is 0 1
}

@test "one user's 66 frozen jobs cost nobody a job, and hold back only that user's" {
    start_shared_agent --slots 66 --policy adaptive
    configure agent frozen-max=64
    nigh reload
    sleepers 66 '"for": "alice"'
    eventually count_is running 66
    context alice out
    eventually count_is frozen 66
    bob submit --for bob -- sleep 6000
    eventually state running 67
    bob context set bob proximity=out
    eventually state frozen 67
    submit_held
    job 68 '.state == "queued" and (.reason | test("than their share"))'
    nigh why 68 | grep -F 'paused jobs (66)'
    bob run -- true
    context carol in
    nigh run --for carol -- true
    count_is frozen 66
    state frozen 67
    nigh cancel 1 2 3
    started 68
}

@test "after one user's 66 jobs of rising priority, another's that is in starts" {
    start_shared_agent --slots 1
    for priority in {1..66}; do submit --for alice --priority "$priority" -- sleep 6000; done
    count_is frozen 64
    bob context set bob proximity=in
    bob run --for bob -- true
}

@test "jobs that their conditions froze count as any others do, and none is cancelled" {
    configure agent frozen-max=8
    start_agent --slots 12 --policy adaptive
    nigh context set alice place=office
    sleepers 12 '"for": "alice", "when": ["place=office"]'
    eventually count_is running 12
    nigh context set alice place=home
    eventually count_is frozen 12
    context stranger out
    count_is frozen 12
    submit_held
    job 13 '.state == "queued" and (.reason | test("than their share"))'
}

cached_below() {
    local bytes
    bytes=$(awk '$1 == "file" || $1 == "cache" { print $2 }' "$1/memory.stat")
    ((bytes < $2 << 20))
}

@test "past the bound on frozen memory a job keeps its grace, and its memory is reclaimed" {
    local data
    data=$(mktemp -d /var/tmp/nigh-test.XXXXXX) # /tmp may be in memory
    FOLDERS+=("$data")
    configure agent frozen-memory-max=4M
    start_agent
    need_host .memory
    submit_script --for alice --chdir "$data" <<'END'
held=$(head -c 8M /dev/zero | tr '\0' x)
dd if=/dev/zero of=file bs=1M count=20 conv=fsync && echo written && sleep 6000
echo "$held"
END
    eventually logged 1 written
    local cgroup
    cgroup=$(cgroup_of "$(field 1 pid)" memory)
    not cached_below "$cgroup" 10
    context alice out
    eventually cached_below "$cgroup" 4
    context stranger out
    state frozen 1
}

# gets_turn_despite COMMAND...: a user's turn comes though that is run more often than turns change.
gets_turn_despite() {
    local id
    id=$(bob submit -- true)
    until state 'done' "$id" 2>/dev/null; do
        "$@" >/dev/null
        ((SECONDS < DEADLINE)) || fail "no turn came, with: $*"
    done
}

reload_with_a_change() {
    printf '%s\n' '[agent]' "policy = $T/quick.conf" '[users]' "slots-max = $((++CHANGES + 5))" >nighd.conf
    nigh reload
}

@test "a reload, or the policy in force chosen again, keeps users' turns" {
    sed 's/^turn = .*/turn = 1s/' "$PROGRAMS/policies/adaptive.conf" >quick.conf
    configure agent "policy = $T/quick.conf"
    DEFAULT_OPTIONS=(--slots 1) DEADLINE=$((SECONDS + PATIENCE)) CHANGES=0
    start_shared_agent
    submit_held
    started 1
    gets_turn_despite nigh reload
    gets_turn_despite reload_with_a_change
    gets_turn_despite nigh policy use ./quick.conf
}

@test "a job's resources are held until its cleanup is over, across a restart" {
    configure resources gpu=2
    start_agent
    # shellcheck disable=SC2016
    submit --resource gpu=2 --cleanup 'echo "$NIGH_RESOURCE_GPU" >cleaning; $WORKLOAD hold release.1' -- true
    submit_held --resource gpu=1
    eventually grep -x 0,1 cleaning
    state queued 2
    stop_agent KILL
    start_agent
    nigh run -- true
    state queued 2
    nigh resource list --json | holds '.[0] | .used == 2 and .jobs == [1]'
    release 1
    started 2
}
