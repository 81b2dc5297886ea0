# The guest's slow disk, for tests/vm/controls.bats and scripts/bench-disk. Both define nigh().

SLOW_DISK=/dev/vda

# use_scheduler none|mq-deadline|bfq|io.cost: the last is that controller, told the disk's speed, with no scheduler.
use_scheduler() {
    local device
    device=$(</sys/block/vda/dev)
    modprobe bfq
    echo "${1/io.cost/none}" >/sys/block/vda/queue/scheduler
    if [[ $1 == io.cost ]]; then
        echo "$device rbps=$((32 << 20)) wbps=$((32 << 20))" {r,w}{seq,rand}iops=8192 >/sys/fs/cgroup/io.cost.model
        echo "$device enable=1 min=90 max=90" >/sys/fs/cgroup/io.cost.qos
    else
        echo "$device enable=0" >/sys/fs/cgroup/io.cost.qos
    fi
}

# flood read|write: submits a distant job that keeps the disk busy, and prints its id. Eight processes read past the page
# cache, or one writes through it.
flood() {
    local script="while :; do dd if=/dev/zero of=$SLOW_DISK bs=1M seek=1024 count=64 conv=fsync status=none; done"
    [[ $1 == write ]] || script="for part in 4 5 6 7 8 9 10 11; do
        while :; do dd if=$SLOW_DISK of=/dev/null bs=256K skip=\${part}K count=1K iflag=direct status=none; done &
    done; wait"
    nigh context set flood proximity=distant >/dev/null
    nigh submit --for flood -- sh -c "$script"
}

disk_is_busy() {
    (($(awk '{ print $1 + $2 }' /sys/block/vda/inflight) > 1))
}

# read_seconds MIB: how long a job that is `in` takes to read that much, none of which is in the page cache.
read_seconds() {
    dd if="$SLOW_DISK" iflag=nocache count=0 status=none
    nigh context set reader proximity=in >/dev/null
    nigh run --for reader -- dd if="$SLOW_DISK" of=/dev/null bs=1M count="$1" 2>&1 | sed -nE 's/.* copied, ([0-9.]+) s.*/\1/p'
}
