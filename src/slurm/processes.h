/* The processes beneath a launcher or a step. Each adopts its orphans, so that none leaves the family. */
#pragma once

#include <sys/types.h>

void descendants_adopt(void);
void descendants_signal(int signal);
/* Kills and reaps those that do not end by themselves in a moment, as the tee of `exec > >(tee log)` does. */
void descendants_end(void);

/* Ends this process as one with that wait status ended. */
void exit_like(int status) __attribute__((noreturn));
