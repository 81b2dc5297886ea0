/* The last report of each ended job that made one. Until a job ends, the keeper holds it. */
#pragma once

#include "format/job_report.h"
#include "store/store.h"

void store_set_report(Store *store, JobId job, const JobReport *report);
/* False if it has none. */
bool store_get_report(Store *store, JobId job, JobReport *ret);
