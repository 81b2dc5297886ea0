#!/usr/bin/env bats
# Submit, Set, Rerun and StartTemplate in a fleet.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=../e2e/fleet.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet.bash"

setup_file() {
    fleet_setup
    host_make alder
    host_make birch
    printf '%s\n' "[user ${FLEET_USERS[bob]}]" 'jobs-max = 4' 'timeout-default = 1h' 'priority-max = 5' |
        tee -a "$FLEET/alder/nighd.conf" >>"$FLEET/birch/nighd.conf"
    printf '%s\n' '[resources]' 'gpu = 1' >>"$FLEET/alder/nighd.conf"
    agent_start birch --slots 4
    fleet_start alder birch
    eventually sql_is 2 'SELECT count(terms) FROM hosts'
    # A row in `gates` holds up each write to the table of that name.
    sql <<'SQL'
SET ROLE nigh;
CREATE TABLE gates (name text);
CREATE FUNCTION await_gate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    WHILE EXISTS (SELECT FROM nigh_data.gates WHERE name = TG_TABLE_NAME) LOOP
        PERFORM pg_sleep(0.02);
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER gate AFTER INSERT ON jobs EXECUTE FUNCTION await_gate();
CREATE TRIGGER gate AFTER INSERT ON revisions EXECUTE FUNCTION await_gate();
SQL
}

# hold_up TABLE COMMAND...: starts it, with its output in `out` and `err`, and returns once it waits at that gate.
hold_up() {
    sql "INSERT INTO gates VALUES ('$1')"
    "${@:2}" >out 2>err 3>&- &
    HELD=$!
    eventually sql_is 1 "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
}

open_gates() {
    sql 'DELETE FROM gates'
}

held_exits() {
    exits "$1" wait "$HELD"
}

ann() {
    on ann@alder "$@"
}

# shows ID JQ
shows() {
    on birch show --json "$1" | holds "$2"
}

# named_are COUNT NAME: rows of jobs, whether or not they are shown.
named_are() {
    sql_is "$1" "SELECT count(*) FROM jobs WHERE name = '$2'"
}

# lines COUNT NAME: a batch of held jobs with keys.
lines() {
    seq "$1" | sed "s/.*/{\"argv\": [\"true\"], \"hold\": true, \"name\": \"$2\", \"key\": \"$2&\"}/"
}

# stays PATTERN [USER@]HOST OPTION...
stays() {
    local id
    id=$(on "$2" submit --hold "${@:3}" -- true)
    ((id < 1000000000)) || fail "job $id went to the fleet"
    on "$2" why --json "$id" | grep -qE "outside the fleet: [^\"]*$1" || fail "$(on "$2" why "$id")"
    on "$2" cancel "$id"
}

@test "what can work only here stays, says why, and is refused with another --host" {
    local here
    install -d -m 1777 "$FLEET/shared-not"
    touch "$FLEET/shared-not/in"
    stays '--local' ann@alder --local
    stays 'fleet-root' alder
    stays 'its directory' ann@alder --chdir ../../shared-not
    stays 'its input' ann@alder --stdin "$FLEET/shared-not/in"
    stays 'its output' ann@alder --output "$FLEET/shared-not/out"
    stays '--pool' ann@alder --pool default --host alder
    (cd "$FLEET/shared-not" && stays 'its directory' ann@alder --chdir "$T")
    here=$(ann submit --local --hold -- true)
    stays "after job $here" ann@alder --after "$here"
    ann cancel "$here"
    truncate -s 33M large
    stays 'too large' ann@alder <large

    refused 'fleet-root' on alder submit --host birch -- true
    refused 'cannot leave this host: it has --pool' ann submit --host birch --pool default -- true
    refused '--host or --local' ann submit --host birch --local -- true
    refused 'stay on this host' ann run --host birch -- true
    same "$(ann run --host alder -- echo here)" here

    cd "$FLEET/shared-not"
    ann wait "$(ann submit --host birch -- touch made)"
    [[ -e made ]]
    refused 'an id of the fleet' ann submit --after 1000000000 -- true
    refused 'an id of the fleet' ann run --after 1-1000000000 -- true
}

