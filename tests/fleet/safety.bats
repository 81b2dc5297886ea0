#!/usr/bin/env bats
# What could make a job run twice at once, cross from one user to another, or let one user stop a host.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=../e2e/fleet_attempts.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet_attempts.bash"
# shellcheck source=../e2e/fleet_views.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet_views.bash"

export FLEET_LEASE=20s

setup_file() {
    fleet_setup
    fleet_start alder birch
    # The first two ids, which the last test's fleet gives out again.
    on ann@alder submit --host birch --cleanup 'touch "$PWD/cleaned"' -- true
    on ann@alder submit --host birch -- echo private
    on ann@alder wait --all
    eventually test -e cleaned
}

teardown() {
    touch release
    [[ -n ${BATS_TEST_COMPLETED-} ]] || fleet_logs 6
}

requeue() {
    on_run ann@alder "$PROGRAMS/nigh-slurm" scontrol requeue "$1"
}

@test "the children of a job that may be retried die with its keeper, also after an upgrade" {
    id=$(on ann@alder submit --host birch --retries 1 --retry-delay 0 -- sh -c \
        'test "$NIGH_ATTEMPT" = 2 || { sleep 600 & echo $! >child; wait; }')
    eventually test -s child
    host_stop birch
    mkdir "$FLEET/upgraded"
    cp -rL "$PROGRAMS"/{nigh,nighd,nigh-*,policies} "$FLEET/upgraded"
    PROGRAMS=$FLEET/upgraded agent_start birch
    grep -q 'replaced its program' "$FLEET/birch/state/keeper.log"
    not process_ended "$(<child)"

    agent_stop birch KILL
    keeper_stop birch KILL
    eventually process_ended "$(<child)"
    host_start birch
    on ann@alder wait "$id"
}

@test "a job that nothing fences does not run again when its host is removed, even if it was requeued or given retries" {
    host_join cedar
    eventually host_stands cedar up
    for host in alder birch; do
        on alder host drain "$host"
    done
    mkdir -m 777 other
    cd other
    send_lasting
    requeued=$JOB
    cd "$T"
    send_lasting
    host_stop cedar KILL
    for host in alder birch; do
        on alder host drain "$host" --off
    done
    on ann@alder set "$JOB" --retries 1 --retry-delay 0
    requeue "$requeued"
    on alder host remove cedar
    for id in "$JOB" "$requeued"; do
        eventually sql_is 'lost|1' "SELECT state, attempt FROM states WHERE job = $id"
        explains "$id" 'may still be running'
    done
    touch other/release
}

@test "a host fetches large jobs a few at a time" {
    copy_orders
    head -c 2000000 /dev/urandom >input
    link_stop birch
    ids=()
    for tail in 1 2 3; do
        ids+=("$({ cat input && echo "$tail"; } |
            on ann@alder submit --host birch --hold --stdin - --cleanup "touch $T/cleaned.$tail" -- true)")
    done
    on ann@alder cancel "${ids[@]}"
    eventually sql_is 3 "SELECT count(*) FROM orders WHERE host = 'birch'"
    sql_is '2|true' "SELECT jsonb_array_length(r->'orders'), r->'more' FROM fetch_orders('birch', '{\"seen\": 0}') r"
    link_start birch
    for tail in 1 2 3; do
        eventually test -e "cleaned.$tail"
    done
    id=$(head -c 9000000 /dev/zero | on ann@alder submit --stdin - -- true)
    explains "$id" 'stays on this host.*too large to travel'
}

@test "a new dispatcher loads jobs with long commands a few at a time" {
    python3 -c 'print(("{\"argv\": [\"true\"" + (", \"" + "x" * 100000 + "\"") * 10 + "], \"hold\": true}\n") * 12, end="")' >lines
    mapfile -t ids < <(on ann@alder submit --batch lines)
    same "${#ids[@]}" 12
    IFS='|' read -r host epoch < <(sql 'SELECT host, epoch FROM leader')
    same "$(sql_as "$host" "SELECT count(*) FROM nigh.leader_jobs(
        '{\"epoch\": $epoch, \"ranges\": [[${ids[0]}, ${ids[11]}, 100]], \"most_bytes\": 2500000}')")" 3
    sql 'SELECT depose()'
    on ann@alder cancel "${ids[@]}"
    for id in "${ids[@]}"; do
        eventually stands "$id" cancelled
    done
}

