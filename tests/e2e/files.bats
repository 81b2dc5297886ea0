#!/usr/bin/env bats
# --output and --error send a job's output to files of the user's, and `logs` still finds it.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

BOTH=(sh -c 'echo out; echo err >&2; echo last')

ann() {
    as_user 61001 61000 nigh "$@"
}

# has FILE WORD...: its lines.
has() {
    same "$(paste -sd ' ' "$1")" "${*:2}"
}

@test "each stream reaches its file, whole and past log-max" {
    configure users log-max=4K
    start_agent
    echo stale | tee 1.out kept >same
    ln -s same alias
    mkdir sub
    mkfifo fifo
    nigh submit --output %j.out -- "${BOTH[@]}"
    nigh submit --error %3j.err -- "${BOTH[@]}"
    nigh submit --name ../a/b%j --chdir sub --output %x-%u-%N.%% --error ./%A.err -- "${BOTH[@]}"
    nigh submit --output same --error alias -- "${BOTH[@]}"
    nigh submit --output kept --append -- "${BOTH[@]}"
    nigh submit --output /dev/null -- "${BOTH[@]}"
    nigh submit --output long --result long -- seq 100000
    nigh submit --output fifo -- "${BOTH[@]}"
    has fifo out err last
    nigh wait --all
    has 1.out out err last
    has 002.err err
    has "sub/_._a_b%j-$(id -un)-$(uname -n | cut -d. -f1).%" out last
    has same out err last
    has kept stale out err last
    cmp long <(seq 100000)
    job 3 ".error == \"$T/sub/3.err\" and .append == false"
    job 7 '.log_cut_bytes == 0 and .result_bytes == 588895'
    same "$(nigh run --error run.err -- "${BOTH[@]}" | paste -sd ' ')" 'out last'
    has run.err err

    same "$(nigh logs 1-3 | paste -sd ' ')" '==> job 1 <== out err last ==> job 2 <== out last ==> job 3 <== out last'
    same "$(nigh logs --stderr 2,3,9 --json | jq -j .output | paste -sd ' ')" 'err err err'
    same "$(nigh logs --stderr --tail 2 1 | paste -sd ' ')" 'err last'
    cmp <(nigh logs 7) long
    cmp <(nigh logs --tail 60000 7) <(seq 40001 100000)
    refused '/dev/null.*not a regular file' nigh logs 6
    refused 'fifo.*not a regular file' nigh logs -f 8
    rm 002.err
    refused '002.err.*no such file' nigh logs --stderr 2
    nigh run --output sub/%j/out --error 'run-%A//./deep/err' -- "${BOTH[@]}"
    has sub/10/out out last
    has run-10/deep/err err
    nigh clean 1-9
    has 1.out out err last
}

@test "a file that cannot be written gets its cause, and nothing is lost" {
    start_agent
    echo precious | tee data >first
    ln data link
    refused '"%q" is not a pattern' nigh submit --output a%q -- true
    refused '"%" is not a pattern' nigh submit --error 100% -- true
    refused 'folder does not exist' nigh submit --output no/%j -- true
    refused 'folder does not exist' nigh submit --output no/%j/out -- true
    refused 'is a folder' nigh submit --error . -- true
    refused 'not a directory' nigh submit --output data/out -- true
    refused 'streams' nigh submit --output /dev/stdout -- true
    refused "also the job's --stdin" nigh submit --stdin data --output link --append -- cat
    refused 'several jobs would overwrite.*%j' nigh submit --each <(seq 2) --output all -- echo
    refused 'line 2.*overwrite' nigh submit --batch - <<<'{"argv": ["true"], "output": "all", "append": true}
        {"argv": ["true"], "error": ".//all"}'
    refused 'line 1.*folder does not exist' nigh submit --batch - <<<'{"argv": ["true"], "output": "no/a"}'
    nigh list --json | holds '. == []'
    [[ ! -e all ]]

    mkdir gone
    submit --hold --output first --error gone/err --cleanup 'echo tidied' -- true
    local one=$JOB
    submit --hold --stdin data --output later -- cat
    refused 'overwrite' nigh set "$one,$JOB" --output all
    refused 'folder does not exist' nigh set "$one" --output no/out
    refused 'folder does not exist' nigh template add report --output no/out -- true
    rmdir gone
    ln -s data later
    nigh resume "$one-$JOB"
    exits 126 nigh wait "$one"
    exits 126 nigh wait "$JOB"
    job "$one" ".reason == \"cannot write to $T/gone/err: No such file or directory\""
    job "$JOB" '.reason | test("later: it is also the job.s input")'
    has data precious
    has first precious
    nigh logs "$one" --json | holds '.output == ""'
    eventually job "$one" '.cleanup_outcome.state == "done"'
    same "$(nigh logs --own-log "$one")" tidied
}

