job=$(sbatch --parsable -H -t 30 --wrap true)
status scontrol update JobId="$job" TimeLimit=10 JobName=renamed
squeue -h -j "$job" -o '%j %l'
status scontrol update job "$job" timelimit=5
squeue -h -j "$job" -o %l
refused scontrol update JobId="$job" Colour=red | ids job
refused scontrol release 9999999
scancel "$job"
