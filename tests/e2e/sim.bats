#!/usr/bin/env bats
# The simulator, from its command line.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# The first user turns back, and the second is soon waiting.
write_day() {
    cat >day.csv <<'END'
id,user,kind,submit,near,in,closed,runtime
1,ann,long,0,4,,8,10
2,bo,short,1,2,3,6,2
3,cy,short,20,21,25,30,2
END
}

# ends_are "ID=END ..." ARG...
ends_are() {
    nigh sim "${@:2}" --jobs jobs.csv >/dev/null
    same "$(awk -F, 'NR > 1 { print $1 "=" $8 + 0 }' jobs.csv | paste -sd ' ')" "$1"
}

@test "every measure of a small day is what follows by hand" {
    write_day
    nigh sim day.csv --cpus 1 --policy fifo --json | holds '. == {policy: "fifo", cpus: 1,
        requests: 2, served: 1, served_rate: 0.5,
        jobs: 3, needed: 2, useful: 1, useful_rate: 0.5, long_rate: null, violated: 1, ready: 1, finished: 3,
        cancelled: 0, busy_cpu_s: 14, wasted_cpu_s: 12, utilisation: 0.636364, preemptions: 0,
        mean_turnaround_s: 7.666667, mean_waiting_s: 3, mean_response_s: 3, max_waiting_s: 9, makespan_s: 22}'
    nigh sim day.csv --cpus 1 --policy context --json --jobs jobs.csv |
        holds '.useful == 2 and .cancelled == 1 and .preemptions == 1 and .wasted_cpu_s == 6'
    same "$(cut -d, -f9 jobs.csv | paste -sd ' ')" 'outcome cancelled useful ready'
    nigh sim day.csv --cpus 1 --policy context | grep -E '^ +1 +context +2 +100.0%'
}

@test "a request is served only if all its needed jobs are in time" {
    # ann asks twice, bo turns back, cy never leaves, and another Unix user has an ann too.
    printf '%s\n' user,submit,near,in,closed,runtime,uid ann,0,0,0,5,1,0 bo,0,0,,5,1,0 ann,0,0,0,5,9,0 ann,0,0,0,5,1,7 \
        ann,6,6,6,9,1,0 ann,6,6,,9,9,0 cy,7,7,7,,1,0 cy,8,8,8,,1,0 ,8,,,,1,0 >day.csv
    nigh sim day.csv --cpus 9 --policy context --json --jobs jobs.csv |
        holds '.requests == 4 and .served == 3 and .served_rate == 0.75 and .needed == 7 and .useful == 6'
    same "$(cut -d, -f12,13 jobs.csv | paste -sd ' ')" 'request,served 1,no 2, 1,no 3,yes 4,yes 4,yes 5,yes 5,yes ,'
    nigh sim day.csv --cpus 9 --policy context | grep -E '^ +9 +context +3 +75.0% +6 +85.7%'
}

@test "a job waits for those that it comes after, and only after_any outlives a cancelled one" {
    printf '%s\n' id,user,submit,near,in,closed,runtime,after,after_any a,bo,0,,,99,2,, b,cy,0,,,3,9,, \
        c,ann,0,0,0,99,1,a, 'd,ann,0,0,0,99,1,c,a b' e,,0,,,,1,b, f,,10,,,,1,a,b g,,10,,,,1,b, >day.csv
    ends_are 'a=2 b=3 c=3 d=4 e=3 f=11 g=10' day.csv --cpus 9 --policy context
    same "$(grep cancelled jobs.csv | cut -d, -f1 | paste -sd ' ')" 'b e g'
    nigh sim day.csv --cpus 9 --policy context --json | holds '.served == 1 and .wasted_cpu_s == 3'
}

@test "the token paper's example ends as its schedules do" {
    printf '%s\n' id,submit,runtime,cpu_demand,memory,bandwidth P1,0,0.3,3,4,5 P2,0,0.2,2,6,8 P3,0,0.5,5,3,9 \
        P4,0,0.1,1,2,6 P5,0,0.7,7,8,1 >paper.csv
    ends_are 'P1=1.2 P2=0.8 P3=1.8 P4=1.6 P5=0.9' paper.csv --cpus 1 --policy token
    ends_are 'P1=1.5 P2=0.7 P3=1.8 P4=1 P5=1.3' paper.csv --cpus 1 --policy token-unit
}

@test "with more slots than CPUs, weights divide the CPUs" {
    printf '%s\n' user,submit,near,in,closed,runtime ann,0,0,,99,10 bo,0,0,0,99,10 >pair.csv
    ends_are '1=20 2=11' pair.csv --cpus 1 --slots 2 --policy context
}

