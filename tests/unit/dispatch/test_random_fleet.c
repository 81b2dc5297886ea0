/* Seeded random events under each order. An argument gives the number of seeds. The rig itself checks that no
 * job is on two hosts, and that attempts are numbered as they start. */
#include "base/memory.h"
#include "base/random.h"
#include "core/array.h"
#include "rig.h"

#define STEPS 300
#define USERS 3
#define CAPPED_USER 0
#define USER_SLOTS 5
#define USER_MEMORY 150
#define ACCOUNT_RUNNING 2
#define ARRAY_TASKS 4
#define ARRAY_RUNNING 2
#define DRAIN_STEPS_MAX 2000

static const char *const subjects[] = {"ann", "bo", "cy", NULL};
static const ResourceWant gpus[] = {{"gpu", 2}};
static Random generator;
static long seeds = 4;
static bool has_brief_jobs; /* which are sent ahead, and often turn out to be long */

static uint32_t below(uint32_t count) {
    return random_below(&generator, count);
}

static Allowance allowance(const void *userdata, uint32_t uid) {
    return uid == CAPPED_USER ? (Allowance){USER_SLOTS, USER_MEMORY} : (Allowance){NO_LIMIT, NO_LIMIT};
}

static void join_any(void) {
    HostTerms terms = {1 + below(4), .resources = gpus};
    terms.memory_bytes = (int64_t)below(3) * 100;
    terms.speed = 1 + below(2);
    terms.resource_count = below(2);
    rig_join(terms);
}

static void draw_terms(FleetRequest *request) {
    request->job.account = below(4) == 0 ? "shop" : NULL;
    request->host = below(8) == 0 ? rig.hosts[below((uint32_t)rig.host_count)].name : NULL;
    request->job.resources = (ResourceWants){};
    if (below(6) == 0)
        request->job.resources = (ResourceWants){1, {{"gpu", (uint16_t)(1 + below(2))}}};
    JobTerms *terms = &request->job.terms;
    terms->cpus = (uint16_t)(below(4) == 0 ? 1 + below(4) : 1);
    terms->memory_bytes = below(3) == 0 ? below(120) : 0;
    terms->priority = (int16_t)(below(5) == 0);
    terms->retries = (uint16_t)below(2);
}

static void queue_array(FleetRequest request) {
    Core *core = dispatcher_core(rig.dispatcher);
    request.job.array = ++rig.last;
    for (int i = 0; i < ARRAY_TASKS; i++)
        rig_queue(request);
    core_set_array_cap(core, core_find_array(core, request.job.array), ARRAY_RUNNING);
}

static void submit_any(void) {
    FleetRequest request = {.job.uid = below(USERS)};
    request.job.subject = subjects[below(COUNT_OF(subjects))];
    draw_terms(&request);
    JobTerms *terms = &request.job.terms;
    terms->preempt = below(3) == 0 ? (Preempt)below(PREEMPT_NEVER + 1) : PREEMPT_FREEZE;
    terms->must_finish = request.job.subject && below(8) == 0;
    terms->estimate_usec = below(2) ? below(20) * USEC_PER_SEC : 0;
    terms->begin_at = below(10) == 0 ? rig.now + below(10) * USEC_PER_SEC : 0;
    terms->retry_first_usec = terms->retry_longest_usec = below(2) * USEC_PER_SEC;
    request.job.is_paused = below(20) == 0;
    if (has_brief_jobs && below(8) > 0) {
        request.job.kind = "brief";
        terms->estimate_usec = 0;
    }
    if (below(20) == 0) {
        queue_array(request);
        return;
    }
    if (below(6) == 0)
        rig_queue(request);
    JobId id = rig_queue(request), earlier = id > 1 ? id - 1 - below((uint32_t)MIN(id - 1, 8)) : 0;
    if (below(4) == 0 && core_find_earlier(dispatcher_core(rig.dispatcher), earlier))
        rig_depend(id, earlier, (Dependency)below(DEPENDENCY_COUNT));
}

