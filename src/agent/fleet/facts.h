/* A fleet job's facts: its exit, times and usage, as the host of its latest attempt reported them. They are
 * totals over its attempts, since each host begins with what the one before it reported. */
#pragma once

#include "format/json.h"
#include "store/store.h"

/* For a job whose end is stored. Times are microseconds, and what is unknown is left out. The keys are the
 * names of StoredJob's members: started_at, exit_code, signal, reason, run_usec, frozen_usec,
 * earlier_run_usec, cpu_usec and the rest of its usage, charge, pool, price, indices, log_bytes,
 * log_cut_bytes and strays. */
json_t *facts_from_job(const StoredJob *job);

/* Sets those members. Facts are not sealed, so one that is absent or malformed reads as unknown, as all do
 * for NULL. The exit and the reason are those of the latest attempt that ended, even if the job has not. */
void facts_to_job(const json_t *facts, StoredJob *job);
/* Sets only what a later attempt adds to. */
void facts_carry_over(const json_t *facts, StoredJob *job);