@test "attempts add to a file, reruns and templates name their own, and logs -f follows" {
    start_agent
    echo stale >tries
    nigh submit --retries 2 --retry-delay 0 --output tries -- sh -c 'echo $NIGH_ATTEMPT; false'
    nigh submit --each <(seq 2) --output all --append -- echo
    nigh submit --hold --name old --output %x.%j -- echo four
    nigh set 4 --name new --error %x.%j.err
    nigh resume 4
    not nigh wait 1-4
    nigh rerun 4
    nigh template add greet --param who=text --output '{who}-%x' --name '{who}' -- echo '{who}'
    refused 'cannot be empty, begin with' nigh template start greet who=../up
    nigh template start greet who=5%j
    nigh wait 5-6
    has tries 1 2 3
    same "$(sort all | paste -sd ' ')" '1 2'
    has old.4 four
    has old.5 four
    has 5%j-5%j 5%j
    [[ -e new.5.err ]]

    refused 'several jobs would overwrite' nigh submit --array 1-2 --output task -- true
    refused '%a is an index' nigh submit --output %a -- true
    submit --array 0,7 --output %A_%2a -- sh -c 'echo task $NIGH_ARRAY_INDEX'
    same "$(nigh logs -f "$JOB" | paste -sd ' ')" "==> job ${JOB}_0 <== task 0 ==> job ${JOB}_7 <== task 7"
    has "${JOB}_07" task 7
    JOB=$(nigh rerun "${JOB}_7")
    nigh wait "$JOB"
    cat ./*_07 >again
    has again task 7 task 7

    echo stale >live
    submit --hold --output live -- sh -c 'seq 5; $WORKLOAD hold go; echo 6'
    same "$(nigh logs "$JOB")" ''
    background "$PROGRAMS/nigh" logs -f "$JOB" >whole
    local first=$CHILD
    nigh resume "$JOB"
    eventually has whole 1 2 3 4 5
    background "$PROGRAMS/nigh" logs -f --tail 1 "$JOB" >part
    eventually has part 5
    stop_agent KILL
    start_agent
    touch go
    child_exits 0 "$first"
    child_exits 0
    has whole 1 2 3 4 5 6
    has part 5 6
}

@test "a job's file is opened and read with its user's rights, whoever asks" {
    share_programs
    start_agent --group 61000
    mkdir -m 1777 open
    (umask 077 && echo secret >secret)
    cd open
    refused 'permission denied' ann submit --output ../secret -- true
    refused 'permission denied' ann submit --output ../new -- true
    ann submit --for bob --output %j -- sh -c 'echo one; $WORKLOAD hold go; echo two'
    ann submit --for bob --output fixed -- echo three
    ann submit --hold --output swapped -- echo overwritten
    setpriv --reuid 61001 ln -s ../secret swapped
    ann resume 3
    exits 126 ann wait 3
    has ../secret secret

    background "$PROGRAMS/nigh" logs -f 1 >followed
    eventually has followed one
    touch go
    child_exits 0
    has followed one two
    same "$(stat -c %u 1) $(nigh logs --tail 1 1)" '61001 two'
    refused 'swapped.*permission denied' nigh logs 3

    ann wait 2
    start_gateway
    TOKEN=$(ann token create all --scope read)
    http 200 GET /v1/jobs/2/logs
    holds ".data_base64 == \"dGhyZWUK\" and .file == \"$T/open/fixed\"" "$T/body"
    http 404 GET /v1/jobs/3/logs
    grep 'symbolic link' "$T/body"
    TOKEN=$(ann token create bob --scope read --for bob)
    http 200 GET '/v1/jobs/1/logs?offset=4&stream=error'
    holds '.data_base64 == "dHdvCg=="' "$T/body"
    http 403 GET /v1/jobs/2/logs
    grep 'another subject' "$T/body"
}

@test "logs --tail counts the lines that are kept, across a cut" {
    configure users log-max=64K
    start_agent
    nigh submit -- seq 100000
    nigh submit -- printf 'a\n\nb'
    nigh wait 1,2
    nigh logs 1 >kept
    local after lines
    after=$(sed '1,/were cut here/d' kept | wc -l)
    for lines in 0 1 $((after - 1)); do
        cmp <(nigh logs --tail "$lines" 1) <(tail -n "$lines" kept)
    done
    # The line that marks the cut is not counted.
    for lines in "$after" $((after + 3)) 1000000; do
        cmp <(nigh logs --tail "$lines" 1 2>/dev/null) <(tail -n $((lines + 1)) kept)
    done
    cmp <(nigh logs -n 2 2) <(printf '\nb')
    refused 'tail' nigh logs --tail -1 1
}
