#!/usr/bin/env bats
# Jobs report their progress through NIGH_PROGRESS.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# submit_reporter LINE [OPTION...]: it reports that, and runs until released.
submit_reporter() {
    submit "${@:2}" -- sh -c 'echo "$1" >"$NIGH_PROGRESS"; exec $WORKLOAD hold release.$NIGH_JOB_ID' sh "$1"
}

pipes_are() {
    same "$(find state* -type p | sort | paste -sd ' ')" "$*"
}

is_late() {
    nigh events --no-follow late | grep late
}

no_pipes() {
    same "$(find state* -type p)" ''
}

@test "a report shows in list, show, wait, top and the events, as text" {
    start_agent
    submit_reporter $'0,4 <b>Page\e[2J 4\e]0;日本\r' --estimate 1h --name render
    eventually job 1 '.progress | .fraction == 0.4 and .text == "<b>Page 4 ]0;日本" and (.at | test("^2"))'
    job 1 '.left_s > 0'
    nigh list | grep -E '40%, .* left: <b>Page 4 ]0;日本'
    nigh show 1 | grep -E '^Progress +40%'
    nigh events --no-follow progress | holds '.id == 1 and .state == "running" and .progress.fraction == 0.4'
    LC_ALL=C.UTF-8 term new-session -d -x 100 -y 24 "'$PROGRAMS/nigh' top" \; split-window "'$PROGRAMS/nigh' wait 1"
    CHILDREN+=("$(term display-message -p '#{pid}')")
    eventually on_screen '^\[#{9}-{15}\] 40%, about .* left: <b>Page 4 ]0;日本$'
    term select-pane -U
    eventually on_screen '40% render: <b>Page 4'
    release 1
    nigh wait 1
    job 1 '.progress.fraction == 0.4 and .left_s == null'
    nigh list | not grep -w PROGRESS

    submit_reporter 1/2 --array 1-4%1
    eventually job 2 '.progress.fraction == 0.125'
    release 3
    eventually job 2 '.progress.fraction == 0.375'
    nigh list | grep -E '^ *2 .* 37% '
}

@test "every way of writing works, and the last of a flood wins" {
    start_agent
    nigh run -- sh -ec 'echo 0.1 >"$NIGH_PROGRESS"; printf "4/10 no newline" >>"$NIGH_PROGRESS"'
    job 1 '.progress | .fraction == 0.4 and .text == "no newline"'
    submit --output out -- python3 -Sc 'import subprocess, os
with open(os.environ["NIGH_PROGRESS"], "a") as file: print(0.1, file=file)
subprocess.run("echo 40 files >$NIGH_PROGRESS", shell=True, check=True)'
    nigh wait 2
    job 2 '.progress | .fraction == null and .text == "40 files"'
    term new-session -d "'$PROGRAMS/nigh' run --pty -- bash -c 'echo 50% >\$NIGH_PROGRESS'"
    eventually job 3 '.state == "done" and .progress.fraction == 0.5 and .progress.text == null'

    submit -- sh -ec 'seq 1000000 >"$NIGH_PROGRESS"; echo "0.7 last" >"$NIGH_PROGRESS"; exit 3'
    exits 3 nigh wait 4
    job 4 '.progress.text == "last"'
    nigh list | grep -E 'failed .* 70%: last'
    nigh events --no-follow | jq -s 'map(select(.id == 4))' |
        holds "length <= 5 + $(field 4 run_s) and .[-2].progress.text == \"last\" and .[-1].state == \"failed\""
    nigh logs 1-2 2>notes
    grep 'job 1 is left out' notes
    refused 'has no log' nigh logs 1

    local line
    for line in '1 file' '0.5 half' '1 done'; do
        printf 'echo %s >$NIGH_PROGRESS; $WORKLOAD hold release.%s\n' "$line" "${line#* }"
    done | submit_script
    eventually job 5 '.progress | .fraction == null and .text == "1 file"'
    release file
    eventually job 5 '.progress.fraction == 0.5'
    release half 'done'
    eventually job 5 '.state == "done" and .progress.fraction == 1'
    eventually no_pipes
    nigh clean
    same "$(rows_of reports)" 0
}

@test "a report outlasts the agent and the keeper's program, but not its attempt" {
    cp -rL "$PROGRAMS"/{nigh,nighd,nigh-keeper,nigh-setup,policies} .
    PROGRAMS=$T
    start_agent
    submit_script --retries 1 --retry-delay 0 <<'END'
set -e
test $NIGH_ATTEMPT = 1 || exec $WORKLOAD hold release.last
echo 0.1 first >$NIGH_PROGRESS
$WORKLOAD hold release.first
seq 100000 >$NIGH_PROGRESS
exec 5>$NIGH_PROGRESS
printf '0.2 unattended\n0.3 cut ' >&5
touch written
$WORKLOAD hold release.second
echo in two >&5
$WORKLOAD hold release.third
exit 1
END
    eventually job 1 '.progress.text == "first"'
    stop_agent KILL
    release first
    eventually test -e written
    cp nigh-keeper next && mv next nigh-keeper
    start_agent
    [[ /proc/$KEEPER/exe -ef nigh-keeper ]]
    eventually job 1 '.progress.text == "unattended"'
    release second
    eventually job 1 '.progress.text == "cut in two"'
    release third
    eventually job 1 '.attempt == 2 and .state == "running"'
    job 1 '.progress == null'

    submit_reporter '0.9 before the loss'
    eventually job 2 '.progress != null'
    nigh cancel 1
    kill_keeper
    eventually job 2 '.state == "lost" and .progress.fraction == 0.9'
    job 1 '.progress == null'
    no_pipes
}

@test "a slow pace announces that a job will be late" {
    start_agent
    submit_script --when time=+10m..+1h <<'END'
echo 0 >$NIGH_PROGRESS
$WORKLOAD hold release.1
echo 0.011% >$NIGH_PROGRESS
exec $WORKLOAD hold never
END
    eventually job 1 '.progress != null'
    eventually job 1 ".run_s > $(field 1 run_s) + 0.2"
    not is_late
    release 1
    eventually is_late
}

@test "only a job's own user can use its pipe, and a job without one does not fail" {
    share_programs
    start_agent --group 61000
    as_user 61001 61000 nigh submit -- sh -c 'echo 0.4 mine >$NIGH_PROGRESS; exec $WORKLOAD hold release.1'
    eventually job 1 '.progress.text == "mine"'
    pipes_are state-outbox/progress/1.1
    same "$(stat -c '%u %a' state-outbox/progress{,/1.1} | paste -sd ' ')" '0 711 61001 600'
    as_user 61002 61000 nigh run -- sh -c '! test -r $1 && ! test -w $1' sh state-outbox/progress/1.1
    same "$(as_user 61002 61000 nigh events --no-follow progress)" ''

    local report='echo 0.5 >$NIGH_PROGRESS && echo $NIGH_PROGRESS'
    chmod 700 state-outbox
    same "$(as_user 61001 61000 nigh run -- sh -c "$report")" /dev/null
    chmod 711 state-outbox
    chown 61001 state-outbox/progress
    same "$(as_user 61001 61000 nigh run -- sh -c "$report")" /dev/null
    grep 'cannot make the pipe' state/keeper.log
}
