cat >job.sh <<'END'
#!/bin/bash
trap 'echo USR1' USR1
trap 'echo USR2; kill $!; exit 0' USR2
sleep 600 &
touch up
wait
wait
END
job=$(sbatch --parsable -o out job.sh)
eventually test -e up
scancel --batch --signal=USR1 "$job"
eventually test -s out
scancel -b -s SIGUSR2 "$job"
outcome job
cat out
