#!/usr/bin/env bats
# Files as people and other programs really write them.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

simulate() {
    nigh sim "$1" --cpus 4 --policy fifo --json
}

@test "a column of totals is no machine" {
    printf '%s\n' job,fast,slow,total render,20,30,50 encode,21,28,49 zip,22,25,47 tar,24,26,50 sort,20,30,50 >times.csv
    nigh plan assign times.csv --json 2>err | holds '.machine_names == ["fast", "slow"] and .makespan == 61'
    grep -x 'nigh: left out column "total"' err
    sed -i s/total/both/ times.csv
    refused 'column "both" may be the total .* --machines 3' nigh plan assign times.csv
    nigh plan assign times.csv --machines 3 --json | holds '.machine_names == ["fast", "slow", "both"]'
}

@test "a column of notes is no machine" {
    printf '%s\n' job,fast,slow,notes render,20,30,checked encode,21,28,guess >times.csv
    nigh plan assign times.csv --json | holds '.machine_names == ["fast", "slow"] and .assignment == [1, 2]'
}

@test "a point that may set off thousands is refused in a trace" {
    printf '%s\n' 'id;submit;runtime' 'a;0;1.200' 'b;5;950' >day.csv
    refused 'line 2: runtime: 1.200 is ambiguous' simulate day.csv
    echo 'c;6;0,5' >>day.csv
    simulate day.csv | holds '.busy_cpu_s == 2150.5'
}

@test "a log may have a header row, and fields after the 18th" {
    cat >log.swf <<'END'
1 0 0 60 2 -1 -1 2 120 -1 1 7 1 1 1 1 -1 -1 {3,3} short 1:ppn=2
2 5 0 30 1 -1 -1 1 120 -1 1 8 1 1 1 1 -1 -1 {4} short 1:ppn=1
END
    simulate log.swf | holds '.jobs == 2 and .busy_cpu_s == 150'
    echo job submit wait runtime procs cpu mem rprocs rtime rmem status user group exe queue part prev think |
        cat - log.swf | simulate - | holds '.jobs == 2 and .busy_cpu_s == 150'
}

@test "the parts of a logged job are counted once" {
    cat >log.swf <<'END'
; Preemption: Double
1 0 0 100 1 -1 -1 1 200 -1 1 1 1 1 1 1 -1 -1
1 0 0 60 1 -1 -1 1 200 -1 2 1 1 1 1 1 -1 -1
1 -1 10 40 1 -1 -1 1 200 -1 3 1 1 1 1 1 -1 -1
2 5 0 0 1 -1 -1 1 200 -1 5 1 1 1 1 1 -1 -1
END
    simulate log.swf | holds '.busy_cpu_s == 100'
    sed 2d log.swf | simulate - | holds '.busy_cpu_s == 100'
}

@test "a policy's name and other words may be in any letter case" {
    configure agent 'policy = FIFO' 'slots = Auto' 'probes = No'
    "$PROGRAMS/nighd" --check --config "$T/nighd.conf"
    nigh policy show Context --json | holds '.name == "context"'
    nigh sim --generate FLAT --users 5 --cpus 1 --slots AUTO --policy FIFO --json | holds '.policy == "fifo"'
}

@test "a user's name of 60 bytes is read whole" {
    name=$(printf 'u%.0s' {1..60})
    configure "user $name" slots-max=1
    refused "there is no user \"$name\"" "$PROGRAMS/nighd" --check --config "$T/nighd.conf"

    # No account is needed for a number.
    printf '[user %060d]\nmemory-max = 10M\n' "$UID" >"$T/nighd.conf"
    start_agent
    refused 10M nigh submit --memory 20M -- true
}

@test "a line may be long, and a quoted value may hold # and ;" {
    configure agent "state-dir = $T/$(printf 'folder/%.0s' {1..50})"
    "$PROGRAMS/nighd" --check --config "$T/nighd.conf"
    printf '[policy]\norder = fifo\ndescription = "plan #2 ; nights" # mine\n' >night.conf
    nigh policy show night.conf --json | holds '.description == "plan #2 ; nights"'
}

@test "another system's workflow is refused by the name of its format" {
    echo '{"name": "a", "schemaVersion": "1.5", "workflow": {"specification": {"tasks": [], "files": []}}}' >wf.json
    printf '<?xml version="1.0"?>\n<adag name="a"><job id="1" runtime="2"/></adag>\n' >wf.dax
    refused 'WfCommons.*expects.*"stages"' nigh plan workflow wf.json
    refused 'DAX.*expects.*"stages"' nigh plan workflow wf.dax
    refused 'WfCommons.*expects.*"stages"' nigh workflow submit wf.json --budget 1
    refused 'DAX.*expects.*"stages"' nigh workflow submit wf.dax --budget 1
}

@test "a plan keeps a task to the pool that it names" {
    configure 'pool fast' slots=2 speed=2 price=60
    configure 'pool slow' slots=2 price=10
    start_agent
    echo '{"stages": [{"tasks": [{"argv": ["a"], "size": 10, "pool": "slow"}]}]}' >flow.json
    nigh plan workflow flow.json --budget 1000 --json |
        holds '.pools == [["slow"]] and .choices == [[1]] and .makespan == 10'
    sed -i s/slow/none/ flow.json
    refused 'task 1: pool: "none" is unknown' nigh plan workflow flow.json
}

@test "users' text in a trace or a bill is no formula" {
    configure 'pool paid' price=10
    start_agent
    nigh run --for=-1+2 --kind='=cmd|"x",y' --account=-2+3 -- true
    nigh trace | grep -F ",\"'-1+2\",\"'=cmd|\"\"x\"\",y\","
    nigh bill --by account --csv | grep "^\"'-2+3\","
}
