#!/usr/bin/env bats
# A log has all of a job's output, or says what it lacks.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

logs_take() {
    (($(cat state/logs/*.log | wc -c) <= $1))
}

@test "by default a long log is whole, and so is what follows it" {
    start_agent
    submit -- seq 3000000
    cmp <(nigh logs -f 1) <(seq 3000000)
    cmp <(nigh logs 1) <(seq 3000000)
    job 1 '.log_cut_bytes == 0'
}

@test "a user's running jobs share half of history-logs, and the largest log gives way" {
    configure users history-logs=4M
    start_agent
    submit -- sh -c 'seq 1000000; $WORKLOAD hold go'
    eventually job 1 '.log_cut_bytes == 6888896 - 2097152 + 40'
    submit -- sh -c 'seq 100000; $WORKLOAD hold go'
    eventually logged 2 '^100000$'
    logs_take 2097152
    cmp <(nigh logs 2) <(seq 100000)
    nigh logs 1 >kept
    cmp <(head -n 40000 kept) <(seq 40000)
    cmp <(tail -n 100000 kept) <(seq 900001 1000000)
}

@test "a cut is in the record, in show and on stderr" {
    configure users log-max=64K
    start_agent
    submit -- head -c 1000000 /dev/zero
    nigh wait 1
    job 1 '.log_cut_bytes == 1000000 - 65536 + 40'
    nigh show 1 | grep -E '^Output cut +91[0-9.]*K$'
    nigh logs 1 2>message >/dev/null
    grep 'output of job 1 was cut' message
    nigh logs 1 --json | holds '.cut_bytes == 934504 and .cut_at == 16384 and .cuts == [{at: 16384, bytes: 934504}]'
}

@test "a logs -f that keeps up loses nothing, even past the cap" {
    configure users log-max=256K
    start_agent
    submit -- sh -c 'echo 0; $WORKLOAD hold go; exec seq 200000'
    background "$PROGRAMS/nigh" logs -f 1 >followed
    eventually test -s followed
    touch go
    child_exits 0
    cmp followed <(seq 0 200000)
    job 1 '.log_cut_bytes > 0'
}

@test "plain logs marks every gap, and reaches the end that the log had" {
    configure users log-max=1M
    start_agent
    submit -- sh -c 'seq 300000; $WORKLOAD hold go; seq 300001 900000; $WORKLOAD hold never'
    eventually logged 1 '^300000$'
    # The pipe holds the reader past the first gap, while the job makes another.
    nigh logs 1 | {
        grep -m 1 -a 'were cut here' >/dev/null
        touch go
        eventually logged 1 '^900000$'
        cat >rest
    }
    grep -a 'were cut here' rest
    (($(tail -n 2 rest | head -n 1) > 300000))
}

@test "a log stops growing before it fills the disk, and what a full disk refuses is counted" {
    use_small_disk
    start_agent
    submit -- seq 1000000
    nigh wait 1
    job 1 '.log_cut_bytes > 0'
    logged 1 '^1000000$'
    nigh clean
    submit -- sh -c '$WORKLOAD hold go; seq 1000'
    eventually state running 2
    pid=$(field 2 pid)
    fill_disk
    touch go
    eventually process_ended "$pid"
    eventually state 'done' 2
    make_room
    nigh wait 2
    job 2 '.log_cut_bytes == 3893'
    nigh logs 2 2>&1 | grep 'was cut'
}
