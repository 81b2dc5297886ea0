/* For waits that nigh cannot see: displaced jobs run at idle weight while those with the slots use no CPU. */
#include "core/internal.h"
#include "core/ties.h"

void core_set_idle(Core *core, Job *job, bool idle) {
    idle = idle && job->progress.state == JOB_RUNNING && !job->terms.service;
    core->idle_jobs += (uint32_t)(idle - job->idle);
    job->idle = idle;
}

static bool has_idle_slots(const Job *job) {
    return job && job->progress.seated && job->idle && !(job->ties && job->ties->lodging.busy);
}

/* At each user's limit of slots. True if some jobs have slots, and all of those are idle. */
static bool tally_idle_slots(Core *core) {
    bool has_idle = false, has_busy = false;
    core->visit++;
    list_foreach (Job, job, &core->started, started) {
        has_idle |= has_idle_slots(job);
        has_busy |= job->progress.seated && !has_idle_slots(job);
        *limit_tally(core, &job->user->slots) += has_idle_slots(job);
    }
    return has_idle && !has_busy;
}

/* Once the job that displaced it has gone, any of its user's may have taken that one's place. */
static bool is_kept_out_by_idle(Core *core, const Job *job, JobId displacer) {
    const Job *by = core_find_job(core, displacer);
    return by && by->progress.seated ? has_idle_slots(by) : *limit_tally(core, &job->user->slots) > 0;
}

bool guests_follow_idleness(Core *core, usec_t now) {
    if (core->idle_jobs == 0 && !core->has_last_resort)
        return false;
    bool has_changed_host = false;
    int64_t frozen = core->frozen.jobs;
    list_foreach (Job, job, &core->started, started) {
        if (job->ties)
            job->ties->lodging.busy = false;
    }
    list_foreach (Ties, ties, &core->lodgings, lodging.of_core) {
        ties->lodging.host->ties->lodging.busy |= !ties->job->idle;
    }
    bool all_idle = tally_idle_slots(core);
    core->has_last_resort = false;
    list_foreach (Job, job, &core->started, started) {
        const JobProgress *progress = &job->progress;
        bool resorts = job->guest == WHY_SLOTS_IDLE;
        if (!resorts && (progress->state != JOB_FROZEN || job->terms.service))
            continue;
        JobId displacer = resorts || progress->why == WHY_DISPLACED ? progress->other : 0;
        bool should = job_could_run(core, job) && (all_idle || is_kept_out_by_idle(core, job, displacer));
        core->has_last_resort |= should;
        if (should == resorts)
            continue;
        has_changed_host |= job_may_host(job);
        job_set_guest(core, job, should ? WHY_SLOTS_IDLE : WHY_NO_SLOT, displacer, now);
    }
    return has_changed_host || core->frozen.jobs < frozen;
}
