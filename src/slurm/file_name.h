/* Slurm's patterns for the names of files, such as out-%j-%3t.txt. Results are the caller's to free. */
#pragma once

#include <stdbool.h>

/* The name for one task of this process's job, whose SLURM_ variables say the rest. */
char *file_name_fill(const char *pattern, unsigned task);
/* The same pattern for a script's output, as nigh's --output takes it. */
char *file_name_translate(const char *pattern, bool of_array);
