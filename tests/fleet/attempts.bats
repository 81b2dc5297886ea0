#!/usr/bin/env bats
# A host's attempts through fences, hand-backs, kills and lost stores.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=../e2e/fleet_attempts.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet_attempts.bash"

FLEET_LEASE=3s

setup_file() {
    fleet_setup
    host_make alder
    host_make birch 'host-speed = 2.5' 'host-price = 7'
    printf '%s\n' '[user bob]' 'timeout-max = 1h' >>"$FLEET/birch/nighd.conf"
    fleet_start alder birch
    copy_orders
}

teardown() {
    touch release
    [[ -n ${BATS_TEST_COMPLETED-} ]] || fleet_logs 6
    fleet_runs "$FLEET/postgres.pid" || postgres_start
    for host in alder birch; do
        fleet_runs "$FLEET/$host/agent.pid" || agent_start "$host"
        fleet_runs "$FLEET/$host/fleet.pid" || link_launch "$host"
        on "$host" drain --off >/dev/null
        eventually host_stands "$host" up
        eventually drains "$host" false
    done
    for id in $(sql "SELECT job FROM states WHERE state IN ('queued', 'running', 'frozen')"); do
        on alder cancel "$id" >/dev/null
    done
    eventually sql_is 0 'SELECT count(*) FROM attempts'
}

drains() {
    sql_is "$2" "SELECT terms->'draining' FROM hosts WHERE name = '$1'"
}

# As send_lasting, for one that begins on birch and may go anywhere.
send_to_birch() {
    on alder drain >/dev/null
    eventually drains alder true
    send_lasting "$@"
    on alder drain --off >/dev/null
}

set_lease() {
    sql "UPDATE fleet SET lease = '$1'"
}

@test "the keeper fences a job whose agent was killed, and it is killed unthawed once it has run elsewhere" {
    send_to_birch --retries 1 --retry-delay 0
    host_stop birch KILL
    eventually test -s process.2
    attempt_frozen_is 1 1

    # Neither a new keeper program, nor a new agent, nor a thaw by hand undoes that.
    mkdir "$FLEET/upgraded"
    cp -rL "$PROGRAMS"/{nigh,nighd,nigh-*,policies} "$FLEET/upgraded"
    PROGRAMS=$FLEET/upgraded agent_start birch
    grep -q 'replaced its program' "$FLEET/birch/state/keeper.log"
    attempt_frozen_is 1 1
    agent_stop birch KILL
    read -r _ cgroup <process.1
    echo 0 >"$cgroup/cgroup.freeze"
    eventually attempt_frozen_is 1 1

    host_start birch
    eventually attempt_has_ended 1
    not test -e terminated
    touch release
    on ann@birch wait "$JOB"
    started_are "$JOB.1@birch" "$JOB.2@alder"
}

@test "a fenced job is thawed when the database returns, and a paused one is not" {
    mkdir -m 777 paused
    cd paused
    send_lasting --host birch --retries 1
    on ann@alder pause "$JOB"
    eventually attempt_frozen_is 1 1
    cd "$T"
    send_lasting --host birch --retries 1
    postgres_stop
    eventually attempt_frozen_is 1 1
    on ann@birch wait "$(on ann@birch submit --local --cpus 2 -- true)"
    on ann@birch why "$JOB" >explanation
    grep -q fenced explanation
    not grep -E 'paused|resume' explanation

    postgres_start
    eventually attempt_frozen_is 0 1
    (cd paused && attempt_frozen_is 1 1)
    touch release
    on ann@alder wait "$JOB"
    started_are "$JOB.1@birch"
}

@test "a job that may not be retried runs on without its agent, and its exit counts later" {
    send_lasting --host birch
    host_stop birch KILL
    eventually host_stands birch unreachable
    attempt_frozen_is 0 1
    touch release
    eventually attempt_has_ended 1
    host_start birch
    on ann@alder wait "$JOB"
    started_are "$JOB.1@birch"
}

