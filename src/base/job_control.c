#include "base/job_control.h"

#include <signal.h>

#include "base/memory.h"

#define IGNORED_LABEL "SigIgn:"

/* Not /proc/PID/stat, whose reader waits for an exec that a user can make last. */
bool process_controls_jobs(pid_t pid) {
    CLEANUP(freep) char *path = string_format("/proc/%d/status", pid), *line = NULL;
    CLEANUP(fclosep) FILE *status = fopen(path, "re");
    for (size_t size = 0; status && getline(&line, &size, status) > 0;)
        if (strncmp(line, IGNORED_LABEL, strlen(IGNORED_LABEL)) == 0)
            return strtoull(line + strlen(IGNORED_LABEL), NULL, 16) >> (SIGTTOU - 1) & 1;
    return false;
}
