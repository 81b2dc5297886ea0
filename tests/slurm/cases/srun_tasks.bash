srun -Q -n 3 sh -c 'echo $SLURM_PROCID $SLURM_LOCALID of $SLURM_NTASKS' | sort
srun -Q -n 2 --label echo hello | sort
srun -Q -n 2 sh -c 'exit $((SLURM_PROCID * 3))' 2>/dev/null
echo "status $?"
