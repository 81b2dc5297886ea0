# Slurm has a requeued job wait for two minutes.
cat >job.sh <<'END'
#!/bin/bash
#SBATCH --requeue --open-mode=append -o out
echo "$SLURM_JOB_ID, restart ${SLURM_RESTART_COUNT-unset}"
[[ -n ${SLURM_RESTART_COUNT-} ]] || { scontrol requeue "$SLURM_JOB_ID"; sleep 600; }
END
job=$(sbatch --parsable job.sh)
eventually grep -q 'restart 1' out
eventually queue_shows "$job" %i ''
outcome job
grep restart out | ids job
fields "$job" Restarts
