# A held job's folder may yet be made. Without --hold nigh refuses the job, where Slurm lets it fail.
job=$(sbatch --parsable --hold -o missing/out --wrap 'touch ran')
in_time=$(sbatch --parsable --hold -o made/out --wrap 'echo ran')
mkdir made
scontrol release "$job,$in_time"
finish "$job" "$in_time"
sacct -nXP -j "$job,$in_time" -o state
ls . made
