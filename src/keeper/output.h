/* Carries an attempt's stdout and stderr from a pipe into its job's log. What the disk refuses is dropped, so
 * that the job goes on. */
#pragma once

#include <systemd/sd-event.h>

#include "host/attempt.h"

typedef struct Output Output;

/* Gives the end that the job writes to. `grew` is called after each addition to the log. */
int output_new(sd_event *event, int logs_fd, const SpawnRequest *request, void (*grew)(void *userdata),
               void *userdata, Output **ret, int *ret_fd);
/* Logs what is still in the pipe. */
void output_free(Output *output);