@test "a job that may be retried dies with its keeper, and any other is lost with its host" {
    send_to_birch --retries 1 --retry-delay 0
    host_stop birch KILL
    keeper_stop birch KILL
    eventually attempt_has_ended 1
    eventually test -s process.2
    host_start birch
    eventually host_stands birch up

    rm process.1
    send_lasting --host birch
    host_kill birch
    host_start birch
    eventually stands "$JOB" lost
}

@test "a host that lost its store or got an older one repeats nothing, and its attempts are lost" {
    for store in lost older; do
        rm -f process.1 starts
        host_stop birch
        mkdir "$store"
        [[ $store == lost ]] || cp -a "$FLEET"/birch/state/nigh.db* "$store"
        host_start birch
        eventually host_stands birch up
        send_lasting --host birch
        host_stop birch KILL
        rm "$FLEET"/birch/state/nigh.db*
        cp -a "$store"/. "$FLEET/birch/state/"
        chmod 700 "$FLEET/birch/state"
        # As if the host had not acknowledged them yet.
        sql "INSERT INTO orders SELECT * FROM copies WHERE host = 'birch' ON CONFLICT DO NOTHING"
        host_start birch
        eventually stands "$JOB" lost
        eventually attempt_has_ended 1
        next=$(send --host birch)
        on ann@alder wait "$next"
        started_are "$JOB.1@birch" "$next.1@birch"
    done
}

@test "each job starts once and has one result while agents and their links are killed" {
    set_lease 30s
    RANDOM=18
    install -m 666 /dev/null starts
    seq 1500 | on ann@alder submit --each - --kind killed -- sh -c "$NOTE_START" sh {} >ids
    hosts=(alder birch)
    until sql_is 0 "SELECT count(*) FROM states WHERE state IN ('queued', 'running')" 2>/dev/null; do
        host=${hosts[RANDOM % 2]} goal=$(($(wc -l <starts) + RANDOM % 80))
        eventually has_started $((goal < 1500 ? goal : 1500))
        link_stop "$host" KILL
        ((RANDOM % 3 == 0)) || { agent_stop "$host" KILL && agent_start "$host"; }
        link_start "$host"
    done
    set_lease "$FLEET_LEASE"
    same "$(cut -d@ -f1 starts | sort)" "$(sed 's/$/.1/' ids)"
    sql_is 'done|1|1500' "SELECT state, attempt, count(*) FROM states WHERE job >= $(head -n 1 ids) GROUP BY 1, 2"
}

has_started() {
    (($(wc -l <starts) >= $1))
}

@test "a host whose own jobs hold its slots, or that drains, leaves a job queued with no attempt used" {
    own=$(on ann@birch submit --local --cpus 2 -- sh -c 'until test -e release; do sleep 0.05; done')
    eventually sql_is 2 "SELECT local_use->'slots' FROM hosts WHERE name = 'birch'"
    # The dispatcher would not send it one otherwise.
    sql_as birch "SELECT nigh.sync('{\"seen\": 0, \"local\": {\"slots\": 0}}')" >/dev/null
    id=$(send --host birch)
    eventually sql_is t "SELECT n > 0 AND NOT EXISTS (SELECT FROM attempts) FROM states WHERE job = $id"
    on birch drain >/dev/null
    touch release
    on ann@birch wait "$own"
    eventually explains "$id" drain
    same "$(on ann@alder why "$id" | grep -ci 'every host that could take it')" 1
    on alder host list | grep '^birch .*draining'
    on alder host drain birch --off | grep -F 'nigh drain --off'
    not test -e starts
    on birch drain --off >/dev/null
    on ann@alder wait "$id"
    started_are "$id.1@birch"
}

in_store() {
    python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])' "$FLEET/birch/state/nigh.db" "$1"
}

@test "a job that its host could not store does not start there until it can" {
    in_store "CREATE TRIGGER fault BEFORE INSERT ON fleet_attempts BEGIN SELECT raise(ABORT, 'fault'); END"
    id=$(send --host birch)
    eventually drains birch true
    not test -e starts
    in_store 'DROP TRIGGER fault'
    on ann@alder wait "$id"
    started_are "$id.1@birch"
}

@test "a host's terms and its limits for a user hold for the fleet's jobs" {
    sql_is '2.5|7' "SELECT terms->'speed', terms->'price' FROM hosts WHERE name = 'birch'"
    id=$(on bob@alder submit --host birch --timeout 2h -- true)
    handed_back birch "$id" 'at most 1h'
}

