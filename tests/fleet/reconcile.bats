#!/usr/bin/env bats
# A database that has lost commits, by a restored dump or by a failover to a copy that was behind.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=../e2e/fleet.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet.bash"

FLEET_LEASE=10s

setup() {
    fleet_setup
    T=$FLEET/shared
    fleet_start alder birch
    eventually sql_is 2 "SELECT count(*) FROM hosts WHERE state = 'up'"
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED-} ]] || { fleet_logs 8 && sql "SELECT to_jsonb(s) - 'facts' FROM states s LIMIT 9" 'TABLE attempts'; } || true
    fleet_teardown
}

# submit NAME [OPTION...]: a job that notes its start, waits for the file NAME.go, and exits with what that holds.
submit() {
    on ann@alder submit "${@:2}" -- sh -c 'echo $0 >>starts; until [ -s $0.go ]; do sleep 0.05; done; exit $(cat $0.go)' "$1"
}

finish() {
    echo "${2:-0}" >"$1.go"
}

started() {
    eventually grep -qx "$1" starts
}

job() {
    on ann@alder show "$1" --json | holds "$2"
}

fleet_is() {
    on ann@alder fleet status --json | holds "$1"
}

drain() {
    on alder host drain alder "$@" && on alder host drain birch "$@"
} >/dev/null

# So that the hosts no longer have the attempts as unacknowledged ones.
is_swept() {
    same "$(T=$FLEET/$1 rows_of fleet_attempts)" "$2"
}

dump() {
    "$POSTGRES_PROGRAMS/pg_dump" -h "$FLEET/run" -U postgres -Fc nigh >"$FLEET/dump"
}

