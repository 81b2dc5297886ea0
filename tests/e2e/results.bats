#!/usr/bin/env bats
# A job's result is kept as it was when the job ended, and no other bytes are served under its id.
# shellcheck disable=SC2016,SC2030,SC2031

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

start_all() {
    share_programs
    start_agent --group "$GROUP" "$@"
    start_gateway
    TOKEN=$(nigh token create all --scope read)
}

result_is() {
    http 200 GET "/v1/jobs/$1/result"
    same "$(<body)" "$2"
}

no_result() {
    http 404 GET "/v1/jobs/$1/result"
    grep -E -- "$2" body
}

# write_and_hold TEXT FILE [OPTION...]
write_and_hold() {
    submit "${@:3}" -- sh -c 'echo "$0" >"$1"; echo $NIGH_JOB_ID >>starts; exec $WORKLOAD hold release.$NIGH_JOB_ID' "$1" "$2"
    started "$JOB"
}

@test "each subject's token gets its own job's bytes, though the next job in the queue has the same path" {
    start_all --slots 1
    for who in al bo al bo al bo; do
        echo "{\"argv\": [\"sh\", \"-c\", \"echo $who \$NIGH_JOB_ID >out.txt\"], \"for\": \"$who\", \"result\": \"out.txt\"}"
    done | nigh submit --batch -
    nigh wait --all
    rm out.txt
    TOKEN=$(nigh token create al --scope read --for al)
    for id in 1 3 5; do
        result_is "$id" "al $id"
    done
    no_result 2 'no job 2'
    job 2 '.result_bytes == 5 and .result_error == null'
}

@test "a dependant, a cleanup and a restart leave the result as it was" {
    start_all
    submit --result out --cleanup 'echo cleanup >out' -- sh -c 'seq 500000 >out'
    submit --after 1 -- sh -c 'echo dependant >out'
    nigh wait --all
    stop_agent KILL
    start_agent
    http 200 GET /v1/jobs/1/result
    seq 500000 | cmp - body
}

@test "jobs that overlap with one file are refused, however it is spelled and however they end" {
    start_all --slots 8
    mkdir folder
    ln -s . here
    ln -s one link
    write_and_hold al one --result one
    write_and_hold bo one --result "$T/here/folder/../link"
    write_and_hold al two --result two
    write_and_hold bo two --chdir "$T/here" --result ./two
    write_and_hold cy folder/one --result folder/one
    nigh cancel 4
    release 1
    nigh wait 1
    exits 143 nigh wait 4
    no_result 1 'at the same time'
    nigh clean 1 4
    stop_agent KILL
    start_agent
    release 2 3 5
    nigh wait 2 3 5
    no_result 2 'at the same time'
    no_result 3 'at the same time'
    result_is 5 cy
    job 3 '.result_bytes == null and (.result_error | test("at the same time"))'
    same "$(ls state/logs)" 5.result
}

@test "a path that is set on a running job is compared with the jobs that have ended" {
    start_all
    submit_held
    started 1
    submit --result out -- sh -c 'echo bo >out'
    nigh wait 2
    nigh set 1 --result out
    release 1
    nigh wait 1
    no_result 1 'at the same time'
}

@test "a file that the job did not write is served only if no other job can have written it" {
    echo by hand >old
    start_all --slots 1
    submit --result old -- true
    printf '%s\n' '{"argv": ["sh", "-c", "echo bo >out"]}' '{"argv": ["true"], "result": "out"}' | nigh submit --batch -
    nigh wait --all
    result_is 1 'by hand'
    no_result 3 'did not write its file'
    nigh clean
    submit --result out -- true
    nigh wait 4
    no_result 4 'did not write its file'
}

@test "a job that ends while the agent is down keeps its result, unless that has changed since" {
    start_all
    write_and_hold first one --result one
    write_and_hold second two --result two
    pids=$(nigh list --json | jq '.[].pid')
    stop_agent KILL
    release 1 2
    for pid in $pids; do
        eventually test ! -e "/proc/$pid"
    done
    # A file's time is that of the last tick, so it is written until that is plainly later.
    touch ended
    eventually sh -c 'echo other >two; [ $(($(date -r two +%s%N) - $(date -r ended +%s%N))) -gt 500000000 ]'
    start_agent
    nigh wait 1 2
    result_is 1 first
    no_result 2 'changed after the job ended'
}

