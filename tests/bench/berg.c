/* Usage: berg POLICY-FILE
 * Places the Berg paper's tasks, and random ones, with the real core under each rule. Prints a line of JSON
 * for each task. A machine runs one task at a time, which gets all of its bandwidth. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "core/berg.h"
#include "core/core.h"
#include "format/policyfile.h"

#define MACHINES 4
#define TASKS 7
#define RANDOM_SETS 1000
#define LENGTH_PER_SECOND 5

typedef struct Task {
    JobClass class;
    double length, expected;
} Task;

typedef struct Trial {
    PoolTerms machines[MACHINES];
    Task tasks[TASKS];
} Trial;

/* The tasks are its Table 1. It does not list its machines. */
static const Trial paper = {
    {{"a", .slots = 1, .speed = 4, .memory_bytes = 2048, .bandwidth = 500},
     {"b", .slots = 1, .speed = 2, .memory_bytes = 1024, .bandwidth = 2000},
     {"c", .slots = 1, .speed = 1, .memory_bytes = 512, .bandwidth = 1000},
     {"d", .slots = 1, .speed = 3, .memory_bytes = 4096, .bandwidth = 1500}},
    {{CLASS_TIME, 2000, 200},
     {CLASS_TIME, 1500, 100},
     {CLASS_TIME, 1000, 70},
     {CLASS_TIME, 2500, 250},
     {CLASS_BANDWIDTH, 1000, 1000},
     {CLASS_BANDWIDTH, 1500, 1500},
     {CLASS_BANDWIDTH, 400, 600}},
};

/* Machines from the same ranges, and the same tasks in any order. */
static Trial random_trial(Random *random) {
    Trial trial = paper;
    for (PoolTerms *machine = trial.machines; machine < trial.machines + MACHINES; machine++) {
        machine->speed = random_between(random, 1, 4);
        machine->memory_bytes = (int64_t)random_between(random, 512, 4096);
        machine->bandwidth = (int64_t)random_between(random, 500, 2000);
    }
    for (uint32_t i = 1; i < TASKS; i++) {
        uint32_t other = random_below(random, i + 1);
        trial.tasks[i] = trial.tasks[other];
        trial.tasks[other] = paper.tasks[i];
    }
    return trial;
}

static void submit_task(Core *core, const Task *task, JobId id, uint8_t pool) {
    JobTerms terms = {.cpus = 1,
                      .pinned = pool > 0,
                      .class = task->class,
                      .estimate_usec = (usec_t)(task->length / LENGTH_PER_SECOND * USEC_PER_SEC)};
    if (task->class == CLASS_TIME)
        terms.expect_usec = (usec_t)(task->expected * USEC_PER_SEC);
    else
        terms.bandwidth = (int64_t)task->expected;
    core_submit(core, &(JobRequest){id, .kind = (char[]){(char)('0' + id), 0}, .pool = pool, .terms = terms},
                0);
}

/* The paper's baseline, which unlike `soonest` may wait for a busy machine. Adds the task to its load. */
static uint8_t least_completion(const Trial *trial, const Task *task, double loads[MACHINES]) {
    double ends[MACHINES];
    uint8_t best = 0;
    for (uint8_t i = 0; i < MACHINES; i++) {
        ends[i] = loads[i] + task->length / trial->machines[i].speed;
        best = ends[i] < ends[best] ? i : best;
    }
    loads[best] = ends[best];
    return best + 1;
}

static usec_t end_of(const Core *core, const Job *job) {
    return job->progress.since +
           (usec_t)((double)job->terms.estimate_usec / job_pool(core, job)->terms.speed);
}

static void run_trial(const Policy *policy, const Trial *trial, int set, bool planned) {
    Core *core = core_new(policy, MACHINES);
    core_set_pools(core, trial->machines, MACHINES);
    double loads[MACHINES] = {};
    for (JobId id = 1; id <= TASKS; id++) {
        const Task *task = &trial->tasks[id - 1];
        submit_task(core, task, id, planned ? least_completion(trial, task, loads) : 0);
    }
    for (usec_t now = 0; core_advance(core, now), core->started.count > 0;) {
        now = USEC_NEVER;
        list_foreach (Job, job, &core->started, started) {
            now = MIN(now, end_of(core, job));
        }
        for (JobId id = 1; id <= TASKS; id++) {
            Job *job = core_find_job(core, id);
            if (!job_is_started(job) || end_of(core, job) > now)
                continue;
            usec_t run_usec = job_attempt_usec(job, now);
            printf(
                "{\"set\": %d, \"rule\": \"%s\", \"task\": %d, \"class\": \"%s\", \"run\": %f, \"end\": %f, "
                "\"justice\": %f}\n",
                set, planned ? "least completion" : placement_names[policy->placement], (int)id - 1,
                class_names[job->terms.class], usec_to_seconds(run_usec), usec_to_seconds(now),
                justice_of_run(&job->terms, run_usec, (double)job_pool(core, job)->terms.bandwidth));
            core_exited(core, job, OUTCOME_SUCCESS, now, now);
        }
    }
    for (JobId id = 1; id <= TASKS; id++)
        if (!job_is_ended(core_find_job(core, id)))
            errx(EXIT_FAILURE, "task %d of set %d never ran", (int)id - 1, set);
    core_free(core);
}

int main(int argc, char **argv) {
    Policy policy;
    Error error;
    if (argc != 2)
        errx(EXIT_FAILURE, "usage: berg POLICY-FILE");
    if (policy_load(argv[1], &policy, &error) < 0)
        errx(EXIT_FAILURE, "%s", error.message);
    Random random = {1};
    for (int set = 0; set <= RANDOM_SETS; set++) {
        Trial trial = set == 0 ? paper : random_trial(&random);
        policy.placement = PLACE_BERG;
        run_trial(&policy, &trial, set, false);
        policy.placement = PLACE_SOONEST;
        run_trial(&policy, &trial, set, false);
        run_trial(&policy, &trial, set, true);
    }
    return EXIT_SUCCESS;
}
