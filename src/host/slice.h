#pragma once

/* Asks the kernel for short turns on the CPU, for this thread and not its children. It gets no more CPU time
 * by that, but it runs as soon as it wakes instead of after a job's turn. Linux before 6.12 ignores it. */
void slice_shorten(void);