@test "size is checked against the fleet's hosts, and a refused job takes no id" {
    local id
    id=$(ann submit --cpus 4 -- true)
    ann wait "$id"
    shows "$id" '.host == "birch"'
    refused 'wants 5 slots, and the fleet.s largest host has 4' ann submit --cpus 5 -- true
    refused 'wants 4 slots, and alder has 2' ann submit --cpus 4 --host alder -- true
    refused 'memory: the job wants' ann submit --memory 900T -- true
    refused 'no host of the fleet has the resource "tpu"' ann submit --resource tpu=1 -- true
    refused 'birch has no resource "gpu"' ann submit --resource gpu=1 --host birch -- true
    refused 'gpu=2.*has only 1' ann submit --resource gpu=2 -- true
    refused 'no one host has all' ann submit --resource gpu=1 --cpus 4 -- true
    refused 'that time passed' ann submit --begin 2020-01-01 -- true
    refused 'overwrite each other' ann submit --array 1-2 --output same -- true
    same "$(on ann@birch submit --resource gpu=1 -- true)" $((id + 1))
    ann wait $((id + 1))
}

@test "a user's limits and defaults hold, and jobs-max counts the whole fleet" {
    local id
    refused 'priority: yours may be at most 5' on bob@alder submit --priority 6 -- true
    id=$(on bob@alder submit --hold --key three --array 1-3 -- true)
    shows $((id + 1)) '.timeout_s == 3600'
    refused 'may have 4 unfinished jobs' on bob@birch submit --array 1-2 -- true
    on bob@birch submit --hold -- true
    refused 'may have 4 unfinished jobs' on bob@alder submit -- true
    same "$(on bob@birch submit --key three --array 1-3 -- true)" "$id"
    on bob@birch cancel --state queued
    on bob@birch wait "$(on bob@birch submit --array 1-4 -- true)"
}

@test "each kind of dependency works, on jobs that have ended too" {
    local good bad fetch parse
    good=$(ann submit -- true) bad=$(ann submit -- false)
    not ann wait "$good" "$bad"
    ann wait "$(ann submit --after "$good" --after-failure "$bad" --after-any "$good-$bad" --after-start "$bad" -- true)"
    parse=$(ann submit --after "$bad" -- true)
    eventually shows "$parse" '.state == "cancelled"'
    parse=$(ann submit --after-failure "$good" -- true)
    eventually shows "$parse" '.state == "cancelled"'
    refused 'no job 1999999999 of yours' ann submit --after 1999999999 -- true
    refused 'no job of yours is in' on bob@alder submit --after "$good-$bad" -- true

    fetch=$(ann submit --array 1-3%1 -- sh -c '[ $NIGH_ARRAY_INDEX != 2 ] || [ -e mended ]')
    parse=$(on ann@birch submit --array 1-3 --after-each "$fetch" -- true)
    not ann wait "$parse"
    shows "$parse" '.tasks.done == 2 and .tasks.cancelled == 1'
    ann wait "$(ann submit --after "${fetch}_3" -- true)"
    refused 'has no task 4' ann submit --array 4 --after-each "$fetch" -- true
    refused 'no array [0-9]+ of yours' on bob@alder submit --array 1 --after-each "$fetch" -- true
    refused 'which is not done; rerun both' ann rerun "$parse"
    touch mended
    mapfile -t copies < <(ann rerun "$fetch" "$parse")
    ann wait "${copies[@]}"
    shows "${copies[0]}" '.tasks.indices == "2" and .tasks.running_max == 1'
    shows $((copies[1] + 1)) ".after == [$((copies[0] + 1))]"

    ann clean "${fetch}_2"
    refused 'has been forgotten, and may have failed' ann submit --array 1-3 --after-each "$fetch" -- true
    refused 'no job' ann submit --after "${fetch}_2" -- true
    refused 'has been forgotten' ann rerun "$parse"
    ann wait "$(ann rerun --alone "$parse")"
}

@test "a key has one job though hosts race for it, until context cancels that" {
    local host id racers=()
    lines 3000 race >jobs.jsonl
    tac jobs.jsonl >reversed
    on ann@alder submit --batch jobs.jsonl >alder 3>&- &
    racers+=($!)
    on ann@birch submit --batch reversed >birch 3>&- &
    racers+=($!)
    for id in "${racers[@]}"; do
        wait "$id"
    done
    same "$(tac birch | md5sum)" "$(md5sum <alder)"
    named_are 3000 race
    ann cancel --name race

    id=$(ann submit --local --key mine -- true)
    same "$(ann submit --key mine -- true)" "$id"
    id=$(ann submit --key theirs --hold -- true)
    same "$(on ann@birch submit --key theirs --chdir / -- true)" "$id"
    printf '{"argv": ["true"], "key": "%s"}\n' theirs new >two.jsonl
    refused "job $id of the fleet has one of these keys" ann submit --chdir / --batch two.jsonl
    (($(on bob@birch submit --key theirs --chdir / -- true) < 1000000000))
    (($(ann submit --key theirs --local -- true) < 1000000000))
    ann cancel "$id"
    ann context set guest proximity=in
    id=$(ann submit --for guest --key wanted --hold -- true)
    for host in alder birch; do
        same "$(on "ann@$host" submit --for guest --key wanted -- true)" "$id"
    done
    eventually shows "$id" '.proximity == "in"'
    ann context set guest proximity=closed
    eventually shows "$id" '.state == "cancelled"'
    (($(ann submit --key wanted -- true) > id))
}

