/* The copy of a job's result, in the file ID.result. It lies beside the log, counts with it and goes with it.
 */
#pragma once

#include "core/model.h"

/* Each yields a descriptor. A new file takes the place of any other. */
int result_file_create(int logs_fd, JobId job);
int result_file_open(int logs_fd, JobId job);
/* 0 if there is none. */
int64_t result_file_size(int logs_fd, JobId job);
void result_file_remove(int logs_fd, JobId job);
