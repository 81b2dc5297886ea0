job=$(sbatch --parsable -H --wrap true)
array=$(sbatch --parsable -H --array=0-3%2 --wrap true)
listed() {
    sacct -o JobID,State,NodeList,Start,End --parsable2 -j "$job,$array" >table &&
        grep -q '_\[' table && grep -q "^$job|" table
}
eventually listed
ids job array <table
scancel "$job" "$array"