@test "a subject's job is counted once on the host that runs it" {
    on ann@birch context set carol proximity=in
    send_lasting --host birch --for carol
    for host in alder birch; do
        same "$(on "ann@$host" context show carol --json | jq '.. | .jobs? // empty')" 1
    done
}

@test "labels of any bytes and length leave the dispatcher and the host at work" {
    label=$'\xff\xc3"\\'$(head -c 760 /dev/urandom | base64 -w0)
    epoch=$(sql 'SELECT epoch FROM leader')
    ids=()
    for program in true "/$label"; do
        ids+=("$(on ann@alder submit --name "$label" --kind "$label" --account "$label" --for "$label" --notify true \
            -- "$program")")
    done
    on ann@birch context set "$label" proximity=in
    eventually stands "${ids[0]}" 'done'
    eventually stands "${ids[1]}" failed
    eventually sql_is t 'SELECT count(*) > 0 FROM models WHERE length(name) > 1000'
    sql_is "$epoch" 'SELECT epoch FROM leader'
}

@test "a number that no host can parse in one host's terms does not stop submissions" {
    run sql_as birch "SELECT nigh.sync('{\"terms\": {\"resources\": {\"gpu\": 1e400}}}')"
    [[ $output == *'out of range'* ]]
    on alder host list
    sql "INSERT INTO hosts (name, role, state, version, terms)
         VALUES ('odd', 'odd', 'invited', '1', '{\"slots\": 1e400, \"resources\": {\"gpu\": 1e400}}')"
    on ann@alder wait "$(send --host birch)"
    sql "DELETE FROM hosts WHERE name = 'odd'"
}

# forge_requeue ID
forge_requeue() {
    sql "SELECT post('alder', 'requeue', '{\"ids\": [$1], \"permitted\": {\"$1\": true}}')"
}

# queue_again ID [ASSIGNMENTS]
queue_again() {
    sql "UPDATE states SET state = 'queued', ended_at = NULL ${2:+, $2} WHERE job = $1" \
        "SELECT post('alder', 'submitted', '{\"first\": $1, \"last\": $1}')"
}

# fails_with ID PATTERN
fails_with() {
    eventually stands "$1" failed
    explains "$1" "$2"
}

# attempts_were ID NUMBER...: on all hosts together.
attempts_were() {
    same "$(sed -n "s/^$1\.\(.*\)@.*/\1/p" starts | xargs)" "${*:2}"
}

@test "a job that has ended starts nowhere when its row is set back to queued" {
    id=$(send)
    on ann@alder wait "$id"
    sql "CREATE TABLE ended AS SELECT * FROM states WHERE job = $id"
    queue_again "$id" 'attempt = 0, n = 0, host = NULL, facts = NULL'
    fails_with "$id" 'had already ended'

    # Each of these meets a dispatcher that has not seen the job.
    for forgery in 'e.attempt, e.n, e.host, e.facts|permit only 1' '0, e.n, e.host, e.facts|not valid' \
        '0, 0, e.host, NULL|not valid'; do
        sql "SELECT depose();
             UPDATE states s SET (state, ended_at, attempt, n, host, facts) = ('queued', NULL, ${forgery%|*})
             FROM ended e WHERE s.job = e.job"
        fails_with "$id" "${forgery#*|}"
    done
    attempts_were "$id" 1
}

@test "only a requeue that an agent has sealed for that job gives it another attempt" {
    send_lasting
    first=$JOB
    for attempt in 2 3; do
        requeue "$first"
        eventually test -s "process.$attempt"
    done
    sql "UPDATE jobs SET requeues = jsonb_set(requeues, '{0}', '9') WHERE id = $first"
    run requeue "$first"
    [[ $output == *'requeues was altered'* ]]
    sql "UPDATE jobs SET requeues = jsonb_set(requeues, '{0}', '2') WHERE id = $first"
    forge_requeue "$first"
    fails_with "$first" 'attempt 4 was ordered.*permit only 3'
    attempts_were "$first" 1 2 3

    rm process.*
    send_lasting
    sql "UPDATE jobs SET (requeues, allowed) = (SELECT requeues, requeues FROM jobs WHERE id = $first) WHERE id = $JOB"
    forge_requeue "$JOB"
    fails_with "$JOB" 'permit only 1'
    attempts_were "$JOB" 1
}

