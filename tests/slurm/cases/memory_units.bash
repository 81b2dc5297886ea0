for memory in 300 300M 1G 1gb 2048K 1500MB; do
    jobs+=("$(sbatch --parsable -H --mem "$memory" -J "$memory" --wrap true)")
done
job=$(sbatch --parsable -o out -c 2 --mem-per-cpu=100M --wrap 'echo $SLURM_MEM_PER_CPU ${SLURM_MEM_PER_NODE-unset}')
all=$(sbatch --parsable --mem=0 -H --wrap true)
IFS=,
squeue -h -j "${jobs[*]}" -S i -o '%j %m'
scancel "${jobs[@]}" "$all"
finish "$job"
cat out
