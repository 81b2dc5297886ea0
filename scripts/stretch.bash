# Plays the busiest stretch of a generated day with real processes. docs/experiments.md has the method.
# The caller sets what agent.bash needs, and calls stop_playing when it exits.
source "$(dirname "${BASH_SOURCE[0]}")/agent.bash"

CPUS=$(usable_cpus 2)
CPU_COUNT=$(tr , '\n' <<<"$CPUS" | wc -l)
USERS_PER_CPU=1000 # as in the context paper's experiment at its fewest CPUs
SPEED=300          # seconds of the day in one of ours
PLAYER=''

# make_stretch SECONDS SEED: the trace $WORK/stretch.csv, of the most jobs that come and go in that time.
make_stretch() {
    nigh sim --generate peaky --seed "$2" --users $((USERS_PER_CPU * CPU_COUNT)) |
        LC_ALL=C awk -F , -v OFS=, -v span=$(($1 * SPEED)) -v speed=$SPEED '
            function shifted(time) { return time == "" ? "" : sprintf("%.6f", (time - start) / speed) }
            function inside(i, from) { return submit[i] >= from && closed[i] <= from + span }
            NR == 1 { print "id,user,kind,submit,near,in,closed,runtime"; next }
            { row[++count] = $0; submit[count] = $4 + 0; closed[count] = $7 + 0 }
            END {
                for (from = 0; from < submit[count]; from += 60) {
                    held = 0
                    for (i = 1; i <= count; i++) held += inside(i, from)
                    if (held > most) { most = held; start = from }
                }
                for (i = 1; i <= count; i++)
                    if (inside(i, start) && split(row[i], cell))
                        print cell[1], cell[2], cell[3], shifted(cell[4]), shifted(cell[5]), shifted(cell[6]),
                              shifted(cell[7]), sprintf("%.6f", cell[8] / speed)
            }' >"$WORK/stretch.csv"
}

# What tests/bench/play.c reads.
stretch_events() {
    awk -F , 'NR > 1 {
        print $4, NR - 2, "submit", $2, $3, $8
        if ($5 != "") print $5, NR - 2, "near"
        if ($6 != "") print $6, NR - 2, "in"
        print $7, NR - 2, "closed"
    }' "$WORK/stretch.csv" | LC_ALL=C sort -s -n -k 1,1
}

describe_stretch() {
    LC_ALL=C awk -F , -v cpus="$CPU_COUNT" 'NR > 1 {
        jobs++; needed += $6 != ""; work += $8
        if ($7 > end) end = $7
    } END {
        printf "%d jobs ask for %.0f s of CPU time in %.0f s on %d CPUs, and %d of their results will be needed.\n",
               jobs, work, end, cpus, needed
    }' "$WORK/stretch.csv"
}

# simulate POLICY: the outcome, as JSON.
simulate() {
    nigh sim "$WORK/stretch.csv" --cpus "$CPU_COUNT" --policy "$1" --json
}

# play QUEUE: leaves the outcome in $WORK/outcome.json. In the background, so that a trap need not wait for it.
play() {
    stretch_events >"$WORK/events"
    taskset -c "$CPUS" "$PROGRAMS/tests/play" "$1" "$PROGRAMS/tests/burn" "$WORK/board" \
        <"$WORK/events" >"$WORK/outcome.json" &
    PLAYER=$!
    wait "$PLAYER"
    PLAYER=''
}

# play_nigh POLICY: through a new agent, which has learned nothing yet.
play_nigh() {
    if ! start_agent "$CPUS" --slots "$CPU_COUNT" --policy "$1"; then
        cat "$AGENT_LOG" >&2
        return 1
    fi
    play nigh
    stop_agent
}

play_tsp() {
    unset "${!TS_@}"
    TS_SOCKET=$WORK/tsp.socket TS_SLOTS=$CPU_COUNT TMPDIR=$WORK play tsp
}

stop_playing() {
    if [[ -n $PLAYER ]] && ! process_ended "$PLAYER"; then
        kill "$PLAYER" 2>/dev/null || true
        wait "$PLAYER" || true
    fi
    stop_agent
}
