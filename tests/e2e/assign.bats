#!/usr/bin/env bats
# nigh plan assign, from its command line.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

write_times() {
    printf '%s\n' job,P1,P2,P3 j1,2300,2400,2500 j2,2100,2700,2800 j3,2800,2800,2100 j4,2000,3000,2700 \
        j5,2400,2300,2200 j6,2100,1900,2700 >times.csv
}

@test "each method gives its known plan for the paper's matrix" {
    write_times
    nigh plan assign times.csv --method min-min --json | holds '.assignment == [3, 1, 3, 1, 2, 2] and
        .loads == [4100, 4200, 4600] and .cost == 12900 and .makespan == 4600 and .lower_bound == null'
    nigh --json plan assign times.csv --method best | holds '.assignment == [2, 1, 3, 1, 3, 2] and
        .makespan == 4300 and .lower_bound == 4300 and .optimal and .machine_names == ["P1", "P2", "P3"]'
    nigh plan assign times.csv --objective cost --json | holds '.cost == 12600 and .apu == 0.65625 and .gap == 0'
    nigh plan assign times.csv | grep -E '^j1 +P2 +2400$'
    printf '%s\n' 2 2 2 2 4 4 | nigh plan assign - --machines 2 --method min-min --json |
        holds '.assignment == [1, 2, 1]'
}

@test "a search that runs out of time states its gap" {
    awk 'BEGIN { for (i = 1; i <= 1600; i++) print 1.5 + i * i * 7919 % 1009 }' >bare
    nigh plan assign bare --machines 8 --time 50ms --seed 2 --json | holds '(.assignment | length) == 200 and
        .optimal == false and (.makespan / .lower_bound - 1 - .gap | fabs) < 1e-5 and .gap > 0'
}

@test "bad matrices and options are refused with their cause" {
    write_times
    sed '3s/2700/-1/' times.csv >bad.csv
    refused 'bad.csv: line 3, column 3: the time -1 is negative' nigh plan assign bad.csv
    seq 200002 >bare
    refused 'with --machines' nigh plan assign - < <(seq 6)
    refused 'limits are 100000 jobs' nigh plan assign bare --machines 2
    truncate -s 1G huge.csv
    refused 'larger than 64M' nigh plan assign huge.csv
    refused 'cannot read gone.csv' nigh plan assign gone.csv
    refused '--method: .*min-min' nigh plan assign times.csv --method worst
    refused 'unknown option --fast' nigh plan assign times.csv --fast
    refused 'unknown command' nigh plan divide
}
