#!/usr/bin/env bats
# A fleet's dispatcher: its rebuild, hosts' leases, its reasons, and the size of the tables.

# shellcheck source=../e2e/fleet_dispatcher.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet_dispatcher.bash"

FLEET_LEASE=3s

setup_file() {
    local host
    fleet_setup
    for host in alder birch; do
        host_make "$host" 'stop-grace = 1h'
        printf '%s\n' '[user bob]' 'slots-max = 1' 'history = 5' >>"$FLEET/$host/nighd.conf"
    done
    fleet_start alder birch
}

# Has the dispatcher on alder, so that birch can be stopped.
lead_from_alder() {
    eventually sql_is t 'SELECT dispatcher_host() IS NOT NULL'
    [[ $(leader) != alder ]] || return 0
    link_stop birch
    eventually sql_is alder 'SELECT host FROM leader'
    link_start birch
}

unfinished_rows() {
    sql 'SELECT job, state, why, reason, host, n, attempt, failures, paused, stop, retry_at FROM states
         WHERE ended_at IS NULL ORDER BY job'
}

cancel_all() {
    sql "SELECT post('alder', 'cancel', jsonb_build_object('ids', jsonb_agg(job))) FROM states WHERE ended_at IS NULL"
    eventually sql_is 0 'SELECT count(*) FROM states WHERE ended_at IS NULL'
}

@test "a rebuild keeps pauses, stops, start times, retry delays and an array's cap" {
    local paused stopping later retried array before
    paused=$(put_held)
    stopping=$(put -- sh -c 'trap "" TERM; touch deaf; until [ -e go ]; do sleep 0.05; done; exit 1')
    later=$(put --delay 1h -- true)
    retried=$(put --retries 1 --retry-delay 1h -- false)
    array=$(put_held --array 1-3%1)
    comes_to "$paused" state running
    eventually test -e deaf
    on ann@birch pause "$paused"
    sql "SELECT post('alder', 'cancel', '{\"ids\": [$stopping]}')"
    comes_to "$paused" state,why 'frozen|paused'
    comes_to "$stopping" state,reason 'running|stopping: cancelled by hand'
    comes_to "$later" why begin
    comes_to "$retried" why,attempt,failures 'retry-delay|1|1'
    comes_to $((array + 1)) state running
    comes_to $((array + 3)) reason 'its array may run only 1 task'

    before=$(unfinished_rows)
    rebuild
    on ann@alder wait "$(put -- true)"
    same "$(unfinished_rows)" "$before"

    touch go "go.$paused" "go.$((array + 1))"
    comes_to "$stopping" state,why 'cancelled|cancelled'
    comes_to $((array + 2)) state running
    row_is $((array + 3)) state queued
    on ann@birch resume "$paused"
    comes_to "$paused" state,attempt 'done|1'
    on ann@birch set "$retried" --unset begin
    comes_to "$retried" state,attempt 'failed|2'
    cancel_all
}

@test "dependencies hold across a rebuild: on jobs that ended or were forgotten, and on an array with a failed task" {
    local good bad gate array on_forgotten on_array on_failure on_start
    good=$(put -- true) bad=$(put -- false) gate=$(put --hold -- true)
    # shellcheck disable=SC2016
    array=$(put --array 1-2 -- sh -c '[ "$NIGH_ARRAY_INDEX" = 2 ] || exit 1; until [ -e go ]; do sleep 0.05; done')
    comes_to "$good" state "done"
    comes_to "$bad" state failed
    comes_to $((array + 1)) state failed
    comes_to "$(put --after "$bad" -- true)" state,why,other "cancelled|dependency-failed|$bad"
    on_forgotten=$(put --after "$good,$gate" --after-failure "$bad" -- true)
    on_array=$(put --after "$array" -- true)
    on_failure=$(put --after-failure "$array" -- true)
    on_start=$(put --after-start "$gate" -- true)
    comes_to "$on_start" why dependency
    sql "SELECT forget_jobs('{$good, $bad, $((array + 1))}')"

    rebuild
    row_is "$on_forgotten" state queued
    row_is "$on_failure" state queued
    touch go
    on ann@alder resume "$gate"
    comes_to "$on_forgotten" state "done"
    comes_to "$on_start" state "done"
    comes_to "$on_failure" state "done"
    row_is "$on_array" state,why 'cancelled|dependency-failed'
}

