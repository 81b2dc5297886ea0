# As submitit does it: the folders are named after the id, so they are made after the submission.
mkdir logs
cat >job.sh <<'END'
#!/bin/bash
#SBATCH --array=0-1%2 --open-mode=append --signal=USR2@90 --time=5 --begin=now+3
#SBATCH --output=logs/%A_%a/task0.out
echo script
srun --unbuffered --output 'logs/%A_%a/task%t.out' echo step
END
array=$(sbatch --parsable job.sh)
mkdir -p "logs/${array}"_{0,1}
outcome array
grep . logs/*/* | ids array
