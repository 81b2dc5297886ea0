/* What a job reads on its standard input. */
#pragma once

#include <stddef.h>
#include <sys/stat.h>

/* Of what a submitter's own standard input may have, to be kept with the job. */
#define INPUT_BYTES_MAX ((size_t)32 << 20)

/* Either bytes or a file, which the job opens itself. Zeroed, it is none. */
typedef struct Input {
    char *bytes;
    size_t size;
    char *path;
    char *stamp; /* if set, the file must still have it */
} Input;

void input_clear(Input *input);
Input input_copy(const Input *input);
/* Text that changes when the file does. The caller frees it. */
char *input_stamp(const struct stat *status);
