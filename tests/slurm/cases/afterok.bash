mkfifo go
first=$(sbatch --parsable --wrap 'cat go; echo first >>order')
second=$(sbatch --parsable --wrap 'echo second >>order' --dependency=afterok:"$first")
third=$(sbatch --parsable --wrap 'echo third >>order' -d "afterok:$first:$second")
settles "$second" '%T %r' 'PENDING Dependency'
squeue -h -j "$second" -o %E | ids first
: >go
outcome first second third
late=$(sbatch --parsable --wrap 'echo late >>order' --depend=afterok:"$first")
outcome late
cat order
