#!/usr/bin/env bats
# What a job is given, and what comes back from it.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "a job runs, and its record and output are kept" {
    start_agent
    submit --name greeting --kind demo --priority 3 --estimate 1m30s -- echo hello
    nigh wait 1
    same "$(nigh logs 1)" hello
    job 1 '.state == "done" and .exit_code == 0 and .signal == null and .argv == ["echo", "hello"]'
    job 1 '.name == "greeting" and .kind == "demo" and .priority == 3 and .estimate_s == 90'
    job 1 '.proximity == "near" and .for == null and .cgroup == null'
    nigh list --json | holds 'map(.id) == [1]'
}

@test "arguments arrive byte for byte, with no shell" {
    start_agent
    submit -- printf '[%s]\n' 'a b' '' '$$' '%n' '*' ';'
    nigh wait 1
    cmp <(nigh logs 1) <(printf '[%s]\n' 'a b' '' '$$' '%n' '*' ';')
}

@test "a job has its submitter's environment and not the agent's, and no listing shows it" {
    LEAK=1 start_agent
    HIDDEN=$'tell\nno=one' submit --env ADDED=a=b -- env -0
    nigh wait 1
    nigh logs 1 | tr '\0\n' '\n|' >environment
    grep -qx 'HIDDEN=tell|no=one' environment
    grep -qx ADDED=a=b environment
    grep -qx NIGH_JOB_ID=1 environment
    not grep ^LEAK= environment
    { nigh list && nigh list --json && nigh show 1 && nigh show 1 --json; } >listings
    not grep -e HIDDEN -e no=one listings
}

@test "a job has its submitter's directory and umask, and a cgroup of its own" {
    start_agent
    mkdir inner
    umask 027
    submit_script --chdir inner <<'END'
pwd; umask; echo "$NIGH_CGROUP"; exec $WORKLOAD hold never
END
    eventually logged 1 "$TREE"
    cgroup=$(field 1 cgroup)
    same "$(nigh logs 1)" "$T/inner"$'\n0027\n'"$cgroup"
    same "$(cgroup_of "$(field 1 pid)")" "$cgroup"
}

@test "bytes that are not UTF-8 arrive intact, and JSON stays valid" {
    start_agent
    bytes=$'a\xff\xfe\e[2Jb'
    VALUE=$bytes submit -- sh -c 'printf "%s\0" "$@"; printenv VALUE' sh "$bytes"
    nigh wait 1
    cmp <(nigh logs 1) <(printf '%s\0%s\n' "$bytes" "$bytes")
    nigh show 1 --json | iconv -f UTF-8 -t UTF-8 | holds '.argv[4] == "a\ufffd\ufffd\u001b[2Jb"'
    same "$(field 1 'argv_base64[4]' | base64 -d)" "$bytes"
    nigh list >table
    not grep -a $'\e' table
}

@test "a batch line takes argv_base64" {
    start_agent
    echo '{"argv_base64": ["cHJpbnRm", "/w=="]}' | nigh submit --batch -
    nigh wait 1
    cmp <(nigh logs 1) <(printf '\xff')
}

@test "a batch prints an id a line, and its keys are the long options" {
    start_agent
    printf '%s\n' '{"argv": ["true"], "for": "alice", "kind": "zip", "must-finish": true}' '' \
        '{"argv": ["true"], "timeout": "1m", "memory": "1G"}' >jobs.jsonl
    same "$(nigh submit --batch jobs.jsonl)" $'1\n2'
    job 1 '.for == "alice" and .kind == "zip" and .must_finish'
    job 2 '.timeout_s == 60 and .memory_bytes == 1073741824'
}

@test "a repeated key makes no second job, even after the first has ended and the agent restarted" {
    start_agent
    submit_held --key once
    same "$(nigh submit --key once -- false)" 1
    release 1
    nigh wait 1
    stop_agent KILL
    start_agent
    same "$(nigh submit --key once -- false)" 1
    same "$(nigh submit --key other -- true)" 2
    starts_are 1
}

@test "logs -f follows the output until the job ends" {
    start_agent
    submit -- sh -c "echo first; $WORKLOAD hold go; echo last"
    background "$PROGRAMS/nigh" logs -f 1 >followed
    eventually grep -q first followed
    touch go
    child_exits 0
    same "$(cat followed)" $'first\nlast'
}

@test "every command that prints takes --json" {
    start_agent
    nigh submit --json --for alice -- "$WORKLOAD" hold never | holds '. != null'
    for command in list 'show 1' 'logs 1' status doctor 'context set alice proximity=in' 'context show' \
        'pause 1' 'resume 1' 'cancel 1' drain; do
        read -ra words <<<"$command"
        nigh "${words[@]}" --json >printed
        [[ ! -s printed ]] || jq . printed >/dev/null
    done
    exits 143 nigh wait 1 --json >printed
    holds '. != null' printed
}

@test "a command that is a program of its own has one help, and takes the global options" {
    for command in doctor top calendar sim plan 'plan assign'; do
        read -ra words <<<"$command"
        same "$(nigh help "${words[@]}")" "$(nigh "${words[@]}" --help)"
        same "$(nigh --help "${words[@]}")" "$(nigh "${words[@]}" --help)"
        same "$(nigh "${words[@]}" --version)" "$(nigh --version)"
    done
    start_agent
    NIGH_SOCKET=$T/none nigh doctor --socket "$T/socket" --json | holds .checks.agent.ok
    NIGH_SOCKET=$T/none nigh doctor --json --socket="$T/socket" | holds .checks.agent.ok
    refused 'cannot read --socket' nigh sim --cpus 1 --policy fifo -- --socket
}

@test "show, bill and a wrong --state leave nothing out, and say nothing idle" {
    start_agent
    nigh run --account acme --result out.pdf --sla 3 --bandwidth 2M -- true
    same "$(nigh show | grep -E '^(Result|SLA|Bandwidth)' | xargs)" 'Result out.pdf Bandwidth/s 2M SLA 3'
    nigh bill | grep -x 'Revenue: 0 credits.'
    refused 'lost, unfinished, ended$' nigh list --state over
}

@test "help and version need no agent" {
    nigh --version | grep -E '[0-9]+\.[0-9]+\.[0-9]+'
    nighd --version | grep -E '[0-9]+\.[0-9]+\.[0-9]+'
    nigh --help >overview
    for command in submit run context list show logs wait pause resume cancel status doctor drain shutdown; do
        grep -qw "$command" overview
        nigh "$command" --help | grep "nigh $command" >/dev/null
    done
}

@test "a job that follows a tiny one has its own weight, and no group is left" {
    start_agent --slots 1
    need_host .weights
    submit_held
    submit --for alice -- true
    submit_held --after 2
    release 1
    started 3
    same "$(kernel_weight "$(field 3 pid)")" 100
    release 3
    nigh run -- true
    for folder in $(tree_folders "$TREE"); do
        eventually has_no_folder "$folder/jobs"
    done
}

@test "a job has the kernel's usual turn on the CPU, not the keeper's short one" {
    start_agent
    same "$(nigh run -- sed -n /^se.slice/p /proc/self/sched)" "$(sed -n /^se.slice/p /proc/self/sched)"
}

@test "a job's memory peak leaves out what the job before it left behind" {
    start_agent --slots 1
    need_host .memory
    submit_held
    submit -- dd if=/dev/zero of=cached bs=64k count=20 status=none
    submit -- true
    submit -- true
    release 1
    nigh wait --all
    nigh list --json | holds '[.[2:][].usage.memory_peak_bytes] | min < 1310720'
}
