# Tries the rows of docs/limits.md at each limit, just past it and far past it, under caps on memory and time.
# A try_* function takes the amount, and runs the one command that should accept or refuse it.

# shellcheck source=../e2e/harness.bash
source "${BASH_SOURCE[0]%/*}/../e2e/harness.bash"

export TZ=UTC
export KIB=1024 MIB=$((1 << 20))
# Of address space, for the agent and for each command. Time is capped by the harness's patience.
CAP_MIB=512

start_capped_agent() {
    AGENT_PREFIX=(prlimit --as=$((CAP_MIB * MIB)))
    start_agent "$@"
}

capped() {
    timeout --foreground "$PATIENCE" prlimit --as=$((CAP_MIB * MIB)) "$PROGRAMS/$1" "${@:2}"
}

# rows <<END, each "TRY LIMIT FAR PATTERN". The refusals come first, so they must leave nothing behind.
rows() {
    local try limit far pattern status=0
    while read -r try limit far pattern; do
        (
            trap - DEBUG # bats' tracing of every line is slow
            refused "$pattern" "try_$try" $((far)) && refused "$pattern" "try_$try" $((limit + 1)) &&
                "try_$try" $((limit)) >/dev/null
        ) </dev/null || fail "the row for $try does not hold" || status=1
    done
    return "$status"
}

## Inputs

letters() {
    head -c "$1" /dev/zero | tr '\0' "${2:-a}"
}

# series COUNT FORMAT [SEPARATOR]: the format has %d for each item's number.
series() {
    awk -v count="$1" -v format="$2" -v separator="${3-,}" \
        'BEGIN { for (i = 1; i <= count; i++) printf "%s" format, (i > 1 ? separator : ""), i; print "" }'
}

# padded BYTES BEFORE AFTER [FILLER]
padded() {
    printf %s "$2"
    letters $(($1 - ${#2} - ${#3})) "${4-}"
    printf %s "$3"
}

# batch: submits stdin.
batch() {
    capped nigh submit --batch -
}

# method NAME ARGUMENT... [OPTION...]: calls the agent past the command's own checks, and refuses as it would.
method() {
    timeout --foreground "$PATIENCE" python3 "$CHECKOUT/tests/e2e/rude.py" frames "$@" |
        jq -nj 'input | .refusals | keys | if . == [] then empty else "\(first)\n" | halt_error(1) end'
}

# The configuration is stdin.
check_config() {
    cat >tried.conf
    capped nighd --check --config tried.conf
}

simulate() {
    capped nigh sim "${1:--}" --cpus "${2:-4}" --policy fifo
}

assign() {
    capped nigh plan assign - --threads 2 --time 0.1s
}

# stages COUNT TASKS: a workflow with that many in each.
stages() {
    echo "{\"stages\": [$(series "$1" "{\"argv\": [\"true\", \"{}\"], \"size\": 1, \"foreach\": [$(series "$2" '"a"')]}")]}"
}

# list_events [OPTION...]: of a calendar whose one event has the lines on stdin.
list_events() {
    {
        printf '%s\n' BEGIN:VCALENDAR VERSION:2.0 BEGIN:VEVENT UID:a SUMMARY:a DTSTART:20300101T000000Z
        cat
        printf '%s\n' END:VEVENT END:VCALENDAR
    } >tried.ics
    capped nigh calendar tried.ics --from 2030-01-01 "$@"
}
