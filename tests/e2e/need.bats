#!/usr/bin/env bats
# Need that passes through dependencies, and to the holders of resources, memory and places under a cap.
# shellcheck disable=SC2016

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

# under_each_policy SCENE [OPTION...]: with a fresh agent each time, by default on one slot.
under_each_policy() {
    local policy
    for policy in adaptive context combined; do
        echo "under $policy"
        start_agent --slots 1 --policy "$policy" "${@:2}"
        "$1"
        end_agent
        discard_state
        rm -rf starts release.*
    done
}

# is ID STATE NEED [FROM]
is() {
    local from=null
    (($# < 4)) || from="\"$4\""
    job "$1" ".state == \"$2\" and .need == \"$3\" and .need_from == $from"
}

says() {
    local text
    text=$("${@:2}")
    [[ $text == *"$1"* ]] || fail "no \"$1\" in: $text"
}

chain() {
    context carol near
    submit_held --for carol
    started 1
    submit_held --for alice
    submit --for alice --after 2 -- true
    submit --for dave --after-any 3 -- true
    submit --for bob --after 4 -- true

    context bob in
    started 2
    job 2 '.proximity == "distant" and .need == "in" and .need_from == "job 3 depends on it" and .weight > 100'
    is 4 queued in 'job 5 depends on it'
    eventually is 1 frozen near

    context bob distant
    eventually job 2 '.need == "distant" and .need_from == null and .weight <= 100'
    context bob in
    release 2
    nigh wait 2 3 4 5
    job 2 '.need == null and .need_from == null and .in_at == null'
}

@test "need passes down a chain of --after and --after-any, and goes when its cause does" {
    under_each_policy chain
}

@test "list, show and why say where a need comes from, and nothing if it is the job's own" {
    start_agent --slots 1 --policy adaptive
    submit_held --for alice
    started 1
    for id in 1 2 3 4 5 6; do
        submit --for alice --after "$id" -- true
    done
    submit --for bob --after 7 -- true
    not grep -qE 'NEED|^Need|because' <(nigh list && nigh show 1 && nigh why 1)

    context bob in
    nigh list >listing
    grep -E '^ *1 +running +alice +distant +in .* job 2 depends on it +sh' listing
    grep -E '^ *2 +queued +alice +distant +in .* waiting for 1 earlier job; job 3 depends on it +true' listing
    nigh show 1 | grep -E '^Need:? +in \(job 2 depends on it\)$'
    says 'Its proximity is distant, but it counts as in under the adaptive policy, because job 7 depends on it.
  Job 7 is in because job 8 depends on it.
  Job 8 is for bob, and is in.' nigh why 6
    says 'Job 4 is in because job 5 depends on it.
  `nigh why 5` says why job 5 is needed.' nigh why 1
}

@test "a token for one subject learns the name of no other subject, nor of its jobs" {
    share_programs
    configure resources gpu=1
    start_agent --slots 1 --group "$GROUP"
    start_gateway
    submit_held --for alice --resource gpu=1
    started 1
    submit --for alice --after 1 -- true
    submit --for bob --after 2 -- true
    context bob in
    submit --for carol --resource gpu=1 -- true
    for reader in alice:jobs/{1,2}{,/why} carol:jobs/4{,/why} {alice,carol}:{jobs,overview}; do
        subject=${reader%:*}
        TOKEN=$(nigh token create "reader$BASHPID" --scope read --for "$subject")
        http 200 GET "/v1/${reader#*:}"
        cat body >>"$subject"
    done
    grep -q 'Job 2 is in because another job depends on it' alice
    not grep -iE 'bob|carol|job [34]|why [34]' alice
    grep -q 'It needs 1 gpu' carol
    not grep -iE 'alice|bob|job [123]' carol
}

# holder WHAT OPTION...: what the frozen job of a subject who is out holds, one that is in wants.
holder() {
    context alice distant
    submit_held --for alice "${@:2}"
    local held=$JOB
    started "$held"
    context alice out
    eventually state frozen "$held"
    submit --for bob "${@:2}" -- true
    eventually is "$held" running in "job $JOB wants $1 that it holds"
    says "held by job $held." nigh why "$JOB"
    says 'If it stays out, its window closes in' nigh why "$held"
    release "$held"
    nigh wait "$held" "$JOB"
}

holders() {
    context carol near
    submit_held --for carol
    context bob in
    context carol out
    nigh account set acme --running 1
    holder 'the gpu' --resource gpu=1
    holder memory --memory 200M
    holder "a place under the account's cap" --account acme
}

@test "the frozen holder of a resource, of memory or of a place under a cap runs for the job that wants it" {
    configure agent memory=300M
    configure resources gpu=1
    under_each_policy holders
}

strangers() {
    local option held
    ann context set bob proximity=in
    for option in --resource=gpu=1 --memory=200M; do
        context alice distant
        submit_held --for alice "$option"
        held=$JOB
        started "$held"
        context alice out
        eventually state frozen "$held"
        ann submit --for bob "$option" -- true
        eventually is "$held" running out
        job "$held" '.reason == "it holds something that another job wants"'
        not grep -iE "alice|job $held" <(ann why $((held + 1)))
        release "$held"
        ann wait $((held + 1))
    done
}

@test "another user's frozen holder is thawed, but gains no need, and neither learns of the other" {
    share_programs
    configure agent memory=300M
    configure resources gpu=1
    under_each_policy strangers --group "$GROUP"
}

@test "a holder that is thawed for another user divides the weight of that user's job" {
    share_programs
    configure resources gpu=1
    start_agent --slots 1 --policy context --group "$GROUP"
    submit_held --for alice --resource gpu=1
    started 1
    context alice out
    ann context set bob proximity=in
    ann submit --for bob -- sleep 6000
    eventually job 2 '.state == "running" and .weight == 1000'
    ann submit --for bob --resource gpu=1 -- true
    eventually job 1 '.state == "running" and .weight == 500'
    job 2 '.weight == 500'
    ann cancel 3
    eventually is 1 frozen out
    job 2 '.weight == 1000'
}

@test "no dependency carries need to another user's job" {
    share_programs
    start_agent --slots 1 --policy adaptive --group "$GROUP"
    ann submit --for alice -- sleep 6000
    submit_held --for alice
    context bob in
    ann context set bob proximity=in
    not ann submit --for bob --after 2 -- true
    submit --for bob --after 1 -- true
    job 1 '.need == "distant"'
    job 2 '.need == "distant"'
}

requeued() {
    submit_held --for alice --resource gpu=1 --preempt requeue
    started 1
    context bob in
    submit_held --for bob --resource gpu=1
    is 1 running distant
    context alice out
    started 2
    is 1 queued out
    context alice distant
    release 1 2
    nigh wait 1 2
    starts_are 1 2 1
}

@test "a holder with --preempt requeue gains no need, and frees its resource when it gives way" {
    configure resources gpu=1
    under_each_policy requeued
}

tidying() {
    submit_held --for alice
    started 1
    submit --after 1 -- true
    submit --after-any 1 -- true
    is 1 running distant
    context alice out
    eventually is 1 frozen out

    context bob in
    submit --for bob --after 2 -- true
    eventually is 1 running in 'job 2 depends on it'
}

@test "a plain job passes on no need of its own through a dependency, only that of what waits for it" {
    under_each_policy tidying
}

closing() {
    submit_held --for alice
    started 1
    submit --for alice --after 1 -- true
    submit --for bob --after 2 -- true
    submit_held --for alice
    submit --for bob --after-any 4 --after 3 -- true
    submit_held --for alice
    submit --after 6 -- true
    submit_held --for alice
    submit --for alice --after 8 -- true

    context alice closed
    eventually state cancelled 4 6 7 8 9
    job 1 '.state == "running" and .proximity == "closed" and .need == "distant"'
    is 2 queued distant 'job 3 depends on it'
    says 'It is cancelled once no open job of another subject depends on it' nigh why 1

    context bob out
    eventually job 1 '.state == "frozen" and .reason == "it is kept for job 2, which is out"'
    context bob closed
    eventually job 1 '.state == "cancelled" and .reason == "the window of alice closed"'
    state cancelled 2 3
}

@test "closed spares only what another subject's open job comes --after, and only for so long" {
    under_each_policy closing
}

@test "closed cancels a holder, and a spared job once the job that needed it is cancelled" {
    configure resources gpu=1
    start_agent --slots 2 --policy adaptive
    submit_held --for alice --resource gpu=1
    started 1
    submit_held --for alice
    context bob in
    submit --for bob --resource gpu=1 -- true
    submit --for bob --after 2 -- true
    context alice closed
    eventually state cancelled 1
    eventually is 2 running in 'job 4 depends on it'
    nigh cancel 4
    eventually job 2 '.state == "cancelled" and .reason == "the window of alice closed"'
    nigh wait 3
}

held_back() {
    submit_held --for alice --resource gpu=1
    started 1
    nigh pause 1
    nigh drain
    submit_held --for alice
    nigh pause 2
    submit_held --for alice
    context bob in
    submit --for bob --after 2,3 -- true
    submit --for bob --after 1 -- true
    eventually is 1 frozen in 'job 5 depends on it'
    is 2 queued in 'job 4 depends on it'
    is 3 queued in 'job 4 depends on it'

    nigh cancel 3 5
    nigh drain --off
    submit --for bob --resource gpu=1 -- true
    job 6 '.reason == "waiting for gpu=1"'
    job 1 '.state == "frozen" and .reason == "paused by hand"'
    says '`nigh resume 1`' nigh why 6
    starts_are 1
}

@test "need undoes no pause or drain" {
    configure resources gpu=1
    under_each_policy held_back
}

plain_ahead() {
    submit_held
    started 1
    submit_held
    submit_held
    context bob in
    submit --for bob --after 3 -- true
    started 3
    is 3 running in 'job 4 depends on it'
    release 3
    nigh wait 4
}

@test "need from a job with a window moves a plain job ahead of its user's others" {
    under_each_policy plain_ahead
}

late() {
    context carol near
    submit_held --for carol --estimate 1s
    submit_held --for dave --estimate 1s
    started 1
    submit_held --for bob --estimate 10h --when time=now..+5m
    started 3
    submit_held --for carol --estimate 1s
    job 3 '.state == "running" and .need == "in" and .frozen_s == 0'
    starts_are 1 3
    nigh cancel 1 2 3 4

    submit_held --for alice --estimate 10h
    started 5
    context alice in
    submit_held --for carol --estimate 1s
    submit_held --for dave --estimate 1s
    job 5 '.state == "running" and .frozen_s == 0'
    starts_are 1 3 5
}

@test "a job that is in takes the slot of a near one, and keeps it though it cannot be in time" {
    under_each_policy late
}

@test "a plain job has its share against one that is in" {
    sed 's/^turn *=.*/turn = 50ms/' "$PROGRAMS/policies/adaptive.conf" >brisk.conf
    not cmp -s brisk.conf "$PROGRAMS/policies/adaptive.conf"
    start_agent --slots 1 --policy "$T/brisk.conf"
    submit_held --for alice
    context bob in
    submit --for bob --after 1 -- true
    started 1
    submit -- true
    nigh wait 3
    eventually is 1 running in 'job 2 depends on it'
}

@test "a job that is needed now starts in a reserve pool" {
    configure 'pool usual' slots=1
    configure 'pool spare' slots=1 reserve=yes
    start_agent
    context carol in
    submit_held --for carol
    submit_held --for alice
    says 'a reserve, for jobs that are in' nigh why 2
    submit --for carol --after 2 -- true
    started 2
    job 2 '.pool == "spare" and .proximity == "distant"'
}

@test "a job that is needed now starts though its user is past the bound on frozen jobs" {
    configure agent frozen-max=1
    start_agent --slots 2
    submit_held --for carol
    submit_held --for carol
    started 1
    started 2
    context carol out
    submit -- true
    job 3 '.state == "queued" and (.reason | test("than their share"))'
    context bob in
    submit --for bob --after 3 -- true
    nigh wait 3 4
}

@test "need outlasts a restart, and so does the job that it spares" {
    configure resources gpu=1
    start_agent --slots 2 --policy adaptive
    submit_held --for alice
    submit_held --for carol --resource gpu=1
    started 1
    started 2
    context bob in
    submit --for alice --after 1 -- true
    submit --for bob --after 3 -- true
    submit --for bob --resource gpu=1 -- true
    context alice closed
    context carol out

    stop_agent KILL
    start_agent
    is 1 running in 'job 3 depends on it'
    is 3 queued in 'job 4 depends on it'
    eventually is 2 running in 'job 5 wants the gpu that it holds'
    release 1 2
    nigh wait 1 2 3 4 5
    starts_are 1 2 || starts_are 2 1
}
