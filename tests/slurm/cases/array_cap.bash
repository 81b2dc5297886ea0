mkfifo go{1..4}
array=$(sbatch --parsable --array=1-4%2 --wrap 'touch up$SLURM_ARRAY_TASK_ID; cat go$SLURM_ARRAY_TASK_ID')
eventually test -e up1 -a -e up2
squeue -h -j "$array" -o '%i %T' | ids array | sort
squeue -h -j "$array" -r -t PD -o '%F %K' | ids array
settles "${array}_3" %r JobArrayTaskLimit
ls up*
for task in 1 2 3 4; do
    : >"go$task"
done
outcome array
