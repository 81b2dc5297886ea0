#pragma once

/* How often a job that was stopped for its memory is queued again, beyond its retries. One that exhausts the
 * host each time must not do so for ever. */
#define GIVEN_UP_REQUEUES 2