@test "a requeue of an array permits its started tasks, and a job keeps the attempt that it was queued for" {
    # So large that the agent is sent one task at a time.
    mapfile -t padding < <(head -c 1010000 /dev/zero | tr '\0' x | fold -w 101000)
    array=$(on ann@alder submit --array 1-2 -- sh -c "$NOTE_START"'; until test -e release; do sleep 0.05; done' "${padding[@]}")
    for attempt in 1 2; do
        for task in 1 2; do
            eventually grep -q "^$((array + task))\.$attempt@" starts
        done
        ((attempt == 2)) || call ann@alder Requeue "{\"ids\": [$array]}"
    done
    touch release
    on ann@alder wait "$array"

    id=$(on ann@alder submit --retries 2 --retry-delay 1h -- sh -c "$NOTE_START; false")
    eventually sql_is retry-delay "SELECT why FROM states WHERE job = $id"
    on ann@alder set "$id" --retries 0 --delay 1ms
    eventually stands "$id" failed
    attempts_were "$id" 1 2
}

@test "a job with --preempt requeue starts again each time that it gives way" {
    id=$(on ann@alder submit --preempt requeue --for outing -- sh -c "$NOTE_START; exec sleep 600")
    for attempt in 1 2 3; do
        on ann@alder context set outing proximity=in
        eventually grep -q "^$id\.$attempt@" starts
        on ann@alder context set outing proximity=out
        eventually sql_is "queued|$attempt" "SELECT state, attempt FROM states WHERE job = $id"
    done
    on ann@alder cancel "$id"
}

@test "a report that its host has not sealed neither ends a job nor starts it elsewhere" {
    send_lasting
    IFS='|' read -r host n < <(sql "SELECT host, n FROM attempts WHERE job = $JOB")
    for claim in '"handed-back", "for_good": true' '"ended", "outcome": "stopped"' '"ended", "outcome": "success"'; do
        list="[{\"job\": $JOB, \"n\": $n, \"is\": $claim}]"
        sql "SELECT post('$host', 'reports', '{\"items\": $list, \"sealed\": [$list,
                 $(sealed_reports "$host" '[]' | jq -c --arg list "$list" '.[0] = $list'),
                 $(sealed_reports "$([[ $host == alder ]] && echo birch || echo alder)" "$list")]}')"
    done
    eventually sql_is 0 'SELECT count(*) FROM inbox'
    sql_is "running|$n" "SELECT state, n FROM states WHERE job = $JOB"

    # A host's own word gets a job no further attempt either.
    list="[{\"job\": $JOB, \"n\": $n, \"is\": \"ended\", \"outcome\": \"stopped\"}]"
    sql "SELECT post('$host', 'reports', '{\"sealed\": [$(sealed_reports "$host" "$list")]}')"
    fails_with "$JOB" 'permit only 1'
    attempts_were "$JOB" 1
}

@test "another user's job with the same id cannot change one that runs" {
    id=$(on bob@alder submit --host birch --hold --env PLANTED=yes -- true)
    on bob@alder cancel "$id"
    sql "CREATE TABLE planted AS SELECT * FROM jobs WHERE id = $id"
    on bob@alder clean "$id"
    sql "UPDATE next_id SET id = $id" 'SELECT depose()'
    send_lasting --host birch
    same "$JOB" "$id"

    # The dispatcher is shown ann's name with bob's seal, and the host then all of bob's row.
    link_stop birch
    sql 'UPDATE jobs j SET (spec, origin, seal) = (p.spec, p.origin, p.seal) FROM planted p WHERE j.id = p.id' \
        "SELECT post('alder', 'revised', '{\"ids\": [$id]}')"
    eventually sql_is 1 "SELECT count(*) FROM orders WHERE host = 'birch' AND body ~ 'revise'"
    sql "UPDATE jobs SET username = 'bob' WHERE id = $id"
    link_start birch
    eventually grep -q "$id.*keeps its earlier terms.*a job of bob" "$FLEET/birch/agent.log"
}

@test "in another fleet, a job gets neither the log nor the directory of the one that had its id" {
    on birch fleet leave --force
    link_stop birch
    sql 'CREATE DATABASE second OWNER nigh'
    on birch fleet init "${FLEET_URL/\/nigh\?//second?}" --host birch
    link_start birch
    eventually on ann@birch submit --hold --cleanup 'touch "$PWD/cleaned"' -- true
    same "$(on bob@birch submit --hold --notify 'touch "$PWD/notified"' --notify-on end -- true)" 1000000001
    grep -rqa private "$FLEET/birch/state/logs"
    on birch cancel 1000000000 1000000001
    eventually test -e cleaned
    eventually test -e notified
    not grep -rqa private "$FLEET/birch/state/logs"
}