@test "a large batch is all or nothing, and what it had sent is cleaned away" {
    { lines 8000 large && echo '{"argv": ["true"], "cpus": 9}'; } >jobs.jsonl
    refused 'line 8001: cpus' ann submit --batch jobs.jsonl
    eventually named_are 0 large
    sql_is 0 'SELECT count(*) FROM reservations'

    lines 8000 large >jobs.jsonl
    hold_up jobs ann submit --batch jobs.jsonl
    sql_is t "SELECT first_reserved('ann') = first_reserved(NULL) AND first_reserved('bob') IS NULL"
    agent_stop alder KILL
    held_exits 1
    grep -q 'whether this was accepted' err
    open_gates
    sql_is 1 "UPDATE reservations SET expires_at = 'infinity' RETURNING 1"
    agent_start alder
    eventually sql_is 0 'SELECT count(*) FROM reservations'
    named_are 0 large

    # A host that dies for good holds its keys only until its reservation runs out.
    hold_up jobs on ann@birch submit --batch jobs.jsonl
    host_stop birch KILL
    held_exits 1
    open_gates
    sql 'UPDATE reservations SET expires_at = now()'
    same "$(ann submit --batch jobs.jsonl | sort -u | wc -l)" 8000
    named_are 8000 large
    host_start birch
    ann cancel --name large

    lines 3000 here >jobs.jsonl
    same "$(ann submit --local --batch jobs.jsonl | grep -cxE '[0-9]{1,4}')" 3000
    ann cancel --name here
}

@test "the later pieces of a large call hold up no other command" {
    sql 'CREATE TRIGGER gate AFTER INSERT ON arrays EXECUTE FUNCTION await_gate()'
    hold_up arrays ann submit --hold --array 1-8000 -- true
    ann list --name nothing
    open_gates
    held_exits 0
    sql 'DROP TRIGGER gate ON arrays'
    ann cancel "$(<out)"
}

@test "a lost answer is asked for again, and queues one job" {
    hold_up jobs ann submit --name committed -- true
    link_stop alder KILL
    open_gates
    eventually named_are 1 committed
    link_start alder
    held_exits 0
    sql_is "$(<out)" "SELECT id FROM jobs WHERE name = 'committed'"

    hold_up jobs ann submit --name crashed -- true
    postgres_stop immediate
    postgres_start postgres
    open_gates
    held_exits 0
    sql_is "$(<out)" "SELECT id FROM jobs WHERE name = 'crashed'"
    eventually on ann@birch wait "$(<out)"
}

@test "a submit fails at once and names --local, or says that its outcome is unknown" {
    hold_up jobs ann submit --name doubtful -- true
    link_stop alder KILL
    refused 'nigh-fleet is not running.*nothing was submitted, and --local' ann submit -- true
    held_exits 1
    grep -q 'it is unknown whether' err
    open_gates
    link_start alder

    sql "UPDATE fleet SET held = 'a test says so'"
    refused 'the fleet is held: a test says so.*--local' ann submit -- true
    sql 'UPDATE fleet SET held = NULL' "SELECT post('alder', 'host', '{}')"
    postgres_stop
    eventually refused 'nothing was submitted, and --local' ann submit -- true
    ann wait "$(ann submit --local -- true)"
    postgres_start postgres
    eventually ann submit -- true
    eventually on ann@birch submit -- true
}

