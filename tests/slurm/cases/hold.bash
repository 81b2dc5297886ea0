job=$(sbatch --parsable --hold --wrap 'touch ran')
squeue -h -j "$job" -o '%T %t %r %R %M'
later=$(sbatch --parsable --begin=now+1hour --wrap true)
status scontrol uhold "$later"
settles "$later" %r JobHeldUser
ls
status scontrol release "$job"
scancel "$later"
outcome job later
