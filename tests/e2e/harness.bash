# Gives each test a folder of its own, $T, which is also its directory, and a private agent on request.
# NIGH_PROGRAMS is the folder of nigh's programs, and NIGH_WORKLOAD is workload.c built.
# On pure cgroup v2, NIGH_TEST_CGROUP is an empty cgroup that passes its controllers down.

CHECKOUT=$(realpath "${BASH_SOURCE[0]%/*}/../..")
# shellcheck source=../../scripts/kernel.bash
source "$CHECKOUT/scripts/kernel.bash"

PROGRAMS=$(realpath "${NIGH_PROGRAMS:-$CHECKOUT/build}")
export WORKLOAD=${NIGH_WORKLOAD:-$PROGRAMS/tests/workload}
PATIENCE=${NIGH_TEST_PATIENCE:-60} # seconds; only a failing test waits that long
SLOWNESS=${NIGH_TEST_SLOWNESS:-1}  # lengthens the times within which a test must get something done

# bats notes each line that runs, in case it fails. That takes a fifth of the time, which an emulator cannot spare.
stop_noting_lines() {
    trap 'print_callers >&2' ERR
    trap - DEBUG
}

print_callers() {
    local depth=0
    ((BASHPID == $$)) || return 0
    echo "It failed here, and not where bats says:"
    while caller $((depth++)); do :; done
}

setup() {
    ((SLOWNESS == 1)) || stop_noting_lines
    T=$(mktemp -d /tmp/nigh-test.XXXXXX)
    chmod 755 "$T"
    mkdir -m 1777 "$T/reports"
    cd "$T" || return
    export NIGH_SOCKET=$T/socket
    export ASAN_OPTIONS=log_path=$T/reports/asan UBSAN_OPTIONS=log_path=$T/reports/ubsan:print_stacktrace=1
    AGENT='' KEEPER='' TREE='' JOB='' CHILD=''
    FOLDERS=("$T") TREES=() CGROUPS=() CHILDREN=() AGENT_PREFIX=() AGENT_OPTIONS=()
    DEFAULT_OPTIONS=(--slots 2 --policy context) GROUP_OPTION=(--group "${GROUPS[0]}")
    : >nighd.conf
}