@test "a new job does not run after one that failed and was forgotten before a dispatcher saw either" {
    local bad after
    bad=$(put -- false)
    comes_to "$bad" state failed
    sql "UPDATE leader SET epoch = epoch + 1, host = 'nobody', until = now() + '1 h'"
    after=$(put --after "$bad" -- true)
    sql "SELECT forget_jobs('{$bad}')"
    row_is "$after" state queued
    rebuild
    comes_to "$after" state,why 'cancelled|dependency-failed'
}

@test "timeouts use up retries, and a requeue does not" {
    local slow again
    slow=$(put --timeout 100ms --retries 1 --retry-delay 0 -- sleep 1000)
    again=$(put_held)
    comes_to "$slow" state,why,attempt 'failed|timeout|2'
    comes_to "$again" state running
    on_run ann@alder "$PROGRAMS/nigh-slurm" scontrol requeue "$again"
    comes_to "$again" state,attempt,failures 'running|2|0'
    cancel_all
}

@test "when a host's lease ends, a start that it never fetched is queued again, and only a job with retries is lost" {
    local stays moves unsent
    lead_from_alder
    agent_stop birch
    agent_start birch --slots 3
    stays=$(put_held --host birch) moves=$(put_held --host birch --retries 1 --retry-delay 0)
    comes_to "$stays" state running
    comes_to "$moves" state running
    link_stop birch KILL
    unsent=$(put_held --host birch)
    comes_to "$unsent" why,n 'starting|1'

    comes_to "$unsent" state,why,attempt,failures 'queued|no-host|0|0'
    comes_to "$moves" state,attempt,failures 'queued|1|1'
    rebuild
    row_is "$stays" state running
    sql_is "$stays" 'SELECT job FROM attempts'

    touch "go.$stays" "go.$unsent"
    link_start birch
    comes_to "$stays" state,attempt 'done|1'
    comes_to "$unsent" state,attempt,n 'done|1|2'
    comes_to "$moves" state,attempt 'running|2'
    same "$(grep -c "$unsent" starts)" 1
    cancel_all
}

@test "hosts get a whole lease after a time without a dispatcher" {
    local job
    lead_from_alder
    job=$(put_held --host birch --retries 1)
    comes_to "$job" state running
    link_stop birch
    link_stop alder
    sql "UPDATE fleet SET lease = '1 h'" "UPDATE hosts SET lease_until = now() - interval '1 day'" \
        "UPDATE leader SET since = now() - interval '1 day'"
    link_start alder
    on ann@alder wait "$(put --host alder -- true)"
    sql_is up "SELECT state FROM hosts WHERE name = 'birch'"
    link_start birch
    sql "UPDATE fleet SET lease = '$FLEET_LEASE'"
    touch "go.$job"
    comes_to "$job" state,attempt 'done|1'
}

@test "a job that no host can take says why, and one that every host refuses fails in their words" {
    local wide homeless pending
    wide=$(put --hold -- true)
    sql "UPDATE jobs SET spec = '{\"argv\": [\"true\"], \"cpus\": 64}' WHERE id = $wide" \
        "SELECT post('alder', 'revised', '{\"ids\": [$wide]}'), post('alder', 'resume', '{\"ids\": [$wide]}')"
    comes_to "$wide" why,reason 'no-host|it needs 64 CPUs, which is more than any host has'
    on ann@birch why "$wide" | grep -F 'more than any host has'

    homeless=$(put --chdir "$T/missing" -- true)
    comes_to "$homeless" "state, attempt, reason LIKE 'every host%$T/missing%'" 'failed|0|t'
    on ann@birch why "$homeless" | grep -F 'It never ran.'

    # A refusal is remembered, so that birch is the only one to be asked afterwards.
    on alder host drain birch
    pending=$(put --chdir "$T/late" -- true)
    comes_to "$pending" "refusals ? 'alder', reason LIKE '%draining%'" 't|t'
    rebuild
    on ann@birch why "$pending" | grep -F 'Host alder refused it'
    mkdir late
    on alder host drain birch --off
    comes_to "$pending" state,host,n 'done|birch|2'
    cancel_all
}

