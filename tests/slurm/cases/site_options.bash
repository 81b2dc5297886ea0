# Lines that most sites' examples have, and that do not change what a job computes.
cat >job.sh <<'END'
#!/bin/bash -l
#SBATCH --partition=main
#SBATCH --account=lab
#SBATCH --nodes=1-1
#SBATCH --ntasks-per-node=2
#SBATCH --mail-type=FAIL
#SBATCH --mail-user=nobody@localhost
#SBATCH --no-requeue
#SBATCH --nice=10
#SBATCH --wckey=tool
#SBATCH --signal=B:USR2@30
#SBATCH --time=01:00:00
echo "$SLURM_NTASKS $SLURM_NTASKS_PER_NODE" >result
END
job=$(sbatch --parsable job.sh 2>/dev/null)
outcome job
cat result