teardown() {
    local status=0
    cd "$T" || return
    kill -KILL "${CHILDREN[@]}" 2>/dev/null || true
    end_agent || status=1
    assert_nothing_left || status=1
    remove_home || status=1
    ((${#CGROUPS[@]} == 0)) || eventually find "${CGROUPS[@]}" -depth -type d -delete || status=1
    if [[ -n $(ls reports) ]]; then
        cat reports/*
        status=1
    fi
    [[ ! -e agent.log ]] || tail -n 25 agent.log
    cd / && rm -rf "${FOLDERS[@]}"
    return "$status"
}

## Assertions

fail() {
    echo "$*" >&2
    return 1
}

same() {
    [[ $1 == "$2" ]] || fail "got \"$1\", wanted \"$2\""
}

# holds JQ [FILE]: of the JSON in that file or on stdin.
holds() {
    jq -ne "input | if $1 then true else \"not true of \(tojson)\\n\" | halt_error(1) end" "${@:2}" >/dev/null
}

exits() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1)) || fail "${*:2}: got status $status, wanted $1"
}

# Only status 1 is a "no". A timeout, a crash, or a file that grep cannot find must not pass for one.
not() {
    exits 1 "$@"
}

# refused PATTERN COMMAND...: it fails by itself, prints nothing, and names the cause in one line.
refused() {
    local status=0
    "${@:2}" >"$T/refused.out" 2>"$T/refused.err" || status=$?
    if ((status == 0 || status == 124 || status > 128)) || [[ -s $T/refused.out ]] ||
        (($(wc -l <"$T/refused.err") != 1)) || ! grep -qiE -- "$1" "$T/refused.err"; then
        fail "${*:2}: wanted one line with /$1/, got status $status and: $(cat "$T"/refused.{out,err})"
    fi
}

eventually() {
    local deadline=$((SECONDS + PATIENCE))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || {
            "$@" || fail "gave up waiting for: $*"
            return
        }
        sleep "${NIGH_TEST_POLL:-0.03}"
    done
}

## What a test needs of the host

need_root() {
    ((EUID == 0)) || skip "needs root"
}

need_cgroup() {
    [[ -w ${NIGH_TEST_CGROUP:-$(trap - DEBUG && cgroup_of self)} ]] || skip "needs a writable cgroup: run the tests as root"
}

need_host() {
    need_root
    nigh status --json | holds ".host | $1" 2>/dev/null || skip "needs a host where $1"
}

## The agent

nigh() {
    timeout --foreground "$PATIENCE" "$PROGRAMS/nigh" "$@"
}

# For an agent that is expected to refuse to start.
nighd() {
    timeout --foreground "$PATIENCE" "$PROGRAMS/nighd" --config "$T/nighd.conf" --state-dir "$T/state" \
        --socket "$NIGH_SOCKET" --group "$(id -g)" "$@"
}

# configure SECTION KEY=VALUE...
configure() {
    printf '%s\n' "[$1]" "${@:2}" >>"$T/nighd.conf"
}

# write_policy FILE SED: the context policy with a change.
write_policy() {
    sed -E "$2" "$PROGRAMS/policies/context.conf" >"$1"
    not cmp -s "$1" "$PROGRAMS/policies/context.conf"
}

agent_settled() {
    grep -qw ready "$T/agent.log" || process_ended "$AGENT"
}

# On pure v2 an agent gets controllers only in a cgroup that it has to itself. One that comes later joins the
# keeper in its leaf, since a cgroup that passes controllers down takes no process.
enter_home() {
    [[ -n ${NIGH_TEST_CGROUP-} ]] || return 0
    local home=$NIGH_TEST_CGROUP/${T##*/} leaf
    [[ -d $home ]] || mkdir "$home"
    for leaf in "$home"/nigh-*/keeper; do
        [[ ! -d $leaf ]] || home=$leaf
    done
    echo 0 >"$home/cgroup.procs"
}

remove_home() {
    local home=${NIGH_TEST_CGROUP-}/${T##*/}
    [[ -n ${NIGH_TEST_CGROUP-} && -d $home ]] || return 0
    eventually rmdir "$home" && return
    echo 1 >"$home/cgroup.kill"
    eventually find "$home" -depth -type d -delete
    fail "left behind: $home"
}

# Sets KEEPER and TREE. Not with jq, whose start costs more than all the rest.
find_keeper() {
    local report
    report=$(nigh status --json) || return
    [[ $report =~ \"cgroup\":\ *\"([^\"]+) ]] && TREE=${BASH_REMATCH[1]} && TREES+=("$TREE")
    [[ $report =~ \"keeper_pid\":\ *([0-9]+) ]] && KEEPER=${BASH_REMATCH[1]}
}

# start_agent [OPTION...]: with no options, as it was last started.
start_agent() {
    need_cgroup
    (($# == 0)) || AGENT_OPTIONS=("$@")
    : >"$T/agent.log"
    {
        enter_home
        exec "${AGENT_PREFIX[@]}" "$PROGRAMS/nighd" --config "$T/nighd.conf" --state-dir "$T/state" \
            --socket "$NIGH_SOCKET" "${GROUP_OPTION[@]}" "${DEFAULT_OPTIONS[@]}" "${AGENT_OPTIONS[@]}"
    } </dev/null &>>"$T/agent.log" 3>&- 4>&- &
    AGENT=$!
    eventually agent_settled
    find_keeper
}

# stop_agent SIGNAL: the keeper and the jobs go on.
stop_agent() {
    kill "-$1" "$AGENT"
    eventually process_ended "$AGENT"
    wait "$AGENT" 2>/dev/null || [[ $1 == KILL ]]
    AGENT=''
}

kill_keeper() {
    kill -KILL "$KEEPER"
    eventually process_ended "$KEEPER"
}

# Fails if the agent has died by itself or does not shut down cleanly, and ends it even so.
end_agent() {
    local status=0
    if [[ -n $AGENT ]]; then
        # It may have started another keeper meanwhile.
        find_keeper || true
        nigh shutdown >/dev/null || { status=1 && kill -TERM "$AGENT"; }
        eventually process_ended "$AGENT" || kill -KILL "$AGENT"
        wait "$AGENT" || fail "the agent ended with status $?" || status=1
    fi
    if [[ -n $KEEPER ]] && ! process_ended "$KEEPER"; then
        [[ -n $AGENT && $status == 0 ]] || kill -TERM "$KEEPER"
        eventually process_ended "$KEEPER" || { status=1 && kill -KILL "$KEEPER"; }
    fi
    AGENT='' KEEPER=''
    return "$status"
}

# A cgroup tree is named by the state directory's inode, which must not pass to another test while this one runs.
discard_state() {
    [[ ! -e $T/state ]] || mv "$T/state" "$(mktemp -u "$T/earlier.XXXXXX")"
}

# tree_folders TREE: its top folder in each hierarchy, beneath the cgroup that the test runs in.
tree_folders() {
    local own controller name
    trap - DEBUG # bats' tracing of every line is slow, and this runs in a subshell
    own=$(cgroup_of self)
    if [[ $1 != "$own"/?* ]]; then
        echo "$1"
        return
    fi
    name=${1#"$own"/}
    for controller in none cpu memory pids cpuset; do
        echo "$(cgroup_of self "$controller")/${name%%/*}"
    done | sort -u
}

# A cgroup can only be removed when empty, so no cgroup means no process of any job.
assert_nothing_left() {
    local tree folder status=0
    for tree in $(printf '%s\n' "${TREES[@]}" | sort -u); do
        for folder in $(tree_folders "$tree"); do
            [[ -d $folder ]] || continue
            fail "left behind: $folder" || status=1
            [[ ! -e $tree/cgroup.kill ]] || echo 1 >"$tree/cgroup.kill"
            eventually find "$folder" -depth -type d -delete || true
        done
    done
    return "$status"
}

has_no_folder() {
    not compgen -G "$1/*/"
}

# The descriptors of the agent and the keeper, the entries of each eBPF map, and the cgroups.
# Sockets come and go with clients, and the probes' links with work.
holdings() {
    local descriptors
    descriptors=$(find "/proc/$AGENT/fd" "/proc/$KEEPER/fd" -mindepth 1 ! -lname 'socket:*' ! -lname '*bpf*' | wc -l)
    echo "$descriptors $(map_entries "$KEEPER") $(find "$TREE" -type d | wc -l)"
}

holdings_are() {
    same "$(holdings)" "$1"
}

## Faults

# The next agent's state is on a small file system, which only it and its keeper see.
use_small_disk() {
    need_root
    mkdir state
    AGENT_PREFIX=(unshare --mount sh -c 'mount -t tmpfs -o size=4m,mode=700 small state && exec "$@"' sh)
}

fill_disk() {
    not dd if=/dev/zero of="/proc/$AGENT/root$T/state/filler" bs=4k status=none
}

make_room() {
    rm "/proc/$AGENT/root$T/state/filler"
}

# trace PID OPTION...: has strace log that process's calls to $T/calls, and tamper with them, until untrace.
trace() {
    need_root
    : >"$T/strace.log"
    background strace -o "$T/calls" -p "$@" 2>"$T/strace.log"
    TRACER=$CHILD
    eventually grep -q attached "$T/strace.log"
}

untrace() {
    kill "$TRACER" 2>/dev/null || true
    wait "$TRACER" || true
    forget_child "$TRACER"
}

## Other processes and users

# background COMMAND...: sets CHILD. It keeps the caller's stdin and takes every signal, as in a terminal.
background() {
    env --default-signal "$@" <&0 3>&- 4>&- &
    CHILD=$!
    CHILDREN+=("$CHILD")
}

forget_child() {
    local i
    for i in "${!CHILDREN[@]}"; do
        [[ ${CHILDREN[i]} != "$1" ]] || unset 'CHILDREN[i]'
    done
}

# child_exits STATUS [PID]
child_exits() {
    local pid=${2:-$CHILD}
    eventually process_ended "$pid"
    forget_child "$pid"
    exits "$1" wait "$pid"
}

# Copies the programs to where other users can reach them.
share_programs() {
    need_root
    mkdir "$T/programs"
    cp -rL "$PROGRAMS"/{nigh,nighd,nigh-*,policies} "$WORKLOAD" "$T/programs"
    chmod -R a+rX "$T/programs"
    PROGRAMS=$T/programs WORKLOAD=$T/programs/${WORKLOAD##*/}
}

# as_user UID GROUPS PROGRAM ARG...: runs one of nigh's programs. The ids need no account.
as_user() {
    timeout --foreground "$PATIENCE" setpriv --reuid "$1" --regid "$1" --groups "$2" "$PROGRAMS/$3" "${@:4}"
}

## A terminal: a tmux of the test's own

term() {
    tmux -u -f /dev/null -S "$T/tmux" "$@" 3>&- 4>&-
}

on_screen() {
    term capture-pane -p >screen
    grep -qE -- "$1" screen || fail "no /$1/ in: $(cat screen)"
}

## Jobs. A fresh agent numbers them from 1, and the tests rely on it.

submit() {
    JOB=$(nigh submit "$@")
    [[ $JOB =~ ^[0-9]+$ ]] || fail "submit printed \"$JOB\""
}

# submit_held [OPTION...]: a job that notes each start in the file `starts`, and runs until released.
submit_held() {
    submit "$@" -- sh -c "echo \$NIGH_JOB_ID >>starts; exec \$WORKLOAD hold release.\$NIGH_JOB_ID"
}

# submit_script [OPTION...] <<'END': a shell script as a job.
submit_script() {
    submit "$@" -- sh -c "$(cat)"
}

release() {
    touch "${@/#/$T/release.}"
}

# starts_are ID...: every start of a held job so far, in order.
starts_are() {
    same "$(paste -sd ' ' "$T/starts")" "$*"
}

started() {
    eventually grep -qx "$1" "$T/starts"
}

context() {
    nigh context set "$1" "proximity=$2" >/dev/null
}

# write_meeting OFFSET: work.ics, with a meeting that starts then, as date(1) reads it.
write_meeting() {
    printf '%s\r\n' BEGIN:VCALENDAR VERSION:2.0 BEGIN:VEVENT UID:storage 'SUMMARY:Storage review' \
        "DTSTART:$(date -ud "$1" +%Y%m%dT%H%M%SZ)" DURATION:PT1H END:VEVENT END:VCALENDAR >work.ics
}

field() {
    nigh show "$1" --json | jq -r ".$2"
}

# rows_of TABLE: how many the store has.
rows_of() {
    /usr/bin/python3 -c 'import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())' \
        "$T/state/nigh.db" "SELECT count(*) FROM $1"
}

# job ID JQ: holds of its record.
job() {
    nigh show "$1" --json | holds "$2"
}

# state STATE ID...
state() {
    local id
    for id in "${@:2}"; do
        job "$id" ".state == \"$1\"" || return
    done
}

logged() {
    nigh logs "$1" | grep -a -- "$2" >/dev/null
}

# frozen_is 0|1 ID: as the kernel has it.
frozen_is() {
    same "$(cgroup_value "$(field "$2" cgroup)/cgroup.events" frozen)" "$1"
}

cpu_usec() {
    cgroup_value "$1/cpu.stat" usage_usec
}

# cpu_reaches CGROUP MICROSECONDS
cpu_reaches() {
    (($(cpu_usec "$1") >= $2))
}
