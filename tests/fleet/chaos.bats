#!/usr/bin/env bats
# Many real jobs on three hosts, while hosts, dispatchers, the network and the database fail in a seeded order.
# NIGH_CHAOS_SEED and NIGH_CHAOS_JOBS change the run.

# shellcheck source=network.bash
source "$BATS_TEST_DIRNAME/network.bash"

HOSTS=(alder birch cedar)
SEED=${NIGH_CHAOS_SEED:-1}
JOBS=${NIGH_CHAOS_JOBS:-20000}
BATCH=100
FLEET_LEASE=3s

setup_file() {
    local host
    fleet_setup
    for host in "${HOSTS[@]}"; do
        host_make "$host"
        agent_start "$host" --slots 10
    done
    network_start "${HOSTS[@]}"
}

teardown_file() {
    network_teardown
}

# Its arguments are its index, how many tenths of a second it runs, and the attempt that is to fail.
write_job() {
    cat >job <<'END'
#!/bin/sh
note() { echo "$1 $index $NIGH_JOB_ID $NIGH_ATTEMPT $$" >>ledger; }
index=$1 left=$2
note start
while [ "$left" -gt 0 ]; do
    sleep 0.1
    note beat
    left=$((left - 1))
done
if [ "$NIGH_ATTEMPT" = "$3" ]; then
    note fail
    exit 1
fi
note end
END
    chmod 755 job
    install -m 666 /dev/null ledger
}

# Half may be retried, and a tenth of those fail once. One in 200 outlasts a lease. Keys make a repeated submit safe.
write_batches() {
    awk -v seed="$SEED" -v jobs="$JOBS" -v batch="$BATCH" 'BEGIN {
        srand(seed)
        for (i = 1; i <= jobs; i++) {
            retries = rand() < 0.5 ? 30 : 0
            tenths = rand() < 0.005 ? 20 + int(rand() * 60) : rand() < 0.3
            file = sprintf("batch.%05d", (i - 1) / batch)
            printf "{\"argv\": [\"./job\", \"%d\", \"%d\", \"%d\"], \"name\": \"%d\", \"key\": \"%d\", \"retries\": %d}\n",
                i, tenths, retries && rand() < 0.1, i, i, retries >file
            if (i % batch == 0)
                close(file)
        }
    }'
}

is_hungry() {
    (($1 - $(grep -c ^end ledger) < 10 * BATCH))
}

# Through each host in turn, and a little ahead of the work, so that submits meet the faults too.
submit_batches() {
    local file turn=0 submitted=0
    for file in batch.*; do
        until is_hungry "$submitted"; do sleep 0.2; done
        until NIGH_TEST_PATIENCE=5 on "ann@${HOSTS[turn++ % 3]}" submit --batch "$file" >/dev/null 2>>refusals; do
            sleep 0.1
        done
        submitted=$((submitted + BATCH))
    done
}

# A fault lasts for up to twice the lease.
linger() {
    sleep "$((RANDOM % 6)).$((RANDOM % 10))"
}

kill_agent() {
    agent_stop "$1" KILL
    linger
    agent_start "$1"
}

kill_dispatcher() {
    local host
    host=$(dispatcher) || true
    link_stop "${host:-$1}" KILL
    linger
    link_launch "${host:-$1}"
}

stall_dispatcher() {
    local host
    host=$(dispatcher) || true
    link_stop "${host:-$1}" STOP
    linger
    link_stop "${host:-$1}" CONT
}

partition() {
    cut_off "$1"
    linger
    reconnect "$1"
}

restart_database() {
    postgres_stop fast "$(primary)"
    linger
    server_start "$(primary)"
}

crash_database() {
    postgres_stop immediate "$(primary)"
    server_start "$(primary)"
}

fail_over() {
    fleet_await standby_is_streaming
    promote_standby
    standby_make
}

# cause_faults SEED PAUSE FAULT...: each in turn, from a random one on, with up to PAUSE seconds between them.
cause_faults() {
    local faults=("${@:3}") turn fault
    RANDOM=$1
    for ((turn = 0; ; turn++)); do
        sleep "$((RANDOM % $2)).$((RANDOM % 10))"
        [[ ! -e calm ]] || ((turn < ${#faults[@]})) || break
        fault=${faults[turn < ${#faults[@]} ? turn : RANDOM % ${#faults[@]}]}
        set -- "$1" "$2" "${HOSTS[RANDOM % 3]}"
        echo "$fault $3 ${EPOCHREALTIME%???}" >>faults
        "$fault" "$3"
    done
}

# in_background COMMAND...: without bats' slow tracing.
in_background() {
    {
        trap - DEBUG
        "$@"
    } 3>&- &
    CHILDREN+=($!)
}

# Gives up only once no job has ended for a long time.
await_ledger() {
    local count=0 last deadline=$((SECONDS + 2 * PATIENCE))
    while last=$count && count=$(awk '$1 == "end" && !seen[$2]++' ledger | wc -l) && ((count < JOBS)); do
        ((count == last)) || deadline=$((SECONDS + 2 * PATIENCE))
        ((SECONDS < deadline)) || fail "stuck at $count of $JOBS jobs; the last faults were: $(tail -n 5 faults)" || return
        sleep 1
    done
}

@test "under every kind of failure, no attempt starts twice, no job is lost or runs in two places, and each has one result" {
    local child
    write_job
    write_batches
    in_background submit_batches
    in_background cause_faults "$SEED" 3 kill_agent kill_dispatcher stall_dispatcher partition partition
    in_background cause_faults $((SEED + 1)) 25 fail_over restart_database crash_database
    await_ledger
    touch calm
    for child in "${CHILDREN[@]}"; do
        wait "$child"
    done
    on ann@alder wait --all

    on ann@birch list --json >records
    {
        echo "seed $SEED: $(cut -d ' ' -f 1 faults | sort | uniq -c | xargs), and $(wc -l <refusals) submits refused"
        python3 "$BATS_TEST_DIRNAME/ledger.py" ledger records "$JOBS"
    } >report || fail "$(<report)"
    sed 's/^/# /' report >&3
    same "$(jq -c '[.[].host] | unique' records)" '["alder","birch","cedar"]'
    eventually nothing_is_in_flight
}

nothing_is_in_flight() {
    same "$(primary_sql 'SELECT (SELECT count(*) FROM attempts) + (SELECT count(*) FROM orders) + (SELECT count(*) FROM inbox)')" 0
}