@test "NIGH_RESULT is each job's own, closed to other users, and needs no name" {
    start_all
    install -d -o 61001 home
    script='echo $NIGH_JOB_ID >"$NIGH_RESULT"; echo "$NIGH_RESULT" >path.$NIGH_JOB_ID; exec $WORKLOAD hold ../release.all'
    ann submit --chdir home -- sh -c "$script"
    NIGH_RESULT=$T/inherited ann submit --chdir home --result report.pdf -- sh -c "$script"
    eventually test -s home/path.1 -a -s home/path.2
    refused denied setpriv --reuid 61002 --regid 61002 --groups "$GROUP" cat "$(<home/path.1)"
    release all
    ann wait --all
    submit --retries 1 --retry-delay 0 -- sh -c 'test -e tried || { touch tried; echo half >"$NIGH_RESULT"; exit 1; }'
    submit -- sh -c 'echo root >"$NIGH_RESULT"'
    nigh wait 3 4
    no_result 3 'did not write'
    result_is 4 root
    TOKEN=$(ann token create all --scope read)
    result_is 1 1
    result_is 2 2
    grep -F 'filename="report.pdf"' head
    same "$(find state/outbox state-outbox -type f)" ''
}

@test "results count towards history-logs, and go with their jobs" {
    configure users history-logs=64K
    start_all --slots 1
    for size in 40K 40K 100K; do
        submit -- sh -c "head -c $size /dev/zero >\$NIGH_RESULT"
    done
    nigh wait --all
    no_result 1 'removed to keep within history-logs'
    http 200 GET /v1/jobs/2/result
    same "$(wc -c <body)" 40960
    no_result 3 'history-logs leaves room for 64'
    same "$(find state/outbox -type f -size 100k | wc -l)" 1
    nigh clean
    same "$(find state/logs state/outbox -type f)" ''
}

@test "a template's parameters go into the result, name and account, and cannot steer the result" {
    start_all
    mkdir out
    echo secret >out/private.txt
    nigh template add report --param who=text --param 'in=choice:.,out' --default in=out --result '{in}/{who}.txt' \
        --name 'for {who} {{who}}' --account 'a-{who}' -- sh -c '[ $0 = private ] || echo $0 >out/$0.txt' '{who}'
    nigh wait "$(nigh template start report who=al)"
    job 1 '.result == "out/al.txt" and .name == "for al {who}" and .account == "a-al"'
    result_is 1 al
    for who in ../secret a/b .hidden ''; do
        refused "names the result's file" nigh template start report "who=$who"
    done
    nigh wait "$(nigh template start report who=private)"
    no_result 2 'did not write its file'
    refused 'not declared' nigh template add typo --result '{month}.pdf' -- true
}

@test "a job that ended before results were kept is served where its file is still its own" {
    start_all
    submit --result own -- sh -c 'echo own >own'
    write_and_hold al reused --result reused
    release 2
    nigh wait 1 2
    write_and_hold al both --result both
    write_and_hold bo both --result ./both
    release 3 4
    nigh wait 3 4
    submit --result reused -- sh -c 'echo bo >reused'
    nigh wait 5
    end_agent
    /usr/bin/python3 -c 'import sqlite3; sqlite3.connect("state/nigh.db").executescript("DELETE FROM results")'
    rm state/logs/*.result
    start_agent
    result_is 1 own
    result_is 5 bo
    no_result 2 'changed after the job ended'
    no_result 3 'at the same time'
    nigh clean 3
    no_result 4 'at the same time'
    echo later >own
    result_is 1 own
}

@test "a token for one subject is not told how far that is from another" {
    start_all
    nigh context set al location=52.52,13.40
    nigh context set bo location=52.53,13.40
    submit_held --for al --when beside=bo,50m
    http 200 GET /v1/jobs/1/why
    grep 'km from' body
    TOKEN=$(nigh token create al --scope read --for al)
    for path in jobs jobs/1 jobs/1/why; do
        http 200 GET "/v1/$path"
        not grep 'km from' body
    done
}

@test "a token for one subject is not told which job its own gave way to" {
    start_all --slots 1
    submit_held --for al
    started 1
    context bo in
    submit_held --for bo
    eventually job 1 '.reason == "gave way to job 2"'
    TOKEN=$(nigh token create al --scope read --for al)
    for path in jobs jobs/1 jobs/1/why overview; do
        http 200 GET "/v1/$path"
        grep 'gave way to another job' body
    done
}

@test "a download is cut off, and its space freed, when the job is cleaned" {
    start_all
    submit -- sh -c 'head -c 50M /dev/zero >"$NIGH_RESULT"'
    nigh wait 1
    background bash -c 'set -o pipefail; curl -s --noproxy "*" -H "Authorization: Bearer $0" "$1/v1/jobs/1/result" |
        { head -c 1 >/dev/null; echo 1 >starts; $WORKLOAD hold release.1; cat >/dev/null; }' "$TOKEN" "$GATEWAY_URL"
    started 1
    nigh clean 1
    release 1
    child_exits 18
}

@test "a result that is finished by a process which outlives the main one is kept whole" {
    start_all
    submit --result out.gz -- bash -c 'seq 200000 > >(gzip -9 >out.gz)'
    nigh wait 1
    http 200 GET /v1/jobs/1/result
    seq 200000 | cmp - <(zcat <body)
}
