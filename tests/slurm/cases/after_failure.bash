bad=$(sbatch --parsable -H --wrap 'exit 4')
rescue=$(sbatch --parsable -d afternotok:"$bad" --wrap 'touch rescue')
always=$(sbatch --parsable -d afterany:"$bad" --wrap 'touch always')
bare=$(sbatch --parsable -d "$bad" --wrap 'touch bare')
both=$(sbatch --parsable -d "afterany:$bad,afterok:$rescue" --wrap 'ls rescue >both')
never=$(sbatch --parsable -d afterok:"$bad" --kill-on-invalid-dep=yes --wrap 'touch never')
needless=$(sbatch --parsable -d afternotok:"$rescue" --kill-on-invalid-dep=yes --wrap 'touch needless')
scontrol release "$bad"
outcome bad rescue always bare both never needless
rm slurm-*
ls
