#!/usr/bin/env bats
# set, rerun, clean and drain --off.

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

ann_with_a_group() {
    as_user 61001 "$GROUP,61010" nigh "$@"
}

@test "changes to queued jobs take effect, and survive a restart" {
    start_agent --slots 1 --policy fifo
    submit_held
    submit_held --name old --timeout 1h
    submit --env A=1 -- sh -c "echo 3 >>'$T/starts'; echo \$A\$B \$PWD"
    mkdir there
    nigh set 3 --priority 5 --env B=2 --chdir there --for bob
    nigh set 2 --name new --unset timeout
    stop_agent KILL
    start_agent
    job 2 '.name == "new" and .timeout_s == null'
    job 3 '.priority == 5 and .for == "bob"'
    release 1 2
    nigh wait --all
    starts_are 1 3 2
    same "$(nigh logs 3)" "12 $T/there"
}

@test "a running job takes a subject, conditions and a timeout, and says what it cannot take" {
    start_agent --policy adaptive
    submit_held --for alice
    started 1
    context bob out
    nigh set 1 --for bob
    frozen_is 1 1
    context alice closed
    nigh context set bob place=office
    nigh set 1 --when place=office
    job 1 '.state == "running" and .proximity == "in"'
    nigh set 1 --unset for,when
    context bob closed
    job 1 '.state == "running" and .for == null and .when == []'
    refused 'job 1: it has started, so its --cpus cannot change' nigh set 1 --cpus 2
    refused 'started.*--account' nigh set 1 --account acme
    nigh set 1 --timeout 1ms
    exits 143 nigh wait 1
    job 1 '.state == "failed" and (.reason | test("time"))'
    refused 'already ended.*rerun' nigh set 1 --priority 1
}

@test "a change passes a submit's checks, for all of its jobs or none" {
    configure users 'timeout-max = 1h' 'priority-max = 5'
    start_agent --slots 1
    submit_held
    submit_held
    refused 'at most 5' nigh set 2 --priority 6
    refused 'at most 1h' nigh set 1 --timeout 2h
    refused 'agent has 1' nigh set 2 --cpus 2
    refused 'no pool' nigh set 2 --pool nowhere
    refused 'time ended' nigh set 2 --when time=2001-01-01T10:00..2001-01-01T11:00
    refused 'no job 9' nigh set 2 9 --priority 1
    refused 'after cannot change' nigh set 2 --after 1
    refused 'command cannot change' nigh set 2 --priority 1 -- true
    refused 'nothing to set' nigh set 2
    refused 'no option "colour"' nigh set 2 --unset colour
    nigh set 2 --unset timeout
    job 2 '.priority == 0 and .timeout_s == 3600'
}

@test "the help of set lists only the options that can change" {
    options() { nigh help "$1" | awk '/^  --/ { print $1 }' | sort; }
    same "$(comm -23 <(options submit) <(options set) | xargs)" \
        '--after --after-any --after-each --after-failure --after-start --batch --each --hold --key --local --stdin'
}

@test "a queued job moves to another account, and to other resources" {
    configure resources gpu=2
    start_agent
    submit_held --resource gpu=1
    submit --account old --resource gpu=2 -- printenv NIGH_RESOURCE_GPU
    refused 'gpu' nigh set 2 --resource gpu=3
    nigh set 1 --name holder
    state queued 2
    nigh set 2 --account new --resource gpu=1
    nigh wait --account new
    same "$(nigh logs 2)" 1
}

@test "a change that a full disk holds back is stored once there is room" {
    use_small_disk
    start_agent
    nigh drain
    submit -- sh -c "echo \${#LONG}"
    fill_disk
    refused 'full|space' nigh set 1 --env "LONG=$(printf %0100000d 0)"
    make_room
    eventually nigh drain --off
    nigh wait 1
    same "$(nigh logs 1)" 100000
}

@test "rerun copies a job with its environment and directory, and keeps the order of a chain" {
    start_agent
    WORD=first submit --key once --name copy -- sh -c "echo \$WORD; test -e mended"
    submit --after 1 -- true
    exits 1 nigh wait 1 2
    refused 'after job 1.*--alone' nigh rerun 2
    touch mended
    same "$(cd / && WORD=second nigh rerun --state failed,cancelled)" $'3\n4'
    nigh wait 3 4
    same "$(nigh logs 3)" first
    job 3 '.name == "copy" and .key == null'
    job 4 '.after == [3]'
    nigh rerun 2 --alone --json | holds '.ids == [5]'
    nigh wait 5
}

@test "a long chain is rerun in order, and a refusal midway names the copies that were made" {
    configure users 'jobs-max = 1100'
    start_agent
    nigh drain
    submit -- true
    seq -f '{"argv": ["true"], "after": %g}' 599 | nigh submit --batch - >/dev/null
    nigh cancel 1
    mapfile -t ids < <(seq 600 -1 1)
    same "$(nigh rerun "${ids[@]}" 1)" "$(seq 601 1200)"
    nigh list --state queued --json | holds '.[1:] | all(.after == [.id - 1])'
    exits 1 nigh rerun --state cancelled >made 2>message
    same "$(<made)" "$(seq 1201 1700)"
    grep 'stopped after 500 copies.*1100 unfinished' message
}

@test "nobody changes, reruns or cleans another's job, or gets back a lost group" {
    share_programs
    start_agent --group "$GROUP"
    nigh drain
    submit -- true
    refused 'no job 1 of yours' ann set 1 --priority 1
    refused 'no job 1 of yours' ann rerun 1
    refused 'no job 1 of yours' ann clean 1
    ann_with_a_group submit -- id -G
    refused 'group that you now lack' ann set 2 --env A=1
    ann set 2 --priority 1
    same "$(ann rerun 2)" 3
    refused 'user 61001 has no account' nigh rerun 2
    nigh drain --off
    ann wait --all
    same "$(ann logs 3)" "61001 $GROUP"
}

@test "root's rerun of another's job runs as that user" {
    share_programs
    start_agent --group "$(id -g nobody)"
    setpriv --reuid nobody --regid "$(id -g nobody)" --groups 61010 "$PROGRAMS/nigh" submit -- sh -c 'id -un; id -G'
    nigh wait "$(nigh rerun 1)"
    same "$(nigh logs 2)" "nobody"$'\n'"$(id -g nobody)"
}

@test "clean forgets ended jobs and their logs, but hides no failure and frees no id" {
    start_agent
    submit_held
    submit -- echo kept
    submit -- sh -c 'echo gone; false'
    exits 1 nigh wait 2 3
    refused 'job 1 is still running' nigh clean 1 2
    same "$(nigh clean --state failed)" 'Forgot 1 job.'
    grep -rq kept state/logs
    nigh clean --json | holds '.ids == [2]'
    not grep -rqE 'kept|gone' state/logs
    same "$(nigh clean)" 'Forgot 0 jobs.'
    stop_agent KILL
    start_agent
    same "$(nigh list --ids)" 1
    same "$(nigh submit -- true)" 4
    release 1
    exits 1 nigh wait --all
}

@test "a --notify command that is unset while it waits for its turn does not run" {
    start_agent
    nigh drain
    for _ in 1 2 3 4 5 6; do
        submit --for alice --notify "echo \$NIGH_JOB_ID >>starts; \$WORKLOAD hold release.all" -- true
    done
    context alice in
    for id in 1 2 3 4; do started "$id"; done
    nigh set 5 --unset notify
    release all
    started 6
    not grep -qx 5 starts
}
