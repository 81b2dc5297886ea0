cat >job.sh <<'END'
#!/bin/bash
#SBATCH -o round.log --open-mode=append
echo "round $1 of $SLURM_JOB_NAME"
(($1 == 2)) || sbatch --parsable -J again --dependency=afterok:"$SLURM_JOB_ID" "$0" 2 >next
END
job=$(sbatch --parsable job.sh 1)
finish "$job"
next=$(<next)
outcome job next
cat round.log
