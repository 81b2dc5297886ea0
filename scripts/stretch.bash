# Plays the busiest stretch of a trace with real processes. docs/experiments.md has the method.
# The caller sets what agent.bash needs, and calls stop_playing when it exits.
source "$(dirname "${BASH_SOURCE[0]}")/agent.bash"

CPUS=$(usable_cpus 2)
CPU_COUNT=$(tr , '\n' <<<"$CPUS" | wc -l)
USERS_PER_CPU=1000 # as in the context paper's experiment at its fewest CPUs
# shellcheck disable=SC2034 # for the callers
DAY_SPEED=300 # seconds of the day in one of ours
PLAYER=''

# generate_day SEED
generate_day() {
    nigh sim --generate peaky --seed "$1" --users $((USERS_PER_CPU * CPU_COUNT))
}

# make_stretch TRACE SECONDS SPEED RUNTIME-SCALE: the trace $WORK/stretch.csv, as tests/bench/stretch.c describes.
make_stretch() {
    "$PROGRAMS/tests/stretch" "$@" "$WORK/stretch.csv" >"$WORK/stretch.json"
}

describe_stretch() {
    jq -r --arg cpus "$CPU_COUNT" '"The busiest \(.span) of the trace, \(.speed) times as fast:",
        "\(.jobs) jobs of \(.requests) requests ask for \(.work_s | round) s of CPU time in \(.length_s | round) s" +
        " on \($cpus) CPUs."' "$WORK/stretch.json"
}

# simulate POLICY: the outcome, as JSON.
simulate() {
    nigh sim "$WORK/stretch.csv" --cpus "$CPU_COUNT" --policy "$1" --json
}

# play QUEUE: leaves the outcome in $WORK/outcome.json. In the background, so that a trap need not wait for it.
play() {
    taskset -c "$CPUS" "$PROGRAMS/tests/play" "$1" "$WORK/stretch.csv" "$PROGRAMS/tests/burn" "$WORK/board" \
        >"$WORK/outcome.json" &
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
