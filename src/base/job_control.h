/* Tells an interactive shell from other programs. It ignores SIGTERM, and ends on SIGHUP. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether the process ignores SIGTTOU, as it must to hand its terminal to one command after another. */
bool process_controls_jobs(pid_t pid);
