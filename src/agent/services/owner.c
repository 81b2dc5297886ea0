#include "agent/services/owner.h"

#include "agent/access/owners.h"
#include "agent/exec/run.h"
#include "agent/state/transaction.h"
#include "base/log.h"
#include "core/service.h"
#include "store/services.h"

#define CHECK_USEC (30 * USEC_PER_SEC)
#define RETRY_USEC USEC_PER_SEC

static void drop_groups(const Service *service, const StoredJob *stored, const Identity *identity,
                        const char *origin) {
    Store *store = service->agent->store;
    CLEANUP(freep) char *directory = store_origin_directory(store, stored->origin);
    store_move_job(store, stored, store_add_origin(store, identity, directory, origin));
    log_job_event(service->id, stored->uid, "its owner has left a group, and so does the service");
}

/* Returns 1 if it has lost a group. */
static int narrow(const Service *service, usec_t now, Error *error) {
    Agent *agent = service->agent;
    CLEANUP(stored_job_clear) StoredJob stored = {};
    CLEANUP(freep) char *origin = NULL;
    Identity identity = {};
    if (store_get_job(agent->store, service->id, &stored) < 0 ||
        store_get_origin(agent->store, stored.origin, &identity, &origin) < 0)
        return store_read_error(agent->store, error);
    Identity whole = identity;
    /* If it is not, owner_narrow() says so, and the services hear of the answer. */
    owner_is_known(agent, identity.uid);
    int r = owner_narrow(agent, &identity, false, NULL, error);
    if (r >= 0 && (identity.gid != whole.gid || identity.group_count != whole.group_count)) {
        r = 1;
        if (transaction_may_write(agent) && transaction_lock(agent, now))
            drop_groups(service, &stored, &identity, origin);
    }
    free(identity.groups);
    return r;
}

bool service_check_owner(Service *service, usec_t now) {
    Job *job = service->job;
    bool is_awake = job_true_state(job) == JOB_RUNNING;
    bool has_news = service->owner_due_at == 0;
    if (now < service->owner_due_at || (job_is_started(job) && !is_awake && !has_news))
        return !service->refusal;
    Error error;
    int r = narrow(service, now, &error);
    /* The loss counts only once a later check has found it in the store, since the commit may fail. */
    if (r > 0)
        error_format(&error, "its owner has left a group");
    free(service->refusal);
    service->refusal = r == 0 ? NULL : string_copy(error.message);
    service->owner_due_at = now + (r == 0 || r == -EPERM ? CHECK_USEC : RETRY_USEC);
    if (r > 0 || r == -EPERM)
        core_restart_service(service->agent->core, job, now);
    return r == 0;
}
