/* Arrays, and what a job comes after. */
#include "core/array.h"
#include "random_events.h"

void earlier_draw(Actor *actor, uint32_t odds) {
    if (world.count == 0 || !one_in(odds))
        return;
    const Actor *earlier = &world.actors[pick(world.count)];
    actor->dependency = (Dependency)pick(one_in(2) ? DEPENDENCY_END + 1 : DEPENDENCY_COUNT);
    actor->after = actor->after_first = actor->after_last = earlier->request.id;
    if (earlier->array == 0 || one_in(3))
        return;
    actor->after = earlier->request.array;
    actor->after_first = actor->after + 1;
    actor->after_last = world.arrays[earlier->array].last;
}

bool comes_after(const Actor *actor, const Actor *earlier) {
    JobId id = earlier->request.id;
    if (id < actor->after_first || id > actor->after_last || job_is_ended(earlier->job))
        return false;
    each_actor (other) {
        if (other->request.id >= actor->after_first && other->request.id <= actor->after_last &&
            !job_is_ended(other->job) && other->job->progress.attempt == 0)
            return true;
    }
    return actor->dependency != DEPENDENCY_START;
}

bool has_prerequisite(const Actor *actor) {
    each_actor (earlier) {
        if (comes_after(actor, earlier))
            return true;
    }
    return false;
}

static bool has_failure(JobId first, JobId last) {
    for (JobId id = first; id <= last; id++)
        if (state_is_ended(world.ends[id - 1]) && world.ends[id - 1] != JOB_DONE)
            return true;
    return false;
}

bool dependency_is_met(const Actor *actor) {
    if (actor->after == 0 || has_prerequisite(actor))
        return actor->after == 0;
    bool has_failed = has_failure(actor->after_first, actor->after_last);
    return actor->dependency == DEPENDENCY_SUCCESS ? !has_failed
                                                   : actor->dependency != DEPENDENCY_FAILURE || has_failed;
}

void array_follow(const Actor *actor) {
    if (actor->array == 0)
        return;
    core_set_array_cap(core, actor->job->array, world.arrays[actor->array].running_max);
    if (has_failure(actor->request.array + 1, MIN(world.arrays[actor->array].last, world.last_id)))
        array_restore_failure(actor->job->array);
}

static const Actor *first_task(int array) {
    each_actor (actor) {
        if (actor->array == array)
            return actor;
    }
    return NULL;
}

/* Where that array still has tasks, its cap changes instead. */
void array_submit(void) {
    int array = 1 + (int)pick(ARRAYS - 1);
    uint32_t count = 1 + pick(6);
    if (!(world.features >> FEATURE_ARRAYS & 1) || world.count >= LIVE_MAX / 2)
        return;
    world.arrays[array].running_max = one_in(3) ? NO_LIMIT : 1 + pick(2);
    if (first_task(array)) {
        array_follow(first_task(array));
        return;
    }
    Actor task = actor_draw();
    earlier_draw(&task, 4);
    task.array = array;
    task.request.array = host_take_id();
    world.arrays[array].last = task.request.array + count;
    while (count-- > 0)
        host_submit(&task);
}

/* A job waits exactly while its dependency is open, and is cancelled for it only if it cannot be met. */
void check_dependency(const Actor *actor) {
    const Job *job = actor->job;
    Why why = job->progress.why;
    if (!job_is_ended(job))
        require(job->blockers == has_prerequisite(actor) && (job->blockers || dependency_is_met(actor)),
                actor);
    else if (why == WHY_DEPENDENCY_FAILED || why == WHY_DEPENDENCY_SUCCEEDED)
        require(!has_prerequisite(actor) && !dependency_is_met(actor), actor);
}
