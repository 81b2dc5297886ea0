/* Why a command cannot be run. The kernel says "No such file or directory" of a script that is plainly there.
 * This opens users' files, so it runs as the user, and it calls libc alone. */
#pragma once

#include <stdbool.h>

typedef enum ProgramFault {
    PROGRAM_NO_FAULT,
    PROGRAM_ABSENT,   /* something is not there, and an earlier job may yet make it */
    PROGRAM_BROKEN,   /* it is there, and its interpreter is not */
    PROGRAM_MISTAKEN, /* no job will mend it */
} ProgramFault;

typedef struct ProgramProblem {
    ProgramFault fault;
    char cause[168]; /* follows "cannot run NAME: "; empty where errno says all */
} ProgramProblem;

/* Looks for the program as execvp() would in that directory. The search path may be NULL. The
 * failure is the errno of an exec that has been tried, or 0. */
ProgramProblem program_diagnose(int directory_fd, const char *name, const char *search_path, int failure);
/* Whether a path begins with a ~ that a shell would have expanded, had it been a word of its own. */
bool path_has_tilde(const char *path);

#define TILDE_ADVICE "the shell left the ~ as it is; write $HOME"
