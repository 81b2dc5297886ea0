mkfifo go
running=$(sbatch --parsable -J "a-long-name-$$" -c 2 -t 1:00:00 --mem=100M --comment=note --wrap 'touch up; cat go')
held=$(sbatch --parsable -J held -H --wrap true)
eventually test -e up
squeue -j "$held" | head -n 1
squeue -h -j "$running,$held" | ids running held | sed -E 's/[0-9]+:[0-9]+/<time>/' | plain
squeue -l -j "$held" | sed -n 2p
squeue -j "$running" -o '%.6j|%8T|%.3C|%D|%l|%m|%k|%P'
squeue -h -j "$running" -o '%u %N %V %S' | plain
squeue -j "$running" -O 'Name:8,StateCompact:4,NumCPUs,TimeLimit:.10'
squeue -h --me -t RUNNING -n "a-long-name-$$" -o %A | ids running
squeue -h -u "$USER" -t pd -j "$running,$held" -o %i | ids held
: >go
scancel "$held"
finish "$running"
eventually queue_shows "$running" %i ''
squeue --noheader -o '%i %t' -t all -j "$running,$held" -S i | ids running held
refused squeue -j 9999999
grep -o 'Invalid job id specified' refused.err
refused squeue -t sleepy
