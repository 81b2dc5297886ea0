# What the kernel itself says, for the demo and the tests. Works on pure cgroup v2 and on hybrid hosts.

# cgroup_of PID [CONTROLLER]: its directory in that controller's v1 hierarchy, or else in v2.
cgroup_of() {
    local controllers path mount type options v1='' v2=''
    while IFS=: read -r _ controllers path; do
        [[ -n $controllers ]] || v2=$path
        [[ ,$controllers, != *,${2-none},* ]] || v1=$path
    done <"/proc/$1/cgroup" || return
    while read -r _ mount type options _; do
        if [[ -n $v1 && $type == cgroup && ,$options, == *,$2,* || -z $v1 && $type == cgroup2 ]]; then
            path=$mount${v1:-$v2}
            echo "${path%/}"
            return
        fi
    done </proc/self/mounts
    return 1
}

# cgroup_value FILE KEY: from a file such as cgroup.events or cpu.stat.
cgroup_value() {
    sed -n "s/^$2 //p" "$1"
}

# kernel_weight PID: on the scale of cgroup v2.
kernel_weight() {
    local cgroup shares
    cgroup=$(cgroup_of "$1" cpu) || return
    if [[ -e $cgroup/cpu.weight ]]; then
        cat "$cgroup/cpu.weight"
    else
        read -r shares <"$cgroup/cpu.shares" && echo $(((shares * 100 + 512) / 1024))
    fi
}

# map_entries PID: how many there are in each eBPF map that it holds.
map_entries() {
    local map bpftool
    bpftool=$("${BASH_SOURCE[0]%/*}/find-bpftool") || return
    sed -n 's/^map_id:\s*//p' "/proc/$1/fdinfo/"* | sort -nu | while read -r map; do
        "$bpftool" -j map dump id "$map" | jq length
    done | paste -sd ' '
}

# usable_cpus COUNT: the first CPUs that this process may run on, as a list for taskset.
usable_cpus() {
    local range
    sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | tr , '\n' | while read -r range; do
        seq "${range%-*}" "${range#*-}"
    done | sed -n "1,$1p" | paste -sd ,
}

# A zombie has ended too: not every init reaps at once.
process_ended() {
    ! grep -qsE '^State:\s+[^ZX[:space:]]' "/proc/$1/status"
}
