mkfifo go
printf '%s\n' '#!/bin/sh' 'touch up; cat go; exit 3' >job.sh
job=$(sbatch --parsable -H -c 2 -t 30 --mem=100M -o out-%j -e err "$PWD/job.sh")
fields "$job" JobName JobState Reason TimeLimit NumCPUs CPUs/Task MinMemoryNode Dependency Restarts ExitCode
fields "$job" Command WorkDir StdErr StdIn | sed "s|$PWD|.|g"
fields "$job" StdOut | sed "s|$PWD|.|" | ids job
scontrol -o show job "$job" | grep -c .
scontrol release "$job"
eventually test -e up
scontrol show jobid -dd "$job" | grep -oE '^JobId=\w+|JobState=\w+' | ids job
fields "$job" NodeList BatchHost NumNodes StartTime | plain
: >go
finish "$job"
eventually queue_shows "$job" %i ''
fields "$job" JobState ExitCode Reason
refused scontrol show job 9999999
grep -o 'Invalid job id specified' refused.err
scontrol show hostnames 'n[08-10],gpu1'
