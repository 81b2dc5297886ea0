steps=$(sbatch --parsable -a 0-10:5 -o step-%3a --wrap 'echo $SLURM_ARRAY_TASK_STEP $SLURM_ARRAY_TASK_MAX')
list=$(sbatch --parsable --array=7,1,3-4 -o list-%A-%a --wrap true)
outcome steps list
grep . step-*
printf '%s\n' list-* | ids list
