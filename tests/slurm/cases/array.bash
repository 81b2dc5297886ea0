cat >job.sh <<'END'
#!/bin/bash
#SBATCH --array=1-3
echo "$SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT, $SLURM_ARRAY_TASK_MIN to $SLURM_ARRAY_TASK_MAX"
echo "$SLURM_JOB_ID" >>ids
exit $((SLURM_ARRAY_TASK_ID == 2))
END
said=$(sbatch job.sh)
array=${said##* }
outcome array
printf '%s\n' slurm-* | ids array
cat slurm-* | ids array
sort -u ids | wc -l
sacct -nXP -j "${array}_2" -o jobid,state | ids array