@test "nothing starts while the fleet is held, and cancelling goes on" {
    local kept dropped
    kept=$(put --hold -- true) dropped=$(put --hold -- true)
    sql "UPDATE fleet SET held = 'a test'" "SELECT post('alder', 'resume', '{\"ids\": [$kept]}')" \
        "SELECT post('alder', 'cancel', '{\"ids\": [$dropped]}')"
    comes_to "$dropped" state cancelled
    row_is "$kept" 'state, n, paused, coalesce(reason, standstill())' 'queued|0|f|the fleet is held: a test'
    sql 'UPDATE fleet SET held = NULL'
    comes_to "$kept" state "done"
}

@test "a user's cap holds over all hosts, why tells what is ahead, and run times are stored" {
    local second array
    on bob@alder submit -- sleep 1000
    second=$(on bob@birch submit -- sleep 1000)
    comes_to "$second" reason 'its user may hold only 1 slot'
    array=$(put --array 1-10 -- sleep 1000)
    eventually sql_is 5 "SELECT count(*) FROM states WHERE state = 'running'"
    on ann@birch why "$((array + 10))" --json | holds ".ahead.waiting == 5 and .ahead.first[0] == $((array + 5))"
    cancel_all

    on ann@alder wait "$(put --kind learned -- true)"
    eventually sql_is 1 "SELECT count(*) FROM models WHERE username = 'ann' AND name = 'learned'"
    link_stop birch
    rebuild
    put --kind learned --host birch -- true
    eventually sql_is t "SELECT bool_or((body::jsonb #> '{items,0,estimate_usec}')::bigint > 0) FROM orders"
    link_start birch
    cancel_all
}

@test "no row or message, however it is made, stops the dispatcher" {
    local epoch body kind id=2000000000
    epoch=$(sql 'SELECT epoch FROM leader')
    for body in null '[]' '{"first": 1, "last": 9007199254740992}' '{"first": 9, "last": -1}' '{"id": 1e400}' \
        '{"ids": [-1, 0, "x", 9223372036854775807], "id": "x"}' '{"sealed": [["[]", 1], null], "local": {"slots": -1}}'; do
        for kind in submitted reports host cancel pause resume requeue revised needed array context nonsense; do
            echo "SELECT post('alder', '$kind', '$body');"
        done
    done | sql >/dev/null
    forge $((++id)) '[]'
    forge $((++id)) '{"argv": ["true"], "array-id": 1}'
    forge $((++id)) '{"argv": ["true"], "service": "x"}'
    forge $((++id)) '{"argv": ["true"], "pool": "x"}'
    forge $((++id)) "{\"argv\": [\"true\"], \"after\": [$((id + 1))]}"
    forge $((++id)) "{\"argv\": [\"true\"], \"array-id\": $((id + 9))}"
    forge $((++id)) '{"argv": ["true"], "when": ["activity=walking"]}'
    sql "INSERT INTO states (job) VALUES ($((id + 1)))" \
        "INSERT INTO states (job, state, n, attempt, host) VALUES ($((id + 2)), 'running', -5, -5, repeat('é', 99))" \
        "INSERT INTO states (job, state) VALUES ($((id + 3)), 'done')"
    eventually sql_is 6 "SELECT count(*) FROM states WHERE job > 2000000000 AND job < $id AND state = 'failed' AND reason LIKE '%not valid%'"
    eventually sql_is 0 'SELECT count(*) FROM inbox'
    sql_is "$epoch" 'SELECT epoch FROM leader'

    sql "INSERT INTO hosts (name, role, state, terms, lease_until) VALUES
         ('odd', 'odd', 'up', '{\"slots\": 1e400}', 'infinity'), (repeat('é', 99), 'long', 'up', '[]', NULL)" \
        "INSERT INTO models VALUES ('ann', 7, 'x', 'x'), ('ann', 0, 'y', '\\x01ff')"
    rebuild
    eventually sql_is 0 'SELECT count(*) FROM states WHERE ended_at IS NULL'
    sql "DELETE FROM hosts WHERE role IN ('odd', 'long')" "SELECT post('alder', 'host', '{}')" \
        "SELECT forget_jobs(array_agg(job)) FROM states WHERE job > 2000000000"
    on ann@alder wait "$(put -- true)"
}

