/* The pure dispatcher's CPU time, under adaptive, with hosts of 4 slots that start whatever they are sent.
 * Usage: dispatcher POLICY-FILE HOSTS JOBS alike|mixed
 * Prints milliseconds: to restore the jobs and fill the hosts; then the means for a job's end, for a subject
 * with 10 jobs that comes in, and for a change of a host. */
#include "dispatch/dispatcher.h"
#include "base/memory.h"
#include "base/random.h"
#include "format/policyfile.h"

#define SLOTS 4
#define USERS 10
#define SUBJECT_JOBS 10
#define EVENTS 200

static Dispatcher *dispatcher;
static Random generator = {1};
static usec_t now = USEC_PER_SEC;

static double cpu_msec(void) {
    return (double)clock_usec(CLOCK_PROCESS_CPUTIME_ID) / USEC_PER_MSEC;
}

static void set_host(long number, bool draining) {
    static const ResourceWant gpus[] = {{"gpu", 1}};
    CLEANUP(freep) char *name = string_format("%ld", number);
    HostTerms terms = {SLOTS, 16 << 10, .speed = 1, .resources = gpus, number % 4 == 0, draining};
    dispatcher_set_host(dispatcher, name, &terms);
}

static void restore_job(long number, long hosts, bool is_mixed) {
    char subject[32], pin[32];
    snprintf(subject, sizeof(subject), "%ld", number / SUBJECT_JOBS);
    snprintf(pin, sizeof(pin), "%u", random_below(&generator, (uint32_t)hosts));
    FleetRequest request = {{(JobId)number + 1, (uint32_t)(number / SUBJECT_JOBS % USERS), .subject = subject,
                             .terms = {now, .cpus = 1}}};
    if (is_mixed) {
        request.job.terms.memory_bytes = 128 << random_below(&generator, 5);
        request.job.terms.cpus = random_below(&generator, 20) == 0 ? 2 : 1;
        if (random_below(&generator, 20) == 0)
            request.job.resources = (ResourceWants){1, {{"gpu", 1}}};
        else if (random_below(&generator, 100) == 0)
            request.host = pin;
    }
    dispatcher_restore(dispatcher, &request, &(JobProgress){.since = now}, (BindingState){}, now);
}

/* A round, the hosts' answers, and the round that those bring. */
static void settle(void) {
    now += USEC_PER_MSEC;
    for (bool has_sent = true; has_sent;) {
        CLEANUP(freep) Directive *sent = NULL;
        size_t count = 0;
        dispatcher_round(dispatcher, now);
        for (Directive directive; dispatcher_take_directive(dispatcher, &directive);) {
            if (directive.kind == DIRECT_RETIRE)
                dispatcher_forget(dispatcher, directive.job, now);
            if (directive.kind != DIRECT_ASSIGN)
                continue;
            GROW(sent, count);
            sent[count++] = directive;
        }
        for (size_t i = 0; i < count; i++) {
            const Job *victim = core_find_job(dispatcher_core(dispatcher), sent[i].displaces);
            if (victim)
                dispatcher_running(dispatcher, (Binding){victim->id, fleet_job_binding(victim).number}, false,
                                   now);
            dispatcher_running(dispatcher, sent[i].binding, true, now);
        }
        has_sent = count > 0;
    }
    core_release_subjects(dispatcher_core(dispatcher));
}

static void end_oldest_job(void) {
    const Job *job = list_first(&dispatcher_core(dispatcher)->started, Job, started);
    dispatcher_ended(dispatcher, (Binding){job->id, fleet_job_binding(job).number}, OUTCOME_SUCCESS,
                     USEC_PER_SEC, now);
}

static void move_subject(long number, Proximity proximity) {
    CLEANUP(freep) char *subject = string_format("%ld", number);
    core_set_proximity(dispatcher_core(dispatcher), (uint32_t)(number % USERS), subject, proximity, now);
    settle();
}

int main(int argc, char **argv) {
    long hosts = argc == 5 ? strtol(argv[2], NULL, 10) : 0, jobs = argc == 5 ? strtol(argv[3], NULL, 10) : 0;
    Policy policy;
    Error error = {"usage: dispatcher POLICY-FILE HOSTS JOBS alike|mixed, with at least 10,000 jobs"};
    if (hosts < 1 || jobs < 10000 || policy_load(argv[1], &policy, &error) < 0) {
        fprintf(stderr, "dispatcher: %s\n", error.message);
        return EXIT_FAILURE;
    }
    double began = cpu_msec();
    dispatcher = dispatcher_new(&policy);
    for (long i = 0; i < hosts; i++)
        set_host(i, false);
    for (long i = 0; i < jobs; i++)
        restore_job(i, hosts, streq(argv[4], "mixed"));
    settle();
    printf("%.3f ", cpu_msec() - began);

    began = cpu_msec();
    for (int i = 0; i < EVENTS; i++) {
        end_oldest_job();
        settle();
    }
    printf("%.3f ", (cpu_msec() - began) / EVENTS);

    double sum = 0;
    for (long i = 1; i <= EVENTS; i++) {
        began = cpu_msec();
        move_subject(jobs / SUBJECT_JOBS - i, PROXIMITY_IN);
        sum += cpu_msec() - began;
        for (int k = 0; k < SUBJECT_JOBS; k++) {
            Job *job = core_find_job(dispatcher_core(dispatcher),
                                     (JobId)((jobs / SUBJECT_JOBS - i) * SUBJECT_JOBS + k + 1));
            if (job)
                dispatcher_ended(dispatcher, (Binding){job->id, fleet_job_binding(job).number},
                                 OUTCOME_SUCCESS, USEC_PER_SEC, now);
        }
        move_subject(jobs / SUBJECT_JOBS - i, PROXIMITY_CLOSED);
    }
    printf("%.3f ", sum / EVENTS);

    began = cpu_msec();
    for (int i = 0; i < EVENTS; i++) {
        set_host(0, i % 2 == 0);
        settle();
    }
    printf("%.3f\n", (cpu_msec() - began) / EVENTS);
    dispatcher_free(dispatcher);
    return EXIT_SUCCESS;
}
