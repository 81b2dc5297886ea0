export SBATCH_JOB_NAME=refused-$$
for option in --time=soon --mem=lots --array=5-1 --array=a --cpus-per-task=0 --begin=whenever --partition=nowhere \
    --dependency=sometime:1 --open-mode=maybe --mem=9T --constraint=a100 --signal=NOPE@5; do
    refused sbatch "$option" --wrap true
done
refused sbatch --mem=1G --mem-per-cpu=1G --wrap true
squeue -h -n "refused-$$" | wc -l
