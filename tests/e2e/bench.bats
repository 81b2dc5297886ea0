#!/usr/bin/env bats
# The tools that measure nigh on a trace, as far as they need no quiet machine.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

TOOLS=${WORKLOAD%/*}
HEADER=id,user,kind,submit,near,in,closed,runtime

@test "a stretch has the whole requests of the busiest time, and one at a time for a subject" {
    printf '%s\n' "$HEADER,after" a,ann,x,0,,0,30,8, 'b,"bo, jr",y,100,102,104,120,8,' 'c,"bo, jr",x,100,,,120,4,b' \
        'd,"bo, jr",x,110,,110,130,4,' e,,x,110,,,,4, 'f,"bo, jr",y,130,,130,140,4,' g,ann,x,135,,135,141,4, >day.csv
    "$TOOLS/stretch" day.csv 20 2 0.5 part.csv 2>notes |
        holds '. == {span: "40s", speed: 2, requests: 3, jobs: 4, work_s: 5, length_s: 20}'
    same "$(sed 's/\.000//g' part.csv | xargs)" \
        "$HEADER 1,u1,k1,0,1,2,10,2 2,u1,k2,0,,,10,1 3,u2,k2,5,,5,15,1 4,u2,k1,15,,15,20,1"
    grep 'left out 1 of the jobs' notes
    grep 'left out the dependencies' notes

    "$TOOLS/stretch" day.csv 20 auto 1 part.csv | holds '.speed == 8 and .requests == 5'
    exits 1 "$TOOLS/stretch" day.csv 2 2 1 part.csv 2>notes
    grep 'no request fits into 4s' notes
}

@test "the player counts a request as served only if all its needed jobs were in time" {
    printf '%s\n' "$HEADER" 1,u1,k1,0,,0,3,0.001 2,u1,k1,0,,0,3,0.001 3,u2,k1,0,,0,0.2,9 4,u2,k1,0,,0,0.2,0.001 \
        5,u3,k1,0,0,,0.2,0.001 6,u2,k1,0.2,,0.2,3,0.001 >part.csv
    start_agent --slots 6
    "$TOOLS/play" nigh part.csv "$TOOLS/burn" "$T/board" | holds '.requests == 3 and .served == 2 and .needed == 5'
    nigh list --json | holds 'map(select(.for == "u2") | .state) | first == "cancelled" and last == "done"'
}
