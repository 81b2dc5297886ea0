/* Process descriptors, for which glibc has functions only from 2.36 on. */
#pragma once

#include <sys/types.h>
#include <sys/wait.h>

/* P_PIDFD */
#define WAIT_FOR_PIDFD ((idtype_t)3)

/* These fail with a negative errno. */
int process_open(pid_t pid);
int process_signal(int pidfd, int signal);
