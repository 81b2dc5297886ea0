# The only case that runs jobs on the GPUs, so it knows which they get.
mkfifo go
report='echo "${CUDA_VISIBLE_DEVICES:-none} ${SLURM_GPUS_ON_NODE-unset} ${SLURM_JOB_GPUS-unset}"'
first=$(sbatch --parsable -o first --gres=gpu:1 --wrap "$report; cat go")
eventually test -s first
second=$(sbatch --parsable -o second --gpus=1 --wrap "$report")
finish "$second"
both=$(sbatch --parsable -o both --gpus-per-node=2 --wrap "$report")
settles "$both" '%T %r' 'PENDING Resources'
: >go
none=$(sbatch --parsable -o neither --wrap "$report")
outcome first both none
show first second both neither
refused sbatch --gres=gpu:3 --wrap true
refused sbatch --gres=fpga:1 --wrap true