static void steer(Job *job) {
    uint32_t choice = below(10);
    if (choice < 2) {
        core_cancel(dispatcher_core(rig.dispatcher), job, WHY_CANCELLED, 0, rig.now);
    } else if (choice < 5) {
        rig_pause(job->id, !job->progress.paused);
    } else if (choice < 7) {
        rig_await(job->id, !rig.jobs[job->id].is_awaited);
    } else if (choice < 8) {
        dispatcher_requeue(rig.dispatcher, job, below(3) == 0, rig.now);
    } else {
        draw_terms(&rig.jobs[job->id].request);
        rig_revise(job->id);
    }
}

/* A bound job whose terms have changed is restored with the new ones, which its host does not go by. And a
 * job that was paused for a cap is resumed until its host is back, which only here can hear that meanwhile.
 */
static bool can_rebuild(void) {
    for (JobId id = 1; id <= rig.last; id++)
        if (rig.jobs[id].host &&
            (rig.jobs[id].was_revised || (rig.jobs[id].host->is_cut_off && local_job(id)->progress.paused)))
            return false;
    return true;
}

static bool can_end(JobId id) {
    return local_job(id) && !rig.jobs[id].host->is_mute && local_job(id)->progress.state == JOB_RUNNING;
}

static void finish_any(void) {
    for (JobId i = 0, from = below(RIG_JOBS); i < rig.last; i++) {
        JobId id = 1 + (from + i) % rig.last;
        if (can_end(id)) {
            rig_finish(id, below(5) == 0 ? OUTCOME_FAILURE : OUTCOME_SUCCESS);
            return;
        }
    }
}

static void disturb(RigHost *host) {
    uint32_t choice = below(14);
    if (choice == 0)
        rig_leave(host);
    else if (choice >= 12)
        rig_use(host, (LocalUse){below(3), below(2), below(60)});
    else if (choice >= 10 || host->is_cut_off)
        rig_cut_off(host, !host->is_cut_off);
    else if (choice < 4)
        rig_drain(host, below(3) == 0);
    else if (choice < 7)
        host->is_mute = below(2);
    else
        core_set_pressed(host->core, below(2), rig.now);
}

static void step(void) {
    uint32_t choice = below(110), uid = below(USERS);
    RigHost *host = &rig.hosts[below((uint32_t)rig.host_count)];
    Job *job = fleet_job(rig.last - below((uint32_t)MIN(rig.last, 40) + 1));
    const char *subject = subjects[below(COUNT_OF(subjects) - 1)];
    if (choice < 35)
        submit_any();
    else if (choice < 58)
        finish_any();
    else if (choice < 72)
        rig_context(uid, subject, (Proximity)below(PROXIMITY_COUNT));
    else if (choice < 85)
        rig_pass(has_brief_jobs ? below(4) == 0 : 1 + (int)below(4));
    else if (choice < 93 && host->core)
        disturb(host);
    else if (choice < 95 && rig.host_count < RIG_HOSTS - 1)
        join_any();
    else if (choice < 98 && can_rebuild())
        rig_rebuild();
    else if (job)
        steer(job);
    rig_settle();
}

#define check(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            fail_msg("%s: %s", rig.title, #condition);                                                       \
    } while (0)

/* Whether what the job depends on has happened. */
static bool has_passed(const RigJob *job) {
    bool is_array = rig.jobs[job->earlier].request.job.id == 0, all_done = true;
    for (JobId id = job->earlier + is_array; id <= job->earlier + (is_array ? ARRAY_TASKS : 0); id++) {
        const RigJob *earlier = &rig.jobs[id];
        if (!earlier->has_ended && (job->dependency != DEPENDENCY_START || earlier->starts == 0))
            return false;
        all_done &= earlier->end == JOB_DONE;
    }
    return dependency_verdict(job->dependency, all_done ? JOB_DONE : JOB_FAILED) == WHY_NO_SLOT;
}