@test "a log's jobs take their processors, and those that never ran are counted" {
    cat >log <<'END'
; MaxProcs: 8
1 0 0 10 3 -1 -1 3 60 -1 1 1 1 -1 -1 1 -1 -1
2 1 0 -1 1 -1 -1 1 60 -1 5 1 1 -1 -1 1 -1 -1
3 2 0  5 2 -1 -1 2 60 -1 1 2 1 -1 -1 1 -1 -1
4 3 0  1 8 -1 -1 8 60 -1 1 2 1 -1 -1 1 -1 -1
END
    ends_are '1=10 3=15 4=16' log --cpus 4 --policy fifo 2>err
    grep "left out 1 of the log's jobs" err
}

@test "a seed fixes a generated day, which plays the same from a pipe" {
    local day=(--generate peaky --users 500 --seed 7) runs=(--cpus '1..3:2' --policy 'fifo,adaptive' --json)
    nigh sim "${day[@]}" >day.csv
    nigh sim "${day[@]}" | cmp - day.csv
    nigh sim "${day[@]}" --seed 8 | not cmp -s - day.csv
    nigh sim "${day[@]}" "${runs[@]}" >direct.json
    nigh sim "${day[@]}" | nigh sim - "${runs[@]}" | cmp - direct.json
    holds 'map("\(.cpus) \(.policy)") == ["1 fifo", "1 adaptive", "3 fifo", "3 adaptive"]' direct.json
}

@test "a generated request may have several jobs, beside the one that it has otherwise" {
    local day=(--generate peaky --users 200 --seed 7) runs=(--cpus 2 --policy 'fifo-cancel,adaptive' --json)
    nigh sim "${day[@]}" >single.csv
    same "$(cksum <single.csv)" '1610677444 11291'
    nigh sim "${day[@]}" --request-jobs 5 >several.csv
    awk -F, '!seen[$2]++' several.csv | cut -d, -f2- | cmp - <(cut -d, -f2- single.csv)
    same "$(awk -F, 'NR > 1 { n[$2]++ } END { for (user in n) print n[user] }' several.csv | sort -u | xargs)" '1 2 3 4 5'

    nigh sim "${day[@]}" --request-jobs 5 --dependencies >ordered.csv
    cut -d, -f1-8 ordered.csv | cmp - several.csv
    nigh sim "${day[@]}" --request-jobs 5 --dependencies "${runs[@]}" | cmp - <(nigh sim ordered.csv "${runs[@]}")
    # With CPUs to spare, a request's jobs start in three waves at most, and in one without dependencies.
    for file in several ordered; do
        nigh sim "$file.csv" --cpus 999 --policy fifo --jobs jobs.csv >/dev/null
        awk -F, 'NR > 1 && !seen[$12, $7]++ && ++n[$12] > most { most = n[$12] } END { print most }' jobs.csv
    done | jq -s . | holds '. == [1, 3]'
}

@test "the shapes differ in their busiest hour" {
    for shape in flat normal peaky; do
        nigh sim --generate "$shape" --users 5000 | jq -Rn '[inputs | split(",")[3] | tonumber? / 3600 | floor] |
            group_by(.) | map(length) | max / 5000'
    done | jq -s . | holds '.[0] < 0.06 and .[1] > 0.09 and .[1] < 0.14 and .[2] > 0.17'
}

@test "every shipped policy ends every job of an overloaded day, and context beats fifo" {
    nigh sim --generate peaky --users 1000 --day 10m --runtime-scale 0.007 --cpus 1 --json \
        --policy "$(nigh policy list --json | jq -r 'map(.name) | join(",")')" |
        holds 'all(.finished + .cancelled == 1000 and .utilisation <= 1) and
            (INDEX(.policy) | map_values(.useful) | .context > 2 * .fifo and .adaptive > 2 * .fifo)'
}

@test "a chart names each policy, and a file's name stays text in it" {
    write_day
    mv day.csv '<b>.csv'
    nigh sim '<b>.csv' --cpus 1,2 --policy fifo,context --chart lines.svg
    nigh sim '<b>.csv' --cpus 1 --policy fifo,context --chart bars.svg --measure mean_waiting_s
    for chart in lines.svg bars.svg; do
        same "$(grep -oE '>(fifo|context)<|</svg>' "$chart" | paste -sd ' ')" '>fifo< >context< </svg>'
        not grep '<b>' "$chart"
    done
    grep '>100%<' lines.svg
    grep 'Mean waiting time (s)' bars.svg
}

@test "progress shows on a terminal, and nowhere else" {
    # The run lasts until somebody has read its jobs from the pipe.
    nigh sim --generate flat --users 20000 >day.csv
    mkfifo pipe
    exec 7<>pipe
    background script -qfec "'$PROGRAMS/nigh' sim day.csv --cpus 9 --policy fifo --jobs pipe" screen </dev/null
    eventually grep -q 'Simulating run 1 of 1: 100%' screen
    head -n 20001 <&7 >jobs.csv
    child_exits 0
    nigh sim day.csv --cpus 9 --policy fifo 2>err
    [[ ! -s err ]]
}

