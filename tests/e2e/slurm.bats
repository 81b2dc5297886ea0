#!/usr/bin/env bats
# Where Slurm's commands meet nigh's own ways. tests/slurm has what must be the same as under Slurm.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

slurm() {
    PATH=$T/bin:$PROGRAMS/slurm:$PATH timeout --foreground "$PATIENCE" "$@"
}

accounted() {
    same "$(slurm sacct -nP -j "$1" -o state,exitcode | paste -sd ' ')" "$2"
}

@test "nigh points to sbatch for a script with #SBATCH lines, and sbatch queues nothing that it cannot honour" {
    start_agent
    printf '%s\n' '#!/bin/sh' '#SBATCH --array=1-3' 'echo ran' >job.sh
    refused 'line 2.*slurm/sbatch' nigh submit -- ./job.sh
    refused 'SBATCH' nigh run -- env A=1 timeout 5m bash -euo pipefail job.sh
    refused 'SBATCH' nigh submit --each - -- sh <<<job.sh
    refused 'line 2: job.sh has' nigh submit --batch - <<<$'{"argv": ["sh", "a"]}\n{"argv": ["sh", "job.sh"]}'
    refused '--nodes=2 is not supported' slurm sbatch -N2 job.sh
    refused 'no/out.*folder' slurm sbatch -o no/out job.sh
    refused '--input none.txt' slurm sbatch -i none.txt job.sh
    refused '--chdir no' slurm sbatch -D no job.sh
    refused 'any one of' slurm sbatch -d 'afterok:1?afterok:2' job.sh
    same "$(nigh list --json)" '[]'
    same "$(nigh run -- sh -c 'sh job.sh')" ran

    # Past one page, tasks are known only by their ids.
    slurm sbatch -H --array=1-520,600-604:2%4 job.sh
    slurm scancel 2_510
    slurm scontrol update job 2 ArrayTaskThrottle=2
    same "$(slurm squeue -h -o %i)" '2_[1-509,511-520,600,602,604%2]'
    slurm scancel 2
    same "$(slurm sacct -nP -j 2 -o jobid,state)" "2_[1-520,600,602,604%2]|CANCELLED by $UID"
}

@test "a batch job keeps its slot, is warned of its limit, and leaves nothing behind" {
    start_agent --slots 1
    slurm sbatch -p cluster --constraint= --tmp=0 -t 10 --signal=USR1@300 -o out <<'END'
#!/bin/sh
srun sh -c 'trap "echo warned; exit 0" USR1; sleep 600 & touch up; wait'
echo "went on"
END
    eventually test -e up
    submit --priority 9 -- true
    same "$(slurm squeue -h -S i -o '%i %t %P %j')" $'1 R cluster sbatch\n2 PD default true'
    stop_agent KILL
    start_agent
    nigh set 1 --timeout 300001ms
    nigh wait 1
    same "$(<out)" $'warned\nwent on'

    slurm sbatch -t 10 -o out --wrap 'echo "$0" >copy; exec sleep 600'
    eventually test -s copy
    nigh set 3 --timeout 10ms
    eventually accounted 3 'TIMEOUT|0:0 CANCELLED|0:15'
    grep -E '^slurmstepd: error: \*\*\* JOB 3 ON .* DUE TO TIME LIMIT \*\*\*$' out
    not test -e "$(dirname "$(<copy)")"

    slurm sbatch -W --wrap 'setsid sh -c "while :; do sleep 0.01; done" & exec >/dev/null; seq 3 | (cat >late) &'
    job 4 '.state == "done" and .stray_processes == 0'
    same "$(wc -l <late)" 3
}

@test "steps share their job's CPUs and GPUs, and several tasks share the input" {
    configure resources gpu=3 gpu.variable=CUDA_VISIBLE_DEVICES
    start_agent --slots 4
    slurm sbatch -H -n2 --gpus=2 -o out <<'END'
#!/bin/sh -e
for step in 1 2 3; do
    srun -n1 --gpus=1 sh -c 'mkdir "gpu$CUDA_VISIBLE_DEVICES"; touch "up$SLURM_STEP_ID"; $WORKLOAD hold go
                             rmdir "gpu$CUDA_VISIBLE_DEVICES"' &
done
wait
printf 'a\nb' | srun -l cat | sort
srun -l --gpus-per-task=1 printenv CUDA_VISIBLE_DEVICES | sort
srun -K sh -c 'test $SLURM_PROCID = 0 && exec sleep 600' 2>/dev/null || echo "status $?"
srun yes 2>/dev/null | head -n 1
END
    slurm srun --gres=gpu:1 -J outer sh -c 'scontrol release 1; until test -e up0 -a -e up1; do sleep 0.02; done'
    same "$(echo gpu* up*)" 'gpu1 gpu2 up0 up1'
    touch go
    nigh wait 1
    same "$(paste -sd , out)" '0: a,0: b,1: a,1: b,0: 1,1: 2,status 143,y'
    same "$(slurm sacct -nP -j 2 -o jobid,jobname,alloctres | paste -sd ' ')" \
        '2|outer|cpu=1,gres/gpu=1,node=1 2.0|outer|cpu=1,gres/gpu=1,node=1'
    slurm srun --pty sh -c 'test -t 1 && : </dev/tty'
}

@test "a job out of memory is reported so, by mail too, and other users see only that a job is there" {
    share_programs
    mkdir bin programs/slurm
    for name in sbatch sacct squeue scancel; do
        ln -s ../nigh-slurm "programs/slurm/$name"
    done
    printf '%s\n' '#!/bin/sh' 'printf "%s|" "$@" >mailed' >bin/mail
    chmod +x bin/mail
    configure agent queue-visible=yes
    start_agent --group 61000
    need_host .memory
    exits 1 slurm sbatch -W --mem=64 -J '$(id)' --mail-type=FAIL --mail-user='-a;b' --wrap 'exec tail /dev/zero'
    accounted 1 'OUT_OF_MEMORY|0:125 OUT_OF_MEMORY|0:125'
    eventually grep -qxF -- '-s|Slurm Job_id=1 Name=$(id) failed|--|-a;b|' mailed

    slurm sbatch -H -J secret --comment=secret --array=1-2 --wrap true
    same "$(as_user 61001 61000 slurm/squeue -h -o '%i %u %t %j %k %Z')" $'3 root PD (null) (null) (null)\n4 root PD (null) (null) (null)'
    refused 'permission denied' as_user 61001 61000 slurm/scancel 2
    as_user 61001 61000 slurm/scancel -u root
    same "$(slurm squeue -h -o %i)" '2_[1-2]'
}
