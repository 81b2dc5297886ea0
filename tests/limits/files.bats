#!/usr/bin/env bats
# The limits on files that take long to reach.

# shellcheck source=rows.bash
source "$BATS_TEST_DIRNAME/rows.bash"

try_trace_jobs() { { echo submit,runtime && series "$1" %d,1 '\n'; } >trace.csv && simulate trace.csv; }
try_trace_bytes() {
    { echo submit,runtime,note && series 1000000 "%d,1,$(letters 1000)" '\n'; } >trace.csv
    if (($1 > 1024 * MIB)); then
        truncate -s "$1" trace.csv
    else
        local size
        size=$(stat -c %s trace.csv)
        letters $(($1 - size)) '\n' >>trace.csv
    fi
    simulate trace.csv
}
try_dependencies() {
    awk -v count="$1" 'BEGIN {
        print "submit,runtime,after"
        for (id = 1; id <= 100; id++) print "0,1,"
        for (i = 0; i < count; i++) printf "%s%d", i % 100 ? " " : "\n0,1,", i % 100 + 1
    }' >trace.csv && simulate trace.csv
}
try_row_mib() { { printf 'submit,runtime,note\n0,1,' && letters $(($1 * MIB)); } | simulate; }
try_work() { { echo submit,runtime && series "$1" 0,1e10 '\n'; } | simulate; }
try_runs() { printf 'submit,runtime\n0,1\n' | simulate - "1..$1:1"; }

@test "a trace's size" {
    CAP_MIB=3072
    rows <<'END'
trace_bytes  1024*MIB  100000*MIB  at most 1G
trace_jobs   5000000   10000000    5000000 jobs
dependencies 10000000  20000000    10000000 dependencies
END
}

@test "a trace's rows and times, and a call's runs" {
    rows <<'END'
row_mib  15     100      longer than 16M
work     100    100000   1e\+12
runs     10000  1000000  10000
END
}

try_matrix_jobs() { series "$1" %d,7,9 '\n' | assign; }
try_thousands_of_times() { series "$1" "%d,$(series 999 %d)" '\n' | assign; }
try_matrix_bytes() { padded "$1" $'1,2,3\n' '' '\n' | assign; }

@test "a matrix" {
    rows <<'END'
matrix_jobs         100000  3000000   100000 jobs
thousands_of_times  2000    15000     2000000 times
matrix_bytes        64*MIB  1024*MIB  larger than 64M
END
}

plan() { cat >flow.json && capped nigh plan workflow flow.json --deadline 100d; }
OPTIONS='{"options": [{"time": 1, "price": 3}, {"time": 2, "price": 2}, {"time": 4, "price": 1}]}'
try_stages() { echo "{\"stages\": [$(series "$1" "{\"tasks\": [$OPTIONS]}")]}" | plan; }
try_tasks() { echo "{\"stages\": [{\"tasks\": [$(series "$1" "$OPTIONS")]}]}" | plan; }
try_workflow_bytes() { padded "$1" "{\"stages\": [{\"tasks\": [$OPTIONS]}]}" '' ' ' | plan; }

@test "a workflow file" {
    rows <<'END'
stages          1000   50000    1000
tasks           10000  50000    10000
workflow_bytes  8*MIB  200*MIB  larger than 8M
END
}

try_occurrences() { echo "RRULE:FREQ=HOURLY;COUNT=$1" | list_events --to 2500-01-01; }
try_calendar_mib() { series $(($1 * 1024)) "$(padded 1023 COMMENT: '')" '\n' | list_events; }

@test "a calendar" {
    rows <<'END'
occurrences   100000  10**9  100000 occurrences
calendar_mib  31      200    32 MiB
END
}
