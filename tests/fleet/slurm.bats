#!/usr/bin/env bats
# Slurm's commands, nigh top and nigh trace on a fleet.
# shellcheck disable=SC2016

bats_require_minimum_version 1.5.0
source "$BATS_TEST_DIRNAME/../e2e/fleet.bash"

setup_file() {
    fleet_setup
    [[ -d $PROGRAMS/slurm ]] || cp -a "$CHECKOUT/build/slurm" "$PROGRAMS"
    host_make birch
    printf '%s\n' '[resources]' 'gpu = 2' >>"$FLEET/birch/nighd.conf"
    fleet_start alder birch cedar
}

# slurm COMMAND ARG...: as ann on alder.
slurm() {
    on_run ann@alder env PATH="$PROGRAMS/slurm:$PATH" "$@"
}

prints() {
    same "$(slurm "${@:2}" | xargs)" "$1"
}

@test "a batch script runs its steps on the host that it names, where it is shown, signalled and cancelled" {
    cat >job.sh <<'END'
#!/bin/bash
#SBATCH --ntasks=2 --gres=gpu:1 --export=NONE
trap 'echo warned' USR1
srun sh -c 'echo "task $SLURM_PROCID on $SLURMD_NODENAME"' | sort
echo "$SLURM_JOB_ID $SLURM_JOB_NODELIST $SLURM_SUBMIT_HOST $1 $(squeue -h -j "$SLURM_JOB_ID" -o %N)"
while :; do sleep 0.1; done
END
    local id
    id=$(slurm sbatch --parsable -w BIRCH job.sh word)
    eventually grep -q word "slurm-$id.out"
    same "$(<"slurm-$id.out")" "task 0 on birch
task 1 on birch
$id birch alder word birch"
    eventually prints "$id R birch birch" squeue -h -o '%.6i %t %N %n'
    prints "$id" squeue -h -w birch -o %i
    prints '' squeue -h -w alder,cedar -o %i
    [[ $(slurm scontrol -o show job "$id") == *' ReqNodeList=birch NodeList=birch BatchHost=birch '* ]]
    prints 'default* up infinite 2 idle alder,cedar default* up infinite 1 alloc birch' sinfo -h
    prints '2/4/0/6 1/2/0/3' sinfo -h -o '%C %F'
    prints 'birch gpu:2 gpu:1' sinfo -h -N -n birch -O NodeList,Gres,GresUsed
    prints 'CPUAlloc=0 CPUAlloc=2 CPUAlloc=0' sh -c 'scontrol show node | grep -o "CPUAlloc=[0-9]*"'
    [[ $(slurm scontrol -o show partition) == *'Nodes=alder,birch,cedar State=UP TotalCPUs=6 TotalNodes=3'* ]]

    slurm scancel --batch --signal USR1 "$id"
    eventually grep -q warned "slurm-$id.out"
    slurm scancel -w birch
    eventually prints "$id birch CANCELLED+ $id.batch birch CANCELLED" sacct -n -j "$id" -o JobID,NodeList,State
    grep -q "JOB $id ON birch CANCELLED" "slurm-$id.out"
}

@test "arrays, dependencies and --exclude work, and a choice of hosts that cannot be honoured is refused" {
    local array last
    array=$(slurm sbatch --parsable --hold --array 1-3 -x alder,birch --wrap 'echo "$SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURMD_NODENAME"')
    last=$(slurm sbatch --parsable --dependency "afterok:$array" --wrap "cat slurm-${array}_*.out")
    eventually prints "${array}_[1-3] (JobHeldUser) $last (Dependency)" squeue -h -S i -o '%.8i %R'
    slurm scontrol release "$array"
    on ann@alder wait "$last"
    same "$(xargs <"slurm-$last.out")" "$array 1 cedar $array 2 cedar $array 3 cedar"
    run -7 slurm sbatch --wait -w cedar --exclusive --wrap 'exit $((SLURM_CPUS_ON_NODE + 5))'
    prints alder srun printenv SLURMD_NODENAME

    refused() {
        run -1 slurm "${@:2}"
        [[ $output == *"$1"* ]] || fail "it says: $output"
    }
    refused 'Invalid node name specified: elm' sbatch -w elm --wrap true
    refused 'a job runs on one host' sbatch -w birch,cedar --wrap true
    refused 'only if it leaves one host' sbatch -x birch --wrap true
    refused 'leaves no host' sbatch -w birch -x birch --wrap true
    refused 'is alder' srun -w birch true
    on alder host drain cedar
    prints 'cedar drained' sinfo -h -t drain -o '%N %T'
    on alder host drain cedar --off
}

@test "a trace has the fleet's jobs at their own times, and top shows their hosts" {
    local far near
    far=$(on bob@alder submit --host birch -- true)
    on bob@alder wait "$far"
    near=$(on bob@alder submit --local -- true)
    on bob@alder wait "$near"
    same "$(on bob@alder trace --json | jq -c 'sort_by(.submit, .id) | map(.id)')" "[$far,$near]"
    top_shows() {
        TERM=xterm on_run bob@alder timeout 1 script -qc "$PROGRAMS/nigh top" /dev/null </dev/null | grep -q "$1"
    }
    eventually top_shows "$far.*birch"
}
