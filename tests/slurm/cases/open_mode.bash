echo old | tee default truncate append >both
a=$(sbatch --parsable -o default --wrap 'echo new')
b=$(sbatch --parsable -o truncate --open-mode=truncate --wrap 'echo new')
c=$(sbatch --parsable -o append --open-mode=append --wrap 'echo new')
d=$(sbatch --parsable -o both -e both --wrap 'echo one; echo two >&2; echo three')
finish "$a" "$b" "$c" "$d"
show default truncate append both
