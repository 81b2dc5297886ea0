cat >job.py <<'END'
#!/usr/bin/env python3
#SBATCH -o out
import os, sys
print(sys.argv[1:], os.environ["SLURM_JOB_NAME"], open(__file__).readline().strip())
END
job=$(sbatch --parsable "$PWD/job.py" 7)
printf '#!/no/such/shell\n' >lost.sh
lost=$(sbatch --parsable lost.sh)
outcome job lost
cat out
