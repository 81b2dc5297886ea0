#include "core/internal.h"

#define FROZEN_MAX_LEAST 64
#define FROZEN_PER_SLOT 8

int64_t frozen_max_for(uint32_t slots) {
    return MAX(FROZEN_MAX_LEAST, FROZEN_PER_SLOT * (int64_t)slots);
}

Frozen frozen_part(const Job *job) {
    return (Frozen){1, (int64_t)job->demand.memory_bytes};
}

bool frozen_overflows(const Core *core) {
    return core->frozen.jobs > core->frozen_max || core->frozen.memory_bytes > core->frozen_memory_max_bytes;
}

bool frozen_past_share_with(const Core *core, const User *user, Frozen more) {
    const Frozen *all = &core->frozen, *own = &user->frozen.used;
    int64_t users = core->frozen_users + (own->jobs == 0);
    return (all->jobs + more.jobs > core->frozen_max &&
            own->jobs + more.jobs > MAX(core->frozen_max / users, 1)) ||
           (all->memory_bytes + more.memory_bytes > core->frozen_memory_max_bytes &&
            own->memory_bytes + more.memory_bytes > core->frozen_memory_max_bytes / users);
}

static void add(Frozen *sum, Frozen part, int sign) {
    sum->jobs += sign * part.jobs;
    sum->memory_bytes += sign * part.memory_bytes;
}

static void set_member(Core *core, Job *job, bool member) {
    if (job->in_frozen_set == member)
        return;
    job->in_frozen_set = member;
    Frozen *own = &job->user->frozen.used;
    core->frozen_users -= own->jobs > 0;
    add(own, frozen_part(job), member ? 1 : -1);
    add(&core->frozen, frozen_part(job), member ? 1 : -1);
    core->frozen_users += own->jobs > 0;
    list_append(&core->frozen_shares, &job->user->frozen.of_core);
}

void frozen_follow(Core *core, Job *job) {
    set_member(core, job,
               job_is_started(job) && !job->progress.seated && job->progress.stop == STOP_NONE &&
                   !job->terms.service);
}

void frozen_leave(Core *core, Job *job) {
    set_member(core, job, false);
}

bool frozen_holds_back(const Core *core, const Job *job) {
    return !job_is_started(job) && job->need != PROXIMITY_IN && !job->terms.service &&
           frozen_past_share(core, job->user);
}

/* Its head must leave, or room would be saved up for a job that cannot take it. */
static void mark_held_queue_dirty(void *item, void *core) {
    WaitQueue *wait_queue = item;
    if (frozen_holds_back(core, heap_top(&wait_queue->jobs)))
        limit_mark_dirty(core, wait_queue->limit);
}

void frozen_wake(Core *core, usec_t now) {
    list_foreach (User, user, &core->frozen_shares, frozen.of_core) {
        FrozenShare *share = &user->frozen;
        bool was_past = share->past;
        share->past = frozen_past_share(core, user);
        if (share->past && !was_past)
            index_visit(&core->wait_queues, mark_held_queue_dirty, core);
        if (share->past)
            continue;
        list_foreach (Job, job, &share->held_back, held_back) {
            list_remove(&share->held_back, &job->held_back);
            job_wake(core, job, now);
        }
        if (share->used.jobs == 0)
            list_remove(&core->frozen_shares, &share->of_core);
    }
}