@test "a live agent's history plays through a pipe" {
    start_agent
    context '=ann, "a"' in
    submit --for '=ann, "a"' -- true
    submit -- true
    nigh wait --all
    nigh trace | nigh sim - --cpus 2 --policy context --json --jobs jobs.csv | holds '.jobs == 2 and .needed == 2'
    grep -F "1,\"'=ann, \"\"a\"\"\"," jobs.csv
}

@test "a live agent's requests and dependencies come back from its trace" {
    start_agent
    context ann in
    submit --for ann -- true
    submit --for ann --after 1 -- true
    nigh wait --all
    context ann closed
    context ann in
    submit --for ann --after 1 --after 2 -- true
    submit --for ann --after-any 3 -- true
    nigh context set me place=office
    submit --when place=office -- true
    nigh wait --all
    nigh trace --json | holds 'map([.user, .after, .after_any]) ==
        [["ann", [], []], ["ann", [1], []], ["ann", [1, 2], []], ["ann", [], [3]], ["me", [], []]]'
    nigh trace | nigh sim - --cpus 2 --policy context --json --jobs jobs.csv | holds '.requests == 3'
    same "$(cut -d, -f12 jobs.csv | paste -sd ' ')" 'request 1 1 2 2 3'
    nigh clean 1
    nigh trace --json | holds 'map(.after) == [[], [2], [], []]'
}

@test "bad input is refused with its cause, and overwrites nothing" {
    write_day
    local run=(--cpus 1 --policy fifo)
    sed '3s/2$/soon/' day.csv >bad.csv
    refused 'bad.csv: line 3: runtime: "soon" is not a number' nigh sim bad.csv "${run[@]}" --jobs jobs.csv
    [[ ! -e jobs.csv ]]
    printf '\x1f\x8b\x08\x00' >day.csv.gz
    refused 'unpack it' nigh sim day.csv.gz "${run[@]}"
    truncate -s 2G huge.csv
    refused 'at most 1' nigh sim huge.csv "${run[@]}"
    refused 'cannot read gone.csv' nigh sim gone.csv "${run[@]}"
    cp day.csv kept.csv
    refused 'is the trace' nigh sim day.csv "${run[@]}" --jobs ./day.csv
    cmp kept.csv day.csv
    refused 'different files' nigh sim day.csv "${run[@]}" --jobs out --chart out
    refused 'cannot write no/a.svg' nigh sim day.csv "${run[@]}" --chart no/a.svg
    exits 1 nigh sim day.csv "${run[@]}" --chart /dev/full
    refused 'no policy "lifo"' nigh sim day.csv --cpus 1 --policy lifo
    refused 'how many CPUs' nigh sim day.csv --policy fifo
    refused '--cpus: "0"' nigh sim day.csv --cpus 0 --policy fifo
    refused 'more than 10000 runs' nigh sim day.csv --cpus 1..1000000 --policy fifo
    refused '--seed needs --generate' nigh sim day.csv "${run[@]}" --seed 2
    refused 'needs --request-jobs' nigh sim --generate flat --dependencies
    refused 'to 10000' nigh sim --generate flat --request-jobs 10001
}

@test "--hosts divides the CPUs among hosts, which may differ in speed and price" {
    printf '%s\n' id,submit,runtime,cpus 1,0,8,1 2,0,8,1 3,0,8,2 >plain.csv
    ends_are '1=4 2=8 3=8' plain.csv --cpus 2 --policy fifo --hosts 2 --speeds 1,2
    printf '%s\n' submit,runtime 0,8 >one.csv
    sed 's/^order = .*/&\nplacement = cheapest/' "$BATS_TEST_DIRNAME/../../policies/fifo.conf" >cheap.conf
    ends_are '1=8' one.csv --cpus 2 --policy ./cheap.conf --hosts 2 --speeds 1,2 --prices 1,10

    local day=(--generate peaky --users 1500 --day 2h --request-jobs 2 --cpus 20 --policy adaptive --json) alone
    alone=$(nigh sim "${day[@]}" | jq .served)
    nigh sim "${day[@]}" --hosts 5 | holds ".hosts == 5 and .finished + .cancelled == .jobs and .served >= 0.95 * $alone"

    refused '2 is too few for 3 hosts' nigh sim one.csv --cpus 2 --policy fifo --hosts 3
    refused '--speeds needs --hosts' nigh sim one.csv --cpus 2 --policy fifo --speeds 2
}
