#!/usr/bin/env bats
# A job's input and limits, and the causes for which it cannot start.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

@test "a redirected file reaches the job as it was, and the caller's offset stays" {
    start_agent
    nigh drain
    printf 'b\n\0\xff\na\n' | tee in >original
    { submit -- sort -o out && cat >rest; } <in
    cmp rest original
    rm in
    stop_agent KILL
    start_agent
    nigh drain --off
    nigh wait 1
    cmp out <(sort original)
    job 1 '.stdin == "-"'
    rm out
    nigh wait "$(nigh rerun 1)"
    cmp out <(sort original)
}

@test "each attempt reads the whole input, also as /dev/stdin" {
    start_agent
    echo again | nigh submit --stdin - --retries 1 --retry-delay 0 -- sh -c 'cat; cat /dev/stdin; false'
    exits 1 nigh wait 1
    same "$(nigh logs 1 | xargs)" 'again again [nigh: attempt 2] again again'
}

@test "a while read loop keeps its lines, from a pipe or a file" {
    start_agent
    cat >loop <<END
while read -r line; do timeout $PATIENCE $PROGRAMS/nigh submit -- sh -c "echo \$line; cat" || exit; done
END
    seq 3 | tee lines | bash loop
    sh loop <lines
    nigh wait --all
    same "$(for id in 1 2 3 4 5 6; do nigh logs "$id"; done | xargs)" '1 2 3 1 2 3'
}

@test "a pipe that was made for submit is read with --stdin -, and refused without" {
    start_agent
    mkfifo written
    refused '--stdin -' bash -c "{ echo lost; : >written; } | { read -r _ <written; exec timeout $PATIENCE $PROGRAMS/nigh submit -- cat; }"
    refused '--stdin -' bash -c "$PROGRAMS/nigh submit -- cat <<<lost; exit \$?"
    same "$(nigh list --ids 2>/dev/null)" ''
    seq 300000 | nigh submit --stdin - -- cat
    nigh wait 1
    cmp <(nigh logs 1) <(seq 300000)
    refused 'larger than 32M.*--stdin FILE' nigh submit --stdin - -- cat </dev/zero
    refused 'both' nigh submit --batch - --stdin - <<<'{"argv": ["true"]}'
    refused 'no input came' nigh submit --batch - <<<'{"argv": ["true"], "stdin": "-"}'
}

@test "input under another name, or through a shell of its own, is not dropped in silence" {
    start_agent
    echo first | nigh submit --stdin /dev/stdin -- cat
    nigh submit --stdin <(echo second) -- cat
    nigh wait 1 2
    same "$(nigh logs 1) $(nigh logs 2) $(nigh run --stdin <(echo third) -- cat)" 'first second third'
    refused descriptors nigh submit --batch - <<<'{"argv": ["cat"], "stdin": "/dev/stdin"}'
    refused '--stdin -' bash -c "sh -c '$PROGRAMS/nigh submit -- cat' <<<lost; exit \$?"
    printf '%s submit -- cat <<END\nlost\nEND\n' "$PROGRAMS/nigh" >here
    sh here </dev/null 2>message || same $? 1
    grep -e '--stdin -' message
}

@test "an open, empty pipe holds nobody up" {
    start_agent
    mkfifo silent
    timeout "$PATIENCE" "$PROGRAMS/nigh" submit -- cat <>silent
    nigh wait 1
}

@test "a file too large to keep is read where it lies, unless it has changed" {
    start_agent
    nigh drain
    truncate -s 33M same changed
    submit -- wc -c <same
    submit -- wc -c <changed
    echo more >>changed
    nigh drain --off
    exits 126 nigh wait 2
    job 2 '.reason | test("input has changed")'
    nigh wait 1
    logged 1 34603008
}

@test "--stdin FILE is opened when the job starts, with its user's rights" {
    share_programs
    start_agent --group "$GROUP"
    submit -- sh -c 'echo made >made; echo secret >secret; chmod 600 secret'
    submit --after 1 --stdin made -- cat
    nigh wait 2
    logged 2 made
    same "$(nigh run --stdin made -- cat)" made
    exits 126 ann run --stdin secret -- cat 2>message
    grep 'cannot read its input secret: Permission denied' message
}

@test "a job has its submitter's soft limits and nice, within the keeper's hard limits" {
    AGENT_PREFIX=(prlimit --nofile=1024:3000)
    start_agent
    script='echo $(ulimit -Sn) $(ulimit -Hn) $(ulimit -Ss) $(nice) $(ionice)'
    same "$(ulimit -Sn 2000 -Ss 65536 && nice -n 7 ionice -c 3 "$PROGRAMS/nigh" run -- sh -c "$script")" \
        "2000 3000 65536 $(nice -n 7 nice) idle"
    same "$(ulimit -Sn 4096 && nigh run -- sh -c 'ulimit -Sn')" 3000
    same "$(nice -n -5 "$PROGRAMS/nigh" run -- nice)" "$(nice)"
    (ulimit -Sn 2000 && nigh submit --cleanup 'ulimit -Sn >of-cleanup' -- true)
    eventually grep -qx 2000 of-cleanup
}

script() {
    printf '%b' "$2" >"$1"
    chmod +x "$1"
}

@test "what is sure to keep a job from starting is refused with its true cause" {
    start_agent
    script crlf '#!/bin/sh\r\ntrue\r\n'
    script env-crlf '#!/usr/bin/env sh\r\ntrue\r\n'
    script marked '\xef\xbb\xbf#!/bin/bash\ntrue\n'
    script orphan '#!/no/such/python\n'
    script env-orphan '#!/usr/bin/env no-such-python\n'
    script job.sh '#!/bin/sh\n'
    refused CRLF nigh submit -- ./crlf
    refused CRLF nigh submit -- ./env-crlf
    refused 'byte order mark' nigh submit -- ./marked
    refused 'interpreter /no/such/python' nigh submit -- ./orphan
    refused 'interpreter no-such-python' nigh submit -- ./env-orphan
    refused 'put \./ first' nigh submit -- job.sh
    refused 'sh -c' nigh submit -- 'a | b'
    refused 'sh -c' nigh submit -- './job.sh now'
    refused '--env' nigh submit -- LEVEL=9 make
    refused '~.*HOME' nigh submit --chdir=~/x -- true
    refused '4000 bytes.*unit' nigh submit --memory 4000 -- true
    refused 'line 2.*CRLF' nigh submit --batch - <<<$'{"argv": ["true"]}\n{"argv": ["./crlf"]}'
    refused CRLF nigh submit --each - -- ./crlf <<<item
    exits 127 nigh run -- ./crlf
    same "$(nigh list --ids 2>/dev/null)" ''
    nigh run --env PATH="$T:$PATH" -- job.sh
}

@test "a cause that shows only at the start is in the job's reason" {
    start_agent --slots 1
    script waiting "#!$T/made-later\n"
    submit_held
    submit -- ./crlf
    submit -- ./plain
    submit --after 1 -- ./waiting
    script crlf '#!/bin/sh\r\n'
    echo true >plain
    cp /bin/true made-later
    release 1
    exits 1 nigh wait --all
    job 2 '.exit_code == 127 and (.reason | test("CRLF"))'
    job 3 '.exit_code == 126 and (.reason | test("not executable"))'
    state 'done' 4
}
