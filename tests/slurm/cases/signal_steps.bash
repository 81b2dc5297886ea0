# Without --batch a signal goes to the steps, and would kill this script if it came here.
cat >job.sh <<'END'
#!/bin/bash
srun bash -c 'trap "echo step got USR1; kill \$!; exit 0" USR1; (trap "" USR1; touch up; exec sleep 600) & wait'
echo "script went on after $?"
END
job=$(sbatch --parsable -o out job.sh)
eventually test -e up
scancel --signal=USR1 "$job"
outcome job
cat out
