cat >job.sh <<'END'
#!/bin/bash
#SBATCH -J vars -N 1 -n 2 -c 3 --mem=200M -o out
for name in JOB_NAME NTASKS NPROCS CPUS_PER_TASK CPUS_ON_NODE JOB_CPUS_PER_NODE TASKS_PER_NODE NNODES JOB_NUM_NODES \
    MEM_PER_NODE MEM_PER_CPU PROCID LOCALID NODEID GTIDS JOB_USER JOB_NODELIST NODELIST SUBMIT_HOST JOB_PARTITION \
    ARRAY_JOB_ID STEP_ID RESTART_COUNT; do
    echo "$name=$(printenv "SLURM_$name" || echo unset)"
done
echo "$SLURMD_NODENAME $(scontrol show hostnames "$SLURM_JOB_NODELIST")"
echo "$SLURM_JOB_ID" >numbers
echo "$SLURM_JOBID" >>numbers
END
job=$(sbatch --parsable job.sh)
bare=$(sbatch --parsable -o bare --wrap 'echo ${SLURM_NTASKS-unset} ${SLURM_CPUS_PER_TASK-unset} $SLURM_CPUS_ON_NODE')
finish "$job" "$bare"
plain <out
ids job <numbers
cat bare
