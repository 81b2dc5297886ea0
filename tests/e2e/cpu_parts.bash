# How busy processes divide one CPU.

CPU=$(usable_cpus 1)
# shellcheck disable=SC2034 # for the tests
BURN=(taskset -c "$CPU" "$WORKLOAD" burn 999000)

# cpu_msec PID...: of them all.
cpu_msec() {
    local files=("${@/#//proc/}")
    awk '{ sum += $1 } END { printf "%d\n", sum / 1e6 }' "${files[@]/%//schedstat}"
}

have_used() {
    (($(cpu_msec "${@:2}") >= $1))
}

# gets_between LEAST MOST MSEC PID OTHER...: the first's percentage, while they all use that much CPU time.
gets_between() {
    local own all percent
    own=$(cpu_msec "$4") all=$(cpu_msec "${@:4}")
    # It looks seldom, since looking takes CPU time too.
    NIGH_TEST_POLL=$(($3 * 11 / 20))e-3 eventually have_used $((all + $3)) "${@:4}"
    percent=$((100 * ($(cpu_msec "$4") - own) / ($(cpu_msec "${@:4}") - all)))
    echo "it got $percent%"
    ((percent >= $1 && percent <= $2))
}

# pid_of ID: once it has one.
pid_of() {
    eventually job "$1" '.pid != null'
    field "$1" pid
}
