status sbatch -Q --wait --wrap 'touch finished'
ls finished
status sbatch -Q -W --wrap 'exit 42'
status sbatch -Q -W --array=1-3 --wrap 'exit $((SLURM_ARRAY_TASK_ID == 2 ? 5 : 0))'
