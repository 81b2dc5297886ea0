job=$(sbatch --parsable -J "a-long-name-$$" -c 2 -t 90 --mem=100M --wrap 'exit 2')
finish "$job"
sacct -j "$job" | head -n 2
sacct -j "$job" -P -o JobIdRaw,State,ExitCode | ids job
sacct -j "$job" -X -p --format=jobid,ncpus,nnodes,timelimit,reqmem,partition | ids job
sacct -j "$job" -X -o JobName,State%20,ExitCode%-9,AllocCPUS%4
sacct -j "$job" -XnP --delimiter=, -o user,nodelist,submit,start,end | plain
sacct -j "$job" -XnP -o elapsed,elapsedraw | sed -E 's/^00:[0-9]{2}:[0-9]{2}\|[0-9]+$/<time>|<seconds>/'
sacct -j "$job" -Xb | ids job | plain
sacct -XnP --name "a-long-name-$$" --starttime now-2days --endtime now --clusters all -o jobid | ids job
sacct -XnP -j "$job" -S 1970-01-01 -E now -s COMPLETED -o jobid
sacct -XnP -j "$job" -S 1970-01-01 -E now -s F -o jobid | ids job
status sacct -nP -j 9999999
refused sacct -o colour