@test "a large array is loaded and cancelled in slices, under one dispatcher, and what comes after it waits for all of it" {
    local epoch array after
    epoch=$(sql 'SELECT epoch FROM leader')
    array=$(put --array 1-20000 --hold -- true)
    after=$(put --after-any "$array" -- true)
    on ann@alder wait "$(put -- true)"
    on ann@alder cancel "${array}_[1-19999]"
    row_is "$after" state queued
    on ann@alder resume "${array}_20000"
    comes_to "$after" state "done"
    sql_is 19999 "SELECT count(*) FROM states WHERE job > $array AND job < $after AND state = 'cancelled'"
    sql_is "$epoch" 'SELECT epoch FROM leader'
    sql_is t 'SELECT max(round) - min(round) + 1 = count(*) FROM news'
}

@test "pruning keeps each user's history and what wait needs, and drops old origins, arrays and news" {
    local array live last _
    array=$(on_run bob@alder env ONCE=1 "$PROGRAMS/nigh" submit --array 1-3 -- false)
    comes_to $((array + 3)) state failed
    live=$(on bob@alder submit --hold -- true)
    for _ in 1 2 3 4 5 6; do
        last=$(on bob@alder submit -- true)
        on bob@alder wait "$last"
    done
    sql_as alder "SELECT nigh.prune('{}')"
    row_is $((array + 1)) state failed

    sql "INSERT INTO announcements VALUES ($((last - 5)), 'alder', 0, 'alder', 'waiting')"
    sql "UPDATE ends SET at = at - interval '1 h'" "UPDATE news SET at = at - interval '1 h'" \
        "UPDATE origins SET used_at = used_at - interval '1 h'"
    until [[ $(sql_as alder "SELECT nigh.prune('{}')->'more'") == false ]]; do :; done
    row_is $((last - 5)) state "done"
    # The dispatcher's host does this one by itself.
    sql "UPDATE announcements SET cleanup = 'done'"
    eventually sql_is "$live,$((last - 4)),$((last - 3)),$((last - 2)),$((last - 1)),$last" \
        "SELECT string_agg(id::text, ',' ORDER BY id) FROM jobs WHERE username = 'bob'"
    sql_is 0 "SELECT count(*) FROM arrays WHERE id = $array"
    sql_is t 'SELECT (SELECT count(*) FROM origins) = (SELECT count(DISTINCT origin) FROM jobs)'
    sql_is 1 'SELECT count(*) FROM news'
    on bob@alder resume "$live"
    exits 1 on bob@birch wait --all
}

@test "a removed host's jobs are lost, or run elsewhere once its lease is over" {
    local lost moves
    lead_from_alder
    on alder host drain alder
    lost=$(put_held) moves=$(put_held --retries 1 --retry-delay 0)
    comes_to "$lost" state,host 'running|birch'
    comes_to "$moves" state,host 'running|birch'
    on alder host drain alder --off
    link_stop birch KILL
    sql "UPDATE hosts SET state = 'removed', lease_until = now() + '1 h' WHERE name = 'birch'" "SELECT post('alder', 'host', '{}')"
    comes_to "$lost" state,reason 'lost|its host birch was removed from the fleet'
    rebuild
    row_is "$moves" state,host 'running|birch'
    sql "UPDATE hosts SET lease_until = now() + '0.2 s' WHERE name = 'birch'" "SELECT post('alder', 'host', '{}')"
    comes_to "$moves" state,host,attempt 'running|alder|2'
    cancel_all
}

@test "brief jobs are sent ahead, and those behind one that turns out to be long are handed back and run once" {
    local slow behind
    # A busy machine could not be relied on to run anything briefly, so the host's reports say that it did.
    sql "CREATE FUNCTION hasten() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN
             NEW.body := regexp_replace(NEW.body::text, '\"run_usec\": [0-9]+', '\"run_usec\": 2000', 'g'); RETURN NEW; END \$\$;
         CREATE TRIGGER hasten BEFORE INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION hasten()"
    on ann@alder wait "$(put --kind brief --array 1-40 -- true)"
    sql 'DROP FUNCTION hasten CASCADE'

    # shellcheck disable=SC2016
    slow=$(put --kind brief --host alder --array 1-8 -- sh -c 'echo "$NIGH_JOB_ID" >>ahead; until [ -e go.ahead ]; do sleep 0.05; done')
    behind=$((slow + 8))
    comes_to "$behind" state,n,attempt,why 'queued|1|0|'
    touch go.ahead
    on ann@alder wait "$slow"
    row_is "$behind" state,n,attempt 'done|2|1'
    same "$(sort ahead)" "$(seq $((slow + 1)) "$behind")"
}
