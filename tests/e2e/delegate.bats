#!/usr/bin/env bats
# --delegate: cgroups that a job owns, below the one that holds its weight, limits and freezer.

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

start_shared_agent() {
    share_programs
    mkdir -m 1777 shared
    start_agent --group "$GROUP"
    cd shared || return
}

# ann_submits [OPTION...] <<'END': a delegated bash script.
ann_submits() {
    JOB=$(ann submit --delegate "$@" -- bash -ec "$(cat)")
}

# submit_nested [OPTION...]: a job with a busy process two cgroups down, in a session of its own. Sets INNER.
submit_nested() {
    ann_submits "$@" <<'END'
mkdir -p "$NIGH_SUBTREE/a/b"
setsid bash -c 'trap "echo asked to stop; exit" TERM
    echo 0 >"$NIGH_SUBTREE/a/b/cgroup.procs" && echo $$ >"inner.$NIGH_JOB_ID" && while :; do :; done' &
exec "$WORKLOAD" hold "$PWD/../release.$NIGH_JOB_ID"
END
    eventually test -s "inner.$JOB"
    INNER=$(<"inner.$JOB")
    eventually job "$JOB" '.cgroup != null'
    CGROUP=$(field "$JOB" cgroup)
}

all_gone() {
    process_ended "$INNER"
    [[ ! -e $CGROUP ]] || fail "left behind: $CGROUP"
}

@test "only a delegated job is told of a subtree, and starts in its leaf" {
    start_agent
    nigh run --delegate -- sh -c "echo \$NIGH_SUBTREE; grep -cx \$\$ \$NIGH_SUBTREE/main/cgroup.procs" >told
    same "$(<told)" "$TREE/1.1/delegated"$'\n1'
    NIGH_SUBTREE=/inherited exits 1 nigh run -- printenv NIGH_SUBTREE
}

@test "what runs in the subtree is weighted, frozen, measured and stopped with the job" {
    start_shared_agent
    need_host .weights
    submit_nested --for desk
    same "$(cgroup_of "$INNER")" "$CGROUP/delegated/a/b"
    ann context set desk proximity=in
    weighted=$(cgroup_of "$INNER" cpu)
    grep -qsxE '1000|10240' "${weighted%/delegated/a/b}"/cpu.{weight,shares}
    eventually cpu_reaches "$CGROUP/delegated/a/b" 300000
    ann pause 1
    eventually state frozen 1
    same "$(cgroup_value "$CGROUP/delegated/a/b/cgroup.events" frozen)" 1
    ann cancel 1
    eventually state cancelled 1
    all_gone
    logged 1 'asked to stop'
    job 1 '.usage.cpu_s >= 0.3'
}

@test "the cgroups' counters include the subtree too" {
    configure agent probes=no
    start_shared_agent
    submit_nested
    eventually cpu_reaches "$CGROUP/delegated/a/b" 300000
    release 1
    kill "$INNER"
    ann wait 1
    all_gone
    job 1 '.usage.source == "cgroup" and .usage.cpu_s >= 0.3'
}

@test "a delegated job can change nothing above its subtree, and cannot leave it" {
    start_shared_agent
    submit_nested
    ann_submits --env "OTHER=$CGROUP" --env "KERNEL=$(<"$CHECKOUT/scripts/kernel.bash")" <<'END'
eval "$KERNEL"
for controller in none cpu memory pids; do
    own=$(cgroup_of self "$controller")
    find "${own%/delegated/main}" -path "$NIGH_SUBTREE/main" -prune -o -writable -print
done | sort -u
for target in "$NIGH_CGROUP" "$NIGH_CGROUP/.." "$OTHER/delegated/main"; do
    if echo 0 2>/dev/null >"$target/cgroup.procs"; then echo "moved to $target"; fi
done
cgroup_of self
END
    ann wait 2
    same "$(ann logs 2)" "$(printf '%s\n' "$TREE"/2.1/delegated{,/cgroup.{procs,subtree_control,threads},/main})"
}

@test "the job's memory limit binds the subtree" {
    start_shared_agent
    need_host .memory
    ann_submits --memory 32M <<'END'
mkdir "$NIGH_SUBTREE/roomy"
[[ ! -e $NIGH_SUBTREE/roomy/memory.max ]] || echo 1G >"$NIGH_SUBTREE/roomy/memory.max"
echo 0 >"$NIGH_SUBTREE/roomy/cgroup.procs"
exec "$WORKLOAD" allocate 128
END
    exits 137 ann wait 1
    job 1 '.reason | test("out of memory")'
}

@test "the subtree's depth and size are bounded, and it is removed whatever its names and state" {
    start_shared_agent
    ann_submits <<'END'
cd "$NIGH_SUBTREE"
depth=0 name=$(printf '%01000d' 0)
while mkdir "$name" 2>/dev/null; do cd "$name" && depth=$((depth + 1)); done
sleep 999 &
echo $! >cgroup.procs
echo 1 >cgroup.freeze
mkdir "$NIGH_SUBTREE"/{1..300} 2>/dev/null || true
made=("$NIGH_SUBTREE"/*/)
chmod 0 "$NIGH_SUBTREE/$name"
echo "$depth $((${#made[@]} + depth - 1))"
END
    ann wait 1
    same "$(ann logs 1)" '16 256'
    eventually test ! -e "$TREE/1.1"
}

@test "a subtree is steered and removed after the agent's restart, and after the keeper's" {
    configure 'pool a' slots=2
    start_shared_agent
    submit_nested
    stop_agent KILL
    start_agent
    ann pause 1
    eventually frozen_is 1 1
    ann cancel 1
    eventually state cancelled 1
    all_gone

    submit_nested
    kill_keeper
    eventually state lost 2
    all_gone
}
