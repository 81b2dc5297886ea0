#include "agent/relayed/job_host.h"

#include <inttypes.h>

bool host_lacks_job(int r, const Error *error) {
    return r == -ENOENT && strncmp(error->message, "no job ", strlen("no job ")) == 0;
}

int host_explain(int r, const char *host, const char *thing, JobId id, Error *error) {
    if (host_lacks_job(r, error))
        return error_set(error, ENOENT, "the %s of job %" PRIu64 " is no longer kept on %s, where it ran",
                         thing, id, host);
    if (r == -EHOSTDOWN)
        return error_set(error, ENOENT,
                         "the %s of job %" PRIu64 " was on %s, which has been removed from the fleet", thing,
                         id, host);
    return r == -EHOSTUNREACH ? error_prefix(error, r, "cannot read the %s of job %" PRIu64, thing, id) : r;
}
