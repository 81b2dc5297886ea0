cat >job.sh <<'END'
#!/bin/bash
#SBATCH -n 2 -o out
mkfifo pipe
srun -N1 -n1 --exact sh -c 'echo passed >pipe' &
srun -N1 -n1 --exclusive cat pipe &
wait
END
job=$(sbatch --parsable job.sh)
outcome job
cat out
