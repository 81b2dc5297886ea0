running=$(sbatch --parsable --wrap 'touch up; exec sleep 600')
pending=$(sbatch --parsable -H --wrap 'touch ran')
eventually test -e up
status scancel "$running" "$pending"
outcome running pending
status scancel "$running"
status scancel -Q "$running"
status test -e ran
refused scancel
refused scancel banana
