#!/usr/bin/env bats
# --output and --error send a job's output to files of the user's, and `logs` still finds it.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

BOTH=(sh -c 'echo out; echo err >&2; echo last')

# has FILE WORD...: its lines.
has() {
    same "$(paste -sd ' ' "$1")" "${*:2}"
}

@test "each stream reaches its file, whole and past log-max" {
    configure users log-max=4K
    start_agent
    echo stale | tee 1.out kept >same
    ln -s same alias
    mkdir sub
    mkfifo fifo
    nigh submit --output %j.out -- "${BOTH[@]}"
    nigh submit --error %3j.err -- "${BOTH[@]}"
    nigh submit --name ../a/b%j --chdir sub --output %x-%u-%N.%% --error ./%A.err -- "${BOTH[@]}"
    nigh submit --output same --error alias -- "${BOTH[@]}"
    nigh submit --output kept --append -- "${BOTH[@]}"
    nigh submit --output /dev/null -- "${BOTH[@]}"
    nigh submit --output long --result long -- seq 100000
    nigh submit --output fifo -- "${BOTH[@]}"
    has fifo out err last
    nigh wait --all
    has 1.out out err last
    has 002.err err
    has "sub/_._a_b%j-$(id -un)-$(uname -n | cut -d. -f1).%" out last
    has same out err last
    has kept stale out err last
    cmp long <(seq 100000)
    job 3 ".error == \"$T/sub/3.err\" and .append == false"
    job 7 '.log_cut_bytes == 0 and .result_bytes == 588895'
    same "$(nigh run --error run.err -- "${BOTH[@]}" | paste -sd ' ')" 'out last'
    has run.err err
}
