#include "slurm/filter.h"

#include <pwd.h>

#include "format/units.h"
#include "slurm/job_field.h"
#include "slurm/node.h"

static bool field_fits(const SlurmJob *job, JobField field, const char *list) {
    CLEANUP(freep) char *value = list ? job_field(job, (int)field) : NULL;
    return !list || (value && (streq(list, value) || list_has(list, value)));
}

static bool host_fits(const SlurmJob *job, const char *hosts) {
    CLEANUP(freep) char *host = hosts ? job_field(job, FIELD_HOST) : NULL;
    return !hosts || (host && hostlist_has(hosts, host));
}

int filter_read(char *const *given, unsigned states, Filter *ret, Error *error) {
    static char me[16];
    snprintf(me, sizeof(me), "%u", geteuid());
    *ret = (Filter){states,          given[ME] ? me : given[USERS],
                    given[NAMES],    given[PARTITIONS],
                    given[ACCOUNTS], given[QOS],
                    given[HOSTS]};
    return given[STATES] ? states_parse(given[STATES], &ret->states, error) : 0;
}

static bool fits(const SlurmJob *job, const void *userdata) {
    const Filter *filter = userdata;
    return filter->states & 1U << job->state &&
           (field_fits(job, FIELD_USER, filter->users) || field_fits(job, FIELD_UID, filter->users)) &&
           field_fits(job, FIELD_NAME, filter->names) &&
           field_fits(job, FIELD_PARTITION, filter->partitions) &&
           field_fits(job, FIELD_ACCOUNT, filter->accounts) && field_fits(job, FIELD_QOS, filter->qos) &&
           host_fits(job, filter->hosts);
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
