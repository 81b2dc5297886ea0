job=$(
    sbatch --parsable <<'END'
#!/bin/sh
#SBATCH --output=out
cat
echo "the script is not its own input"
END
)
outcome job
cat out
sacct -nXP -j "$job" -o jobname
