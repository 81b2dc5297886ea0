/* Jobs that are `out` because the last client that waited for the result has hung up, as in the agent's
 * context/abandoned.h. The table `hang_ups` keeps their graces for the next dispatcher. */
#include "fleet/leader/leader.h"

/* So that a grace of 0 is not renewed without pause. */
#define RENEWED_LEAST_USEC USEC_PER_SEC

typedef struct HangUps {
    List graces;        /* the longest out first */
    json_t *changes;    /* for the next round: by id, the grace's start on the wall clock, or null */
    uint64_t overruled; /* the core's count, when the list last agreed with the jobs */
} HangUps;

typedef struct Grace {
    JobId id;
    usec_t since;
    Link link;
} Grace;

extern const Extension hang_ups_extension;

static HangUps *hang_ups_of(const Leader *leader) {
    return leader_state(leader, &hang_ups_extension);
}

static Grace *grace_find(const HangUps *self, JobId id) {
    list_foreach (Grace, grace, &self->graces, link) {
        if (grace->id == id)
            return grace;
    }
    return NULL;
}

static void note_change(HangUps *self, JobId id, json_t *since) {
    CLEANUP(freep) char *key = string_format("%llu", (unsigned long long)id);
    self->changes = self->changes ?: must(json_object());
    json_object_set_new(self->changes, key, since);
}

static void grace_add(HangUps *self, JobId id, usec_t since) {
    Grace *grace = NEW(Grace);
    *grace = (Grace){id, since};
    list_append(&self->graces, &grace->link);
}

static void grace_end(HangUps *self, Grace *grace) {
    if (!grace)
        return;
    note_change(self, grace->id, json_null());
    list_remove(&self->graces, &grace->link);
    free(grace);
}

static void grace_begin(Leader *leader, JobId id, usec_t since) {
    HangUps *self = hang_ups_of(leader);
    grace_end(self, grace_find(self, id));
    grace_add(self, id, since);
    note_change(self, id, json_integer(since + leader_core(leader)->wall_offset_usec));
}

static bool take_hang_up(Leader *leader, Message *message, usec_t now) {
    JobId id = (JobId)json_integer_value(json_object_get(message->body, "id"));
    bool is_on = json_is_true(json_object_get(message->body, "on"));
    Job *job = core_find_job(leader_core(leader), id);
    if (!job)
        return !leader_is_loading_through(leader, id);
    if (!job_can_be_abandoned(job) || job->abandoned == is_on || job->progress.stop == STOP_CANCEL)
        return true;
    if (is_on)
        grace_begin(leader, id, now);
    else
        grace_end(hang_ups_of(leader), grace_find(hang_ups_of(leader), id));
    core_set_abandoned(leader_core(leader), job, is_on, now);
    return true;
}

static void hang_ups_restore(Leader *leader, const json_t *tables, usec_t now) {
    const json_t *rows = json_object_get(tables, "hang_ups");
    usec_t wall = clock_usec(CLOCK_REALTIME);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        usec_t since = MIN(MAX(json_integer_value(json_array_get(row, 1)), 0), wall);
        grace_add(hang_ups_of(leader), (JobId)json_integer_value(json_array_get(row, 0)),
                  now - (wall - since));
    }
}

static void hang_ups_job_entered(Leader *leader, Job *job, const Spec *spec, Entrance entrance, usec_t now) {
    if (entrance == ENTRANCE_RESTORED && job_can_be_abandoned(job) &&
        grace_find(hang_ups_of(leader), job->id))
        core_set_abandoned(leader_core(leader), job, true, now);
}

static void hang_ups_job_ended(Leader *leader, Job *job, usec_t now) {
    if (job->abandoned)
        grace_end(hang_ups_of(leader), grace_find(hang_ups_of(leader), job->id));
}

static void expire(Leader *leader, Grace *grace, usec_t now) {
    Core *core = leader_core(leader);
    Job *job = core_find_job(core, grace->id);
    bool is_loading = !job && leader_is_loading_through(leader, grace->id);
    if (is_loading || (job && job->abandoned && core_expire_abandoned(core, job, now)))
        grace_begin(leader, grace->id,
                    MAX(is_loading ? grace->since : now, now + RENEWED_LEAST_USEC - core->policy.grace_usec));
    else
        grace_end(hang_ups_of(leader), grace);
}

static usec_t hang_ups_advance(Leader *leader, usec_t now) {
    for (Grace *first; (first = list_first(&hang_ups_of(leader)->graces, Grace, link));) {
        usec_t end = first->since + leader_core(leader)->policy.grace_usec;
        if (end > now)
            return end;
        expire(leader, first, now);
    }
    return USEC_NEVER;
}

static void hang_ups_write(Leader *leader, json_t *round, usec_t now) {
    HangUps *self = hang_ups_of(leader);
    Core *core = leader_core(leader);
    if (self->overruled != core->abandoned_overruled)
        list_foreach (Grace, grace, &self->graces, link) {
            const Job *job = core_find_job(core, grace->id);
            if (job && !job->abandoned)
                grace_end(self, grace);
        }
    self->overruled = core->abandoned_overruled;
    if (self->changes)
        json_object_set_new(round, "hang_ups", TAKE(self->changes));
}

static void hang_ups_free(Leader *leader) {
    HangUps *self = hang_ups_of(leader);
    list_foreach (Grace, grace, &self->graces, link) {
        free(grace);
    }
    json_decref(self->changes);
}

static const MessageKind kinds[] = {{"hang_up", take_hang_up, LANE_WAITERS}, {}};

const Extension hang_ups_extension = {
    .state_size = sizeof(HangUps),
    .kinds = kinds,
    .restore = hang_ups_restore,
    .job_entered = hang_ups_job_entered,
    .job_ended = hang_ups_job_ended,
    .advance = hang_ups_advance,
    .write = hang_ups_write,
    .free = hang_ups_free,
};