/* By what the hosts have been given, started or not. */
static void check_bounds(void) {
    int64_t memory[RIG_HOSTS] = {}, taken_gpus[RIG_HOSTS] = {}, user_slots = 0, user_memory = 0, account = 0;
    uint8_t tasks[RIG_JOBS + 1] = {};
    for (JobId id = 1; id <= rig.last; id++) {
        const RigJob *job = &rig.jobs[id];
        const Host *bound = fleet_job(id) ? fleet_job_host(fleet_job(id)) : NULL;
        check((bound ? host_userdata(bound) : NULL) == job->host);
        if (!job->host)
            continue;
        const JobRequest *request = &job->sent.job;
        const HostTerms *terms = &job->host->terms;
        size_t place = (size_t)(job->host - rig.hosts);
        memory[place] += request->terms.memory_bytes;
        taken_gpus[place] += request->resources.items[0].count;
        user_slots +=
            request->uid == CAPPED_USER && !local_job(id)->progress.paused ? request->terms.cpus : 0;
        user_memory += request->uid == CAPPED_USER ? request->terms.memory_bytes : 0;
        account += request->uid == 1 && request->account;
        check(!job->sent.host || job->sent.host == job->host->name);
        check(request->terms.cpus <= terms->slots && job->host->core->slots_held <= terms->slots);
        check(!fleet_job(id)->progress.paused || fleet_job(id)->progress.stop != STOP_NONE ||
              local_job(id)->progress.paused);
        check(job->assigned_at >= request->terms.begin_at && (!job->earlier || has_passed(job)));
        check(request->array == 0 || ++tasks[request->array] <= ARRAY_RUNNING);
        check(memory[place] <= (terms->memory_bytes ?: NO_LIMIT));
        check(taken_gpus[place] <= (terms->resource_count > 0 ? gpus[0].count : 0));
    }
    check(user_slots <= USER_SLOTS && user_memory <= USER_MEMORY && account <= ACCOUNT_RUNNING);
}

/* Once all is well again, every job ends but those that no host can take, which are cancelled. */
static void play_out(void) {
    for (RigHost *host = rig.hosts; host < rig.hosts + rig.host_count; host++) {
        if (!host->core)
            continue;
        rig_cut_off(host, false);
        rig_use(host, (LocalUse){});
        core_set_pressed(host->core, false, rig.now);
        rig_drain(host, false);
    }
    Core *core = dispatcher_core(rig.dispatcher);
    for (JobId id = 1; id <= rig.last; id++)
        if (fleet_job(id))
            core_set_paused(core, fleet_job(id), false, rig.now);
    for (int i = 0; i < DRAIN_STEPS_MAX && core->jobs.count > 0; i++) {
        for (JobId id = 1; id <= rig.last; id++)
            if (fleet_job(id) && !rig.jobs[id].host &&
                dispatcher_misfit(rig.dispatcher, fleet_job(id)) != MISFIT_NONE)
                core_cancel(core, fleet_job(id), WHY_CANCELLED, 0, rig.now);
        rig_pass(1);
        finish_any();
        check_bounds();
    }
    check(core->jobs.count == 0 && core->slots_held == 0 && core->waiting == 0);
}

static void bounds_hold_and_every_job_ends(void **state) {
    static const char *const policies[] = {"adaptive", "fifo",     "context", "token",      "hrrn",
                                           "fair",     "combined", "berg",    "token-unit", "min-min"};
    for (long seed = 1; seed <= seeds; seed++) {
        for (size_t i = 0; i < COUNT_OF(policies); i++) {
            generator = (Random){(uint64_t)seed * COUNT_OF(policies) + i};
            rig_open(policies[i]);
            snprintf(rig.title, sizeof(rig.title), "%s, seed %ld", policies[i], seed);
            dispatcher_set_allowance(rig.dispatcher, allowance, NULL);
            core_set_account(dispatcher_core(rig.dispatcher), 1, "shop", (AccountTerms){2, ACCOUNT_RUNNING},
                             0);
            for (int k = 0; k < 3; k++)
                join_any();
            has_brief_jobs = seed % 2 == 0;
            for (uint32_t uid = 0; has_brief_jobs && uid < USERS; uid++)
                rig_teach(uid, "brief", USEC_PER_MSEC);
            for (int k = 0; k < STEPS; k++) {
                step();
                check_bounds();
            }
            play_out();
            rig_close(NULL);
        }
    }
}

int main(int argc, char **argv) {
    if (argc > 1)
        seeds = strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {rig_test(bounds_hold_and_every_job_ends)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
