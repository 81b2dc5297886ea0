/* What users do to their jobs. A message waits until every job that it names has been loaded. */
#include <inttypes.h>

#include "core/array.h"
#include "fleet/leader/internal.h"

static JobIds read_ids(const json_t *list) {
    JobIds ids = {};
    for (size_t i = 0; i < json_array_size(list); i++)
        job_ids_push(&ids, (JobId)json_integer_value(json_array_get(list, i)));
    job_ids_sort(&ids);
    return ids;
}

static bool is_early(const Leader *leader, const Message *message) {
    const json_t *list = json_object_get(message->body, "ids");
    for (size_t i = json_array_size(list); leader->arrivals.count > 0 && i-- > 0;) {
        JobId id = (JobId)json_integer_value(json_array_get(list, i));
        if (!core_find_job(leader->core, id) && arrivals_overlap(leader, id, id))
            return true;
    }
    return false;
}

typedef void (*Change)(Leader *leader, Job *job, const json_t *body, usec_t now);

static bool steer(Leader *leader, const Message *message, Change change, usec_t now) {
    CLEANUP(job_ids_clear) JobIds ids = {};
    if (is_early(leader, message))
        return false;
    ids = read_ids(json_object_get(message->body, "ids"));
    /* The latest first, so that a job named with its prerequisite has its own reason. */
    for (size_t i = ids.count; i-- > 0;) {
        Job *job = core_find_job(leader->core, ids.items[i]);
        if (job && !job_is_ended(job))
            change(leader, job, message->body, now);
    }
    return true;
}

static void cancel_job(Leader *leader, Job *job, const json_t *body, usec_t now) {
    core_cancel(leader->core, job, WHY_CANCELLED, 0, now);
}

static void pause_job(Leader *leader, Job *job, const json_t *body, usec_t now) {
    core_set_paused(leader->core, job, true, now);
}

static void resume_job(Leader *leader, Job *job, const json_t *body, usec_t now) {
    core_set_paused(leader->core, job, false, now);
}

/* A job that has started since the call began has no permit for another attempt, and so is not stopped. */
static bool is_permitted(const Job *job, const json_t *body) {
    char id[24];
    snprintf(id, sizeof(id), "%" PRIu64, job->id);
    return json_object_get(json_object_get(body, "permitted"), id);
}

/* Its row cannot wait for the backlog, since the message does not. */
static void requeue_job(Leader *leader, Job *job, const json_t *body, usec_t now) {
    Entry *entry = job_entry(job);
    bool hold = json_is_true(json_object_get(body, "hold"));
    if (!fleet_job_host(job) || is_permitted(job, body)) {
        entry->is_stale |= entry->refusals != NULL;
        json_decref(TAKE(entry->refusals));
        dispatcher_requeue(leader->dispatcher, job, hold, now);
    } else if (hold) {
        core_set_paused(leader->core, job, true, now);
    }
    list_append(&leader->urgent, &entry->urgent);
}

static void await_job(Leader *leader, Job *job, const json_t *body, usec_t now) {
    dispatcher_set_awaited(leader->dispatcher, job, json_is_true(json_object_get(body, "on")));
}

static bool take_cancel(Leader *leader, Message *message, usec_t now) {
    return steer(leader, message, cancel_job, now);
}

static bool take_pause(Leader *leader, Message *message, usec_t now) {
    return steer(leader, message, pause_job, now);
}

static bool take_resume(Leader *leader, Message *message, usec_t now) {
    return steer(leader, message, resume_job, now);
}

static bool take_requeue(Leader *leader, Message *message, usec_t now) {
    return steer(leader, message, requeue_job, now);
}

static bool take_needed(Leader *leader, Message *message, usec_t now) {
    return steer(leader, message, await_job, now);
}

static bool take_revised(Leader *leader, Message *message, usec_t now) {
    if (is_early(leader, message))
        return false;
    JobIds ids = read_ids(json_object_get(message->body, "ids"));
    arrivals_add_revised(leader, &ids, message);
    return true;
}

/* Tasks that are loaded later bring the cap with them. */
static bool take_array(Leader *leader, Message *message, usec_t now) {
    Array *array = core_find_array(leader->core, (JobId)json_clamped(message->body, "id", JOB_ID_MAX));
    if (array)
        core_set_array_cap(leader->core, array, json_clamped(message->body, "cap", NO_LIMIT) ?: NO_LIMIT);
    return true;
}

const MessageKind steering_kinds[] = {
    {"cancel", take_cancel, LANE_STEERING},
    {"pause", take_pause, LANE_STEERING},
    {"resume", take_resume, LANE_STEERING},
    {"requeue", take_requeue, LANE_STEERING, .is_once = true},
    {"revised", take_revised, LANE_STEERING},
    {"needed", take_needed, LANE_WAITERS},
    {"array", take_array},
    {},
};

void steering_restore_awaited(Leader *leader, const json_t *ids) {
    for (size_t i = 0; i < json_array_size(ids); i++) {
        Job *job = core_find_job(leader->core, (JobId)json_integer_value(json_array_get(ids, i)));
        if (job)
            dispatcher_set_awaited(leader->dispatcher, job, true);
    }
}
