/* The Standard Workload Format of the Parallel Workloads Archive: a job a line, as 18 numbers with -1 for
 * what is unknown, and comments after a semicolon. Its jobs are plain. */
#pragma once

#include "analysis/trace.h"

/* Whether the first line that is no comment is such a job. */
bool swf_recognise(const char *text, size_t size);
int swf_parse(const char *text, size_t size, Trace *trace, Error *error);
