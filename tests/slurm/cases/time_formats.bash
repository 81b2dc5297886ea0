for limit in 90 1:30 2:03:04 1-2 1-2:30 2-00:00:00 48:00:00 0 UNLIMITED; do
    jobs+=("$(sbatch --parsable -H -t "$limit" -J "$limit" --wrap true)")
done
IFS=,
squeue -h -j "${jobs[*]}" -S i -o '%j %l'
scancel "${jobs[@]}"