# The hosts stay connected, unless they have been stopped.
restore_dump() {
    "$POSTGRES_PROGRAMS/pg_restore" -f - "$FLEET/dump" | cat <(echo 'SET client_min_messages = warning;
        BEGIN; DROP SCHEMA nigh, nigh_data CASCADE;') - <(echo 'COMMIT;') | sql >/dev/null
}

copy_data() {
    as_postgres pg_basebackup -h "$FLEET/run" -U postgres -D "$FLEET/run/copy" -c fast --no-sync
}

fail_over() {
    postgres_stop immediate
    rm -r "$FLEET/postgres"
    mv "$FLEET/run/copy" "$FLEET/postgres"
    postgres_start
}

# lose_work SAVE RESTORE: jobs in every state get further than the saved database knows.
lose_work() {
    ends=$(submit ends --host alder --retries 2)
    started ends
    queued=$(submit queued --host birch --after "$ends")
    fails=$(submit fails --host birch --after "$queued")
    runs=$(submit runs --host birch --after "$ends")
    later=$(submit later --after "$runs")
    "$1"
    finish ends
    finish queued
    finish fails 7
    exits 7 on ann@alder wait "$fails"
    started runs
    finish gone
    gone=$(submit gone)
    on ann@alder wait "$gone"
    unstarted=$(submit unstarted --hold)
    eventually is_swept birch 1
    link_stop birch
    "$2"

    eventually fleet_is '.held and .loss.waits_for == ["birch"] and .loss.jobs == 2'
    on ann@alder fleet status | grep -E '^Waits for:? +birch'
    refused 'held.*--local' submit refused
    link_start birch
    eventually fleet_is '.held == null and .loss.jobs == 2 and .loss.attempts == 4 and .loss.paused == 0'
    on ann@alder fleet status | grep -E '^Lease +10s'
    eventually job "$fails" '.state == "failed" and .exit_code == 7 and .host == "birch"'
    eventually job "$runs" '.state == "running"'
    finish runs
    finish later
    finish new
    new=$(submit new --host birch)
    ((new > unstarted))
    on ann@alder wait "$ends" "$queued" "$runs" "$later" "$new"
    sql_is 1 'SELECT DISTINCT attempt FROM states'
    same "$(sort starts | xargs)" 'ends fails gone later new queued runs'
}

@test "after a dump is restored, nothing that has run starts again, and what is running goes on" {
    lose_work dump restore_dump
}

@test "the same after a failover to a copy that was behind" {
    lose_work copy_data fail_over
}

@test "nothing starts before a host that alone knows of the loss has checked in, also after its agent's restart" {
    drain
    id=$(submit once)
    finish once
    host_stop alder
    link_stop birch
    # In the copy, alder is up and could run the job.
    sql "UPDATE hosts SET draining = false WHERE name = 'alder'"
    copy_data
    sql "UPDATE hosts SET draining = true WHERE name = 'alder'"
    link_start birch
    on birch host drain birch --off
    on ann@birch wait "$id"
    eventually is_swept birch 0
    host_stop birch KILL
    fail_over
    host_start alder
    eventually fleet_is '.dispatcher == "alder" and .held == null'
    eventually job "$id" '.reason | test("check in")'
    host_start birch
    on ann@alder wait "$id"
    job "$id" '.host == "birch"'
    same "$(<starts)" once
}

@test "attempts that failed in the lost time have used their retries" {
    drain
    mended=$(on ann@alder submit --retries 3 --retry-delay 0s -- sh -c 'echo mended $NIGH_ATTEMPT >>starts; [ $NIGH_ATTEMPT = 3 ]')
    hopeless=$(on ann@alder submit --retries 2 --retry-delay 0s -- sh -c \
        'echo hopeless $NIGH_ATTEMPT >>starts; until [ $NIGH_ATTEMPT != 2 -o -e go ]; do sleep 0.05; done; false')
    last=$(on ann@alder submit --retries 1 --retry-delay 0s -- sh -c 'echo last $NIGH_ATTEMPT >>starts; false')
    dump
    drain --off
    on ann@alder wait "$mended"
    exits 1 on ann@alder wait "$last"
    started 'hopeless 2'
    restore_dump
    eventually fleet_is '.held == null and .loss.attempts == 3'
    drain --off
    touch go
    exits 1 on ann@alder wait "$hopeless"
    job "$mended" '.state == "done"'
    job "$last" '.state == "failed" and .exit_code == 1'
    same "$(sort starts | xargs)" 'hopeless 1 hopeless 2 hopeless 3 last 1 last 2 mended 1 mended 2 mended 3'
}

@test "a restart that loses nothing holds nothing" {
    finish first
    on ann@alder wait "$(submit first)"
    postgres_stop immediate
    postgres_start
    finish second
    eventually fleet_is '.dispatcher'
    on ann@alder wait "$(submit second --host birch)"
    fleet_is '.loss == null'
}

@test "the hold waits for a host that joined in the lost time, and lifts when one that is gone is removed" {
    drain
    id=$(submit once)
    finish once
    copy_data
    host_join cedar
    on ann@alder wait "$id"
    eventually grep -qa '"cedar"' "$FLEET"/alder/state/nigh.db*
    host_stop birch
    fail_over
    eventually fleet_is '.loss.waits_for == ["birch", "cedar"]'
    on cedar fleet leave --force
    on alder fleet invite cedar | on cedar fleet join -
    eventually fleet_is '.held and .loss.waits_for == ["birch"]'
    on alder host remove birch
    fleet_is '.held == null and .loss.unheard == ["birch"]'
    on ann@alder wait "$id"
    same "$(<starts)" once
}

@test "a report may take several pieces, and a record that does not reach back far enough pauses the queue" {
    drain
    on ann@alder submit --array 1-700 --host birch -- sh -c 'echo $NIGH_JOB_ID >>starts'
    id=$(submit waits --host alder)
    finish waits
    dump
    on alder host drain birch --off
    eventually sql_is 700 "SELECT count(*) FROM states WHERE state = 'done'"
    eventually is_swept birch 0
    restore_dump
    eventually fleet_is '.held == null and .loss.attempts == 700 and .loss.paused == 0'
    eventually sql_is 700 "SELECT count(*) FROM states WHERE state = 'done'"

    host_stop birch
    /usr/bin/python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])' \
        "$FLEET/birch/state/nigh.db" 'DELETE FROM past_attempts WHERE place <= 100'
    restore_dump
    host_start birch
    eventually fleet_is '.held == null and .loss.attempts == 600 and .loss.paused == 101'
    drain --off
    on ann@alder resume "$id"
    on ann@alder wait "$id"
    same "$(wc -l <starts) $(sort -u starts | wc -l)" '701 701'
}

@test "a copy of a joined machine is refused while the other is in the fleet" {
    host_make twin
    install -D -m 600 {"$FLEET/birch","$FLEET/twin"}/state/fleet
    chmod 700 "$FLEET/twin/state"
    host_start twin
    eventually grep 'another machine is in the fleet as birch' "$FLEET"/{birch,twin}/agent.log
}
