/* The daemons' log: one line a message on stderr, or an entry with fields where that is the journal. Log
 * once, at the top, naming the object. */
#pragma once

#include <inttypes.h>
#include <syslog.h>

#include "base/macro.h"

/* A job of 0 means none. A negative r appends that errno's text. Returns r. */
int log_write(int level, uint64_t job, int r, const char *format, ...) PRINTF_LIKE(4, 5);
/* For the journal alone: on a terminal these would bury the rest. */
void log_job_event(uint64_t job, uint32_t uid, const char *format, ...) PRINTF_LIKE(3, 4);

#define log_info(...) log_write(LOG_INFO, 0, 0, __VA_ARGS__)
#define log_warning(...) log_write(LOG_WARNING, 0, 0, __VA_ARGS__)
#define log_error(...) log_write(LOG_ERR, 0, 0, __VA_ARGS__)
#define log_errno(r, ...) log_write(LOG_ERR, 0, r, __VA_ARGS__)
#define log_job(job, ...) log_write(LOG_INFO, job, 0, __VA_ARGS__)
#define log_job_errno(job, r, ...) log_write(LOG_ERR, job, r, __VA_ARGS__)
