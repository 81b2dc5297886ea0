#!/usr/bin/env bats
# A host runs what the fleet's dispatcher has ordered, and nothing else. tests/fleet/attempts.bats has the failures.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=fleet_attempts.bash
source "$BATS_TEST_DIRNAME/fleet_attempts.bash"

setup_file() {
    fleet_setup
    fleet_start alder birch
    copy_orders
}

@test "a job comes back to its host for a retry, and stays out of that host's own jobs and ids" {
    id=$(on ann@alder submit --host birch --retries 1 --retry-delay 0 --output 'out.%j' -- \
        sh -c 'echo "$NIGH_JOB_ID $NIGH_ATTEMPT $NIGH_HOST $(id -un)"; test "$NIGH_ATTEMPT" = 2')
    on ann@alder wait "$id"
    same "$(<"out.$id")" "$id 1 birch ann"$'\n'"$id 2 birch ann"

    host_stop birch KILL
    host_start birch
    same "$(on ann@birch submit --local -- true)" 1
    same "$(on ann@birch list --ids | xargs)" "1 $id"
}

@test "a job row that was altered, forged or copied starts nothing" {
    genuine=$(send --hold --host birch)
    for change in "spec = replace(spec, 'echo', 'echo altered')" "username = 'bob'" "seal = repeat('0', 64)" \
        "(spec, seal) = (SELECT spec, seal FROM jobs WHERE id = $genuine)" \
        "origin = (SELECT origin FROM jobs ORDER BY id LIMIT 1)"; do
        id=$(send --hold --host birch)
        sql "UPDATE jobs SET $change WHERE id = $id"
        on alder resume "$id"
        handed_back birch "$id" seal
    done
    on ann@alder resume "$genuine"
    on ann@alder wait "$genuine"
    started_are "$genuine.1@birch"
}

@test "an order that was replayed, renumbered, altered or copied to another host starts nothing" {
    id=$(send --host birch)
    on ann@alder wait "$id"
    order="FROM copies WHERE body LIKE '%$id%' ORDER BY number LIMIT 1"
    for forgery in "birch:number, body" "birch:number + 1000, body" "birch:number + 1001, replace(body, '\"n\":1', '\"n\":2')" \
        "birch:number + 1002, 'no JSON'" "alder:number + 1000, body"; do
        host=${forgery%%:*}
        sql "INSERT INTO attempts VALUES ($id, 1, '$host') ON CONFLICT (job) DO UPDATE SET host = '$host';
            INSERT INTO orders SELECT '$host', ${forgery#*:}, seal $order ON CONFLICT DO NOTHING; SELECT ring('$host')" >/dev/null
        eventually sql_is 0 'SELECT count(*) FROM orders'
    done
    sql "DELETE FROM attempts WHERE job = $id"
    grep -q 'no dispatcher sealed it' "$FLEET/alder/agent.log"
    same "$(grep -c 'no dispatcher sealed it' "$FLEET/birch/agent.log")" 3
    started_are "$id.1@birch"
}

@test "a host cannot report another host's attempt" {
    send_lasting --host birch
    reports=$(sealed_reports alder '[{"job": '"$JOB"', "n": 1, "is": "ended", "outcome": "failure", "run_usec": 1}]')
    sql_as alder "SELECT nigh.sync('{\"seen\": 0, \"reports\": $reports}')" >/dev/null
    eventually sql_is 0 'SELECT count(*) FROM inbox'
    stands "$JOB" running
    touch release
    on ann@alder wait "$JOB"
}

@test "a host hands back a job whose directory or user it lacks, and that is no attempt" {
    id=$(send --host birch --chdir absent)
    handed_back birch "$id" 'cannot enter the directory .*absent'

    grep -v '^bob:' "$FLEET/birch/passwd" >accounts
    cat accounts >"$FLEET/birch/passwd"
    id=$(on bob@alder submit --host birch -- true)
    handed_back birch "$id" bob
}
