#!/usr/bin/env bats
# I/O weights and memory protection, which take cgroup v2 alone.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=../../scripts/disk.bash
source "$CHECKOUT/scripts/disk.bash"

# controls_are ID IO_WEIGHT PERCENT: the last is of the host's memory.
controls_are() {
    local cgroup
    cgroup=$(field "$1" cgroup)
    same "$(cat "$cgroup"/io.{,bfq.}weight | paste -sd ,)" "default $2,default $2" &&
        same "$(percent_protected "$cgroup")" "$3"
}

percent_protected() {
    awk -v low="$(<"$1/memory.low")" '$1 == "MemTotal:" { printf "%.0f", low / 10.24 / $2 }' /proc/meminfo
}

is_idle() {
    same "$(ionice -p "$(field "$1" pid)")" idle
}

cached_mib() {
    echo $(($(cgroup_value "$(field "$1" cgroup)/memory.stat" file) >> 20))
}

# cache SUBJECT MIB NAME: submits a job that has read a file of that size.
cache() {
    truncate -s "$2M" "file.$3"
    submit --for "$1" -- sh -c "cat file.$3 >/dev/null; echo cached; sleep 900"
    eventually logged "$JOB" cached
}

# What the disk has read for a job so far.
read_mib() {
    awk -F '[ =]' -v disk="$(</sys/block/vda/dev)" '$1 == disk { bytes = $3 } END { print int(bytes / 2 ^ 20) }' \
        "$(field "$1" cgroup)/io.stat"
}

has_read() {
    (($(read_mib "$1") >= $2))
}

@test "a job's I/O weight and memory protection follow its need" {
    use_scheduler bfq
    context ann in
    submit --for ann -- sleep 900
    eventually controls_are "$JOB" 1000 10
    systemctl daemon-reload
    systemctl restart nighd
    context ann near
    eventually controls_are "$JOB" 100 0
    context ann distant
    eventually controls_are "$JOB" 10 0
    eventually is_idle "$JOB"
    context ann in
    eventually controls_are "$JOB" 1000 10
    nigh pause "$JOB"
    eventually controls_are "$JOB" 1000 0
    nigh cancel "$JOB"
}

@test "on a flooded disk, a job that is in gets most of the reads" {
    local flooder before
    use_scheduler bfq
    flooder=$(flood read)
    eventually controls_are "$flooder" 10 0
    context reader in
    submit --for reader -- sh -c "until [ -e go ]; do sleep 0.1; done; dd if=$SLOW_DISK of=/dev/null bs=1M count=900"
    eventually controls_are "$JOB" 1000 10
    eventually has_read "$flooder" 16
    touch go
    eventually has_read "$JOB" 8
    before=$(read_mib "$flooder")
    eventually has_read "$JOB" 200
    (($(read_mib "$flooder") - before < 50)) || fail "the flood read $(($(read_mib "$flooder") - before)) MiB meanwhile"
    nigh cancel "$JOB" "$flooder"
}

@test "when memory runs out, a job that is in keeps its cache, but only a tenth of the host" {
    local near far greedy=() id total=0
    echo -e '[agent]\nslots = 8' >/etc/nigh/nighd.conf
    nigh reload
    context ann in
    context ben distant
    cache ann 100 near
    near=$JOB
    cache ben 100 far
    far=$JOB
    truncate -s 3G flood
    nigh run --for ben -- dd if=flood of=/dev/null bs=1M
    (($(cached_mib "$near") >= 95 && $(cached_mib "$far") < 50)) || fail "$(cached_mib "$near") and $(cached_mib "$far")"

    for id in 1 2 3 4; do
        cache ann 180 "$id"
        greedy+=("$JOB")
    done
    truncate -s 3G outside
    dd if=outside of=/dev/null bs=1M
    for id in "$near" "${greedy[@]}"; do
        total=$((total + $(cached_mib "$id")))
    done
    ((total < 300)) || fail "the jobs kept $total MiB"
    nigh cancel "$near" "$far" "${greedy[@]}"
}

@test "doctor says which disks ignore priorities, and what can be protected and reclaimed" {
    echo none >/sys/block/nvme0n1/queue/scheduler
    use_scheduler none
    nigh doctor --json | holds '.checks.disks | (.ok | not) and (.detail | test("ignored on [^;]*vda"))'
    use_scheduler mq-deadline
    nigh doctor | grep 'idle I/O class counts on vda (mq-deadline)'
    use_scheduler io.cost
    nigh doctor | grep 'weights count on vda (io.cost)'
    use_scheduler bfq
    echo bfq | tee /sys/block/nvme*/queue/scheduler
    nigh doctor --json | holds '.checks | .disks.ok and .protect.ok and .reclaim.ok and (.swap.ok | not)'
    systemctl set-property --runtime nigh.slice MemoryLow=0
    nigh doctor | grep -A 1 '^protect  *no' | grep MemoryLow=
    nigh doctor
}
