array=$(sbatch --parsable -H --array=1-6 -o ran-%a --wrap true)
squeue -h -j "$array" -o '%i %t' | ids array
scancel "${array}_2" "${array}_[4-5]"
squeue -h -j "$array" -o '%i %t' | ids array
scontrol release "$array"
eventually queue_shows "$array" %i ''
ls
whole=$(sbatch --parsable -H --array=1-3 --wrap true)
scancel "$whole"
squeue -h -j "$whole" | wc -l
