cat >job.sh <<'END'
#!/bin/bash
#SBATCH --ntasks=2 --output=out
srun sh -c 'echo step $SLURM_STEP_ID task $SLURM_PROCID' | sort
srun -n1 --cpu-bind=q sh -c 'echo step $SLURM_STEP_ID of $SLURM_NTASKS; echo $SLURM_JOB_ID >id' 2>/dev/null
srun --unbuffered --output task-%t.out --error task-%t.err sh -c 'echo out $SLURM_PROCID; echo err >&2'
srun -n1 sh -c 'exit 9' 2>/dev/null
echo "status $?"
srun -n3 true 2>/dev/null
echo "status $?"
END
job=$(sbatch --parsable job.sh)
outcome job
cat out
ids job <id
grep . task-*
