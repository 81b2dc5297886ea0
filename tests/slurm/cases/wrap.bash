job=$(sbatch --parsable -o out --wrap 'echo "$SLURM_JOB_NAME $#" | tr a-z A-Z; x=$(echo "a  b"); echo "$x"; exit 3')
outcome job
cat out
