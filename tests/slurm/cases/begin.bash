year=$(date -d "2 years" +%Y)
fixed=$(sbatch --parsable --begin="$year-03-04T05:06:07" --wrap true)
settles "$fixed" '%T %r %S' "PENDING BeginTime $year-03-04T05:06:07" | ids year
tomorrow=$(sbatch --parsable -b tomorrow --wrap true)
settles "$tomorrow" %r BeginTime
scancel "$fixed" "$tomorrow"
before=$EPOCHSECONDS
soon=$(sbatch --parsable --begin=now+2 -o out --wrap 'date +%s')
past=$(sbatch --parsable --begin=2020-01-01 --wrap true)
outcome soon past
status test "$(<out)" -ge $((before + 2))
