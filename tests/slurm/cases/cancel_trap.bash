cat >job.sh <<'END'
#!/bin/bash
trap 'echo saved >checkpoint; exit 0' TERM
sleep 600 &
touch up
wait
sleep 600 &
wait
END
job=$(sbatch --parsable job.sh)
eventually test -e up
scancel "$job"
finish "$job"
sacct -nXP -j "$job" -o state | cut -d ' ' -f 1
eventually test -s checkpoint
cat checkpoint
