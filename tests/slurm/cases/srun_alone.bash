status srun -Q echo hello
printf '%s\n' b a | srun --quiet sort
srun sh -c 'echo out; echo err >&2; exit 6' 2>err
echo "status $?"
grep -v '^srun: ' err
srun -Q -J named -c 2 --mem=100M -t 5 sh -c 'echo $SLURM_JOB_NAME $SLURM_CPUS_PER_TASK $SLURM_NTASKS $SLURM_STEP_ID'
srun -Q printenv SLURM_JOB_NAME
srun -Q -o file echo to a file
show file
refused srun ./no-such-command
