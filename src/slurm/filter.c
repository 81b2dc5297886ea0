#include "slurm/filter.h"

#include <pwd.h>

#include "format/units.h"
#include "slurm/job_field.h"
#include "slurm/node.h"

static bool field_fits(const SlurmJob *job, JobField field, const char *list) {
    CLEANUP(freep) char *value = list ? job_field(job, (int)field) : NULL;
    return !list || (value && (streq(list, value) || list_has(list, value)));
}

static bool fits(const SlurmJob *job, const void *userdata) {
    const Filter *filter = userdata;
    return filter->states & 1U << job->state &&
           (field_fits(job, FIELD_USER, filter->users) || field_fits(job, FIELD_UID, filter->users)) &&
           field_fits(job, FIELD_NAME, filter->names) &&
           field_fits(job, FIELD_PARTITION, filter->partitions) &&
           field_fits(job, FIELD_ACCOUNT, filter->accounts) && field_fits(job, FIELD_QOS, filter->qos) &&
           (!filter->hosts || (job_has_started(job) && node_is_in(filter->hosts)));
}

int jobs_filter(Jobs *jobs, const Filter *filter, Error *error) {
    CLEANUP(strv_clear) Strv users = list_split(filter->users);
    for (size_t i = 0; i < users.count; i++)
        if (users.items[i][strspn(users.items[i], "0123456789")] && !getpwnam(users.items[i]))
            return error_set(error, EINVAL, "Invalid user: %s", format_excerpt(users.items[i]).text);
    jobs_keep(jobs, fits, filter);
    jobs->only_pending = filter->states == 1U << STATE_PENDING;
    return 0;
}
