/* Start times, the pauses before retries, and a wall clock that leaps. */
#include "core/start_time.h"
#include "random_events.h"

static usec_t wall_now(void) {
    return now + world.wall_offset_usec;
}

static usec_t not_before(const Actor *actor) {
    return MAX(actor->request.terms.begin_at, actor->retry_at);
}

void times_draw(JobTerms *terms) {
    if (!(world.features >> FEATURE_TIMES & 1))
        return;
    terms->begin_at = one_in(4) ? wall_now() + pick_usec(world.scale_usec) - world.scale_usec / 4 : 0;
    terms->retry_first_usec = one_in(4) ? 0 : pick_usec(world.scale_usec / 4);
    terms->retry_longest_usec = terms->retry_first_usec * (1 + pick(3));
}

void times_follow(Actor *actor) {
    actor->is_early = actor->job->progress.state == JOB_QUEUED && not_before(actor) > 0;
}

void times_note_exit(Actor *actor, const JobProgress *before) {
    const JobProgress *progress = &actor->job->progress;
    const JobTerms *terms = &actor->request.terms;
    if (before->stop == STOP_REQUEUE && before->why == WHY_REQUEUED)
        require(progress->failures == before->failures &&
                    (progress->state == JOB_QUEUED || progress->why == WHY_PROXIMITY),
                actor);
    if (progress->state == JOB_QUEUED && progress->failures != before->failures &&
        terms->retry_first_usec > 0)
        actor->retry_at = progress->since + world.wall_offset_usec +
                          MIN(terms->retry_first_usec << (progress->failures - 1), terms->retry_longest_usec);
    actor->is_early |= actor->retry_at > 0;
}

void times_leap(void) {
    world.wall_offset_usec += pick_usec(2 * world.scale_usec) - world.scale_usec;
    core->wall_offset_usec = world.wall_offset_usec;
}

void times_release(void) {
    each_actor (actor) {
        actor->is_early &= not_before(actor) > wall_now();
        actor->retry_at = actor->is_early ? actor->retry_at : 0;
    }
}

usec_t times_next(void) {
    usec_t next = core_next_start(core);
    return next == USEC_NEVER ? next : next - world.wall_offset_usec;
}

void check_times(void) {
    usec_t first = USEC_NEVER;
    each_actor (actor) {
        const Job *job = actor->job;
        if (job_is_ended(job))
            continue;
        require(job_is_early(job) == actor->is_early && job->progress.retry_at == actor->retry_at, actor);
        require(job->terms.preempt != PREEMPT_NEVER || actor->action != ACTION_FREEZE || is_service(actor) ||
                    job->progress.paused || actor->was_frozen,
                actor);
        if (!actor->is_early)
            continue;
        require(!job->waiting && !job->wait_queue && actor->stored.retry_at >= actor->retry_at, actor);
        first = MIN(first, not_before(actor));
    }
    require(core_next_start(core) == first, NULL);
}
