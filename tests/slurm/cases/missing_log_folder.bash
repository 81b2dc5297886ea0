# The job is accepted, and fails without running.
job=$(sbatch --parsable -o missing/out --wrap 'touch ran')
finish "$job"
sacct -nXP -j "$job" -o state
ls