@test "orders pause, resume, change, requeue and stop an attempt" {
    send_lasting --host birch
    on ann@alder pause "$JOB"
    eventually attempt_frozen_is 1 1
    eventually stands "$JOB" frozen
    host_stop birch KILL
    host_start birch
    attempt_frozen_is 1 1
    on ann@alder resume "$JOB"
    eventually attempt_frozen_is 0 1
    on_run ann@alder "$PROGRAMS/nigh-slurm" scontrol requeue "$JOB"
    eventually test -s process.2
    on ann@alder set "$JOB" --timeout 10ms
    eventually stands "$JOB" failed
    explains "$JOB" 'timed out'

    rm process.1 terminated
    send_lasting --host birch
    on ann@alder cancel "$JOB"
    eventually stands "$JOB" cancelled
    test -e terminated
}

@test "a needed job of the host's own takes the slots of a distant one of the fleet's, and need follows the orders" {
    send_lasting --host birch --cpus 2 --for trip
    own=$(on ann@birch submit --local --cpus 2 -- sh -c 'until test -e release; do sleep 0.05; done')
    on ann@alder context set trip proximity=out
    eventually attempt_frozen_is 1 1
    eventually stands "$JOB" frozen
    explains "$JOB" 'trip is out'
    explains "$JOB" 'nigh context set trip proximity=near'
    on ann@alder context set trip proximity=in
    eventually attempt_frozen_is 0 1
    touch release
    on ann@birch wait "$own" "$JOB"
}

@test "jobs that hold every slot of the fleet can wait for more jobs" {
    cat >parent <<END
#!/bin/sh -e
echo >>parents
until test "\$(wc -l <parents)" = 4; do sleep 0.05; done
$PROGRAMS/nigh wait "\$($PROGRAMS/nigh submit -- true)"
$PROGRAMS/nigh run -- true
END
    chmod 755 parent
    on ann@alder wait "$(on ann@alder submit --array 1-4 -- ./parent)"
}

@test "a shutdown gives a job that may be retried back at once, and uses up a retry" {
    set_lease 10min
    send_to_birch --retries 1
    on birch shutdown
    eventually test -s process.2
    sql_is 1 "SELECT failures FROM states WHERE job = $JOB"
    set_lease "$FLEET_LEASE"
}

# order HOST JOB FAILURES: a start, sealed as a dispatcher would. That host then ignores the real one's lower numbers.
order() {
    local body seal number=$((++ORDERS + 10 ** 18))
    body=$(sql "SELECT jsonb_build_object('items', jsonb_build_array(jsonb_build_object('do', 'start', 'job', id, 'n', 9,
        'attempt', $3 + 1, 'seal', seal))) FROM jobs WHERE id = $2")
    seal=$(seal_for "$1" order "$1" "$number" "$body")
    sql "INSERT INTO attempts VALUES ($2, 9, '$1'); INSERT INTO orders VALUES ('$1', $number, '$body', '$seal');
        SELECT ring('$1')"
}

# refuses HOST JOB FAILURES PATTERN
refuses() {
    order "$1" "$2" "$3"
    eventually grep -qE "$2.*handed back.*$4" "$FLEET/$1/agent.log"
    sql "DELETE FROM attempts WHERE job = $2"
}

@test "even a sealed order cannot pass a job's retries, its --host or the shared directories, or repeat an attempt" {
    id=$(send --host birch)
    on ann@alder wait "$id"
    refuses birch "$id" 0 'already made attempt 1'
    refuses birch "$(send --hold --retries 1)" 2 'attempt 3 was ordered.*permit only 2'
    refuses birch "$(send --hold --must-finish)" 3 'attempt 4 was ordered.*permit only 3'
    refuses birch "$(send --hold --host alder)" 0 'for the host alder'
    sed -i 's|^shared-directories.*|shared-directories = /srv|' "$FLEET/birch/nighd.conf"
    on birch reload
    refuses birch "$(send --hold)" 0 'not under the shared-directories of birch'
    started_are "$id.1@birch"
}
