/* The parts of `nigh why` that are alike for an agent's job and for a dispatcher's. */
#pragma once

#include "core/core.h"
#include "format/sentences.h"

typedef bool (*MaySee)(const Job *job, const void *reader);

/* Of a job that the order has. This looks at every waiting job, which no event does. */
json_t *describe_ahead(const Core *core, const Job *job, MaySee may_see, const void *reader, usec_t now);
/* The command that moves the job's subject there, for the caller to free. */
char *context_command(const Job *job, const char *proximity);
void advise_in_wait_queue(const Job *job, json_t *changes);
void advise_earlier(const Job *earlier, Dependency kind, json_t *changes);