@test "set keeps the local rules, and signs nothing that was altered" {
    local id here array
    id=$(ann submit --hold --env A=1 -- sh -c 'echo $A$B $NIGH_HOST >seen; until [ -e go ]; do sleep 0.02; done')
    here=$(ann submit --chdir / --hold -- true)
    on ann@birch set --json "$id" --env B=2 --host birch | holds ".[0].id == $id"
    ann set "$here" "$id" --name both
    same "$(ann list --ids --name both | xargs)" "$here $id"
    refused 'no job [0-9]+ of yours' on bob@alder set "$id" --priority 1
    refused 'birch has 4' ann set "$id" --cpus 5
    refused 'could not leave this host, since it has --pool' ann set "$id" --pool default
    refused 'could not leave this host, since its directory' ann set "$id" --unset host --chdir /
    refused 'stay on this host' ann set "$here" --host birch
    ann resume "$id"
    eventually grep -qx '12 birch' seen
    refused 'it has started, so its --cpus' ann set "$id" --cpus 2
    on alder set "$id" --timeout 1ms
    eventually shows "$id" '.state == "failed"'
    refused 'already ended' ann set "$id" --priority 1
    ann cancel "$here"
    touch go
    mapfile -t copies < <(ann rerun "$here" "$id")
    ((copies[0] < 1000000000 && copies[1] > id))
    eventually shows "${copies[1]}" '.ended_at'

    array=$(ann submit --hold --array 1-1000%1 -- true)
    ann set "$array" --array %2 --priority 3
    shows "$array" '.tasks.running_max == 2'
    sql "UPDATE jobs SET spec = replace(spec, 'true', 'evil') WHERE id = $array + 900"
    refused 'bad seal' ann set "$array" --priority 4
    shows $((array + 1)) '.priority == 3'
    eventually sql_is 0 'SELECT count(*) FROM revisions'
    sql "UPDATE jobs SET username = 'bob' WHERE id = $array + 1"
    refused 'bad seal' on bob@alder set $((array + 1)) --env A=b
    on alder cancel "$array"
    not on alder wait "$array"
    refused "bad seal|no job" ann rerun "$array"
    mapfile -t copies < <(ann rerun "${array}_[2-400]")
    ann wait "${copies[@]}"
    shows $((copies[0] - 1)) '.tasks.indices == "2-400" and .tasks.done == 399'
}

@test "rerun copies only what was named, whatever the database answers" {
    local mine other theirs
    mine=$(ann submit -- true) other=$(ann submit -- true) theirs=$(on bob@alder submit -- true)
    on alder wait "$mine" "$other" "$theirs"
    shows "$(on birch rerun "$theirs")" '.user == "bob"'
    sql 'ALTER FUNCTION nigh.call_find_originals RENAME TO honest'
    sql "CREATE FUNCTION nigh.call_find_originals(jsonb) RETURNS jsonb LANGUAGE sql RETURN '{\"ids\": [$other]}'::jsonb"
    refused 'which was not named' ann rerun "$mine"
    sql 'DROP FUNCTION nigh.call_find_originals' 'ALTER FUNCTION nigh.honest RENAME TO call_find_originals'
}

@test "set loses nothing to another set, and fails if the job starts first" {
    local id
    id=$(ann submit --hold -- sh -c 'touch started; until [ -e go ]; do sleep 0.02; done')
    hold_up revisions ann set "$id" --priority 7
    on ann@birch set "$id" --name second 3>&- &
    eventually sql_is 2 "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    open_gates
    held_exits 0
    wait $!
    shows "$id" '.priority == 7 and .name == "second"'

    hold_up revisions ann set "$id" --env TOO=late
    on ann@birch resume "$id"
    eventually test -e started
    open_gates
    held_exits 1
    grep -q 'has just started' err
    touch go
    ann wait "$id"
}

@test "a template's job goes where its directory lets it, and a token's limits hold" {
    local id other token
    ann template add wide --cpus 4 --allow after -- true
    id=$(ann template start wide --key once)
    same "$(ann template start wide --key once)" "$id"
    (($(ann template start wide --key once --for guest2) > id))
    on ann@birch wait "$id"
    (cd / && ann template add here -- true)
    (($(ann template start here) < 1000000000))

    token=$(ann token create web --scope start --for cleo --template wide)
    start() {
        on_run ann@alder busctl --address "unix:path=$FLEET/alder/socket" --json short call org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1 \
            WithToken s "{\"token\": \"$token\", \"method\": \"StartTemplate\", \"request\": {\"name\": \"wide\"$1}}"
    }
    other=$(start '' | jq '.data[0] | fromjson | .id')
    shows "$other" '.for == "cleo" and .id >= 1000000000'
    start ", \"after\": [$other]"
    refused 'no job' start ", \"after\": [$id]"
    refused 'priority' start ', "priority": 5'
    refused 'subject|cleo' start ', "for": "guest"'
}
