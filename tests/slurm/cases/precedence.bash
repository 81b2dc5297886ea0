# The command line beats the environment, which beats the script, where the last line wins.
cat >job.sh <<'END'
#!/bin/sh
#SBATCH -J first -t 5
#SBATCH -J script
END
a=$(sbatch --parsable -H job.sh)
b=$(SBATCH_JOB_NAME=environment SBATCH_TIMELIMIT=6 sbatch --parsable -H job.sh)
c=$(SBATCH_JOB_NAME=environment sbatch --parsable -H -J line --time=7 job.sh)
squeue -h -j "$a,$b,$c" -S i -o '%j %l'
scancel "$a" "$b" "$c"
