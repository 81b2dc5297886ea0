/* Services among the jobs: what happens to them, and what must hold of them. */
#include "core/service.h"
#include "random_events.h"

void service_add(void) {
    if (!(world.features >> FEATURE_SERVICES & 1) || world.count >= LIVE_MAX / 2)
        return;
    Actor actor = actor_draw();
    request_make_service(&actor.request);
    actor.work_usec *= 4;
    earlier_draw(&actor, 8);
    host_submit(&actor);
}

void request_make_service(JobRequest *request) {
    request->subject = NULL;
    request->own_window = request->terms.must_finish = false;
    request->terms.cpus = 1;
    request->terms.service = true;
}

void service_steer(void) {
    each_actor (actor) {
        if (!is_service(actor) || one_in(2))
            continue;
        if (one_in(12))
            core_restart_service(core, actor->job, now);
        else if (job_is_started(actor->job))
            core_set_service_demand(core, actor->job, one_in(2) ? PROXIMITY_OUT : (Proximity)pick(2), now);
        else
            core_hold_service(core, actor->job, one_in(6), now);
    }
}

static bool is_waited_for(const Actor *service) {
    each_wait(wait) {
        if (wait->job == service->request.id && wait->waiter > 0)
            return true;
    }
    each_actor (actor) {
        if (actor->after == service->request.id)
            return true;
    }
    return false;
}

void services_remove(bool spare_sleepers) {
    each_actor (actor) {
        if (is_service(actor) && (!spare_sleepers || actor->job->progress.why != WHY_ASLEEP ||
                                  is_waited_for(actor) || actor_waits(actor)))
            core_cancel(core, actor->job, WHY_CANCELLED, 0, now);
    }
}

Proximity service_need_wanted(const Actor *actor) {
    Proximity need = actor->job->progress.proximity;
    each_wait(wait) {
        const Tie *tie = wait->tie;
        if (tie && (tie->waiter == actor->job || (tie->job == actor->job && wait->kind == TIE_LOCK)))
            need = MIN(need, PROXIMITY_NEAR);
    }
    return need;
}

static void check_service(const Actor *actor) {
    const Job *job = actor->job;
    const JobProgress *progress = &job->progress;
    require(!progress->seated && !job_is_guest(job) && !job->backfilled && !job->waiting, actor);
    require(!job_is_ended(job) || progress->state == JOB_CANCELLED, actor);
    require(progress->why != WHY_PROXIMITY && progress->why != WHY_DISPLACED, actor);
    require(progress->state != JOB_QUEUED || progress->why != WHY_NO_SLOT || job->wait_queue, actor);
    if (job_is_started(job) && progress->stop == STOP_NONE)
        require((actor->action == ACTION_FREEZE) == (progress->paused || job->need == PROXIMITY_OUT), actor);
}

/* Weighed by what each wants of a CPU, a user's busy services weigh no more than their part. */
static void check_weights(const User *user) {
    double sum = 0, cpus = 0;
    each_actor (actor) {
        const Job *job = actor->job;
        if (job->user != user || !is_service(actor) || job->progress.state != JOB_RUNNING)
            continue;
        double wanted = job->measured ? MIN((double)job->demand.cpus, 1) : 1;
        sum += wanted * job->weight;
        cpus += wanted;
    }
    require(cpus < 1 || sum <= user->services.load.weight + 1, NULL);
}

void check_services(void) {
    size_t count = 0, running = 0;
    bool compete = false;
    each_actor (actor) {
        if (!is_service(actor))
            continue;
        check_service(actor);
        count += !job_is_ended(actor->job);
        if (actor->job->progress.state != JOB_RUNNING)
            continue;
        running++;
        each_actor (other)
            compete |= other->user != actor->user && other->job->progress.state == JOB_RUNNING;
        if (core->services.compete)
            check_weights(actor->job->user);
    }
    require(core->services.count == count && core->services.running.count == running, NULL);
    require(core->services.compete == compete, NULL);
}
