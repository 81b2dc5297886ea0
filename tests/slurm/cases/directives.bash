cat >job.sh <<'END'
#!/bin/bash -e
# A comment, and a blank line, do not end the directives.

#SBATCH --job-name="two words"   # nor does this belong to the name
#SBATCH -o result.txt -c 2
#SBATCH	--time 10
##SBATCH --mem=1T
# SBATCH --array=1-3
#SBATCH --comment='a # b'
echo "$SLURM_JOB_NAME, $SLURM_CPUS_PER_TASK, ${SLURM_ARRAY_TASK_ID-no array}"
#SBATCH --output=too-late.txt
false
echo "-e was lost"
END
job=$(sbatch --parsable job.sh)
outcome job
ls
cat result.txt
sacct -nXP -j "$job" -o jobname,timelimit,alloccpus,comment
