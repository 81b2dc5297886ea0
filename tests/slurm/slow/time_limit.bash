cat >job.sh <<'END'
#!/bin/bash
#SBATCH --time=1 --signal=B:USR1@40
trap 'echo warned >>notes' USR1
sleep 600 &
wait
wait
END
job=$(sbatch --parsable job.sh)
finish "$job"
sacct -nXP -j "$job" -o state,timelimit
cat notes
grep -o 'DUE TO TIME LIMIT' "slurm-$job.out"
