#include "sim/study.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "format/csv.h"
#include "format/policyfile.h"
#include "format/units.h"

#define PROGRESS_USEC (200 * USEC_PER_MSEC)
/* Each thread holds a whole run in memory. */
#define JOBS_IN_MEMORY_MAX 10000000

typedef struct Workers {
    Study *study;
    FILE *jobs;
    atomic_size_t next_run, jobs_ended;
} Workers;

static int load_trace(Study *study, const char *path, Error *error) {
    bool piped = streq(path, "-");
    const char *name = piped ? "standard input" : path;
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    struct stat status;
    int r = -EFBIG;
    if (piped || stat(path, &status) < 0 || status.st_size <= TRACE_BYTES_MAX)
        r = file_read(AT_FDCWD, piped ? "/dev/stdin" : path, TRACE_BYTES_MAX, &text, &size);
    if (r == -EFBIG)
        return error_set(error, EFBIG, "%s: a trace may be at most %s", name,
                         format_size(TRACE_BYTES_MAX).text);
    if (r < 0)
        return error_errno(error, r, "cannot read %s", name);
    study->title = string_copy(basename(name));
    return trace_parse(name, text, size, &study->trace, error);
}

int study_prepare(Study *study, const Options *options, Error *error) {
    study->policy_count = options->policies.count;
    study->policies = NEW_ARRAY(Policy, study->policy_count);
    for (size_t i = 0; i < study->policy_count; i++) {
        int r = policy_load(options->policies.items[i], &study->policies[i], error);
        if (r < 0)
            return r;
    }
    study->run_count = study->policy_count * options->cpus_count;
    study->runs = NEW_ARRAY(Run, study->run_count);
    for (size_t i = 0; i < study->run_count; i++) {
        uint32_t cpus = options->cpus[i / study->policy_count];
        study->runs[i].policy = &study->policies[i % study->policy_count];
        study->runs[i].machine =
            (Machine){cpus, (uint32_t)options->slots ?: cpus, options->slots == 0, options->hosts};
    }
    if (options->trace)
        return load_trace(study, options->trace, error);
    study->title = string_format("%s day, seed %" PRId64, shape_names[options->day_options.shape],
                                 options->day_options.seed);
    return generate_day(&options->day_options, &study->trace, error);
}

void study_clear(Study *study) {
    trace_clear(&study->trace);
    free(study->title);
    free(study->policies);
    free(study->runs);
}

static void write_results(const Trace *trace, const Run *run, const JobResult *results, FILE *out) {
    CLEANUP(freep) Verdict *verdicts = judge_requests(trace, results);
    for (size_t i = 0; i < trace->count; i++) {
        const TraceJob *job = &trace->jobs[i];
        const char *names[] = {job->id, job->user ?: "", job->kind, run->policy->name};
        for (size_t k = 0; k < COUNT_OF(names); k++) {
            csv_write_field(out, names[k]);
            fputc(',', out);
        }
        fprintf(out, "%u", run->machine.cpus);
        trace_write_time(out, job->terms.submitted_at);
        trace_write_time(out, results[i].started_at);
        trace_write_time(out, results[i].ended_at);
        fprintf(out, ",%s,%.3f,%u,", result_name(job, &results[i]), results[i].cpu_seconds,
                results[i].preemptions);
        if (job->request > 0)
            fprintf(out, "%u", job->request);
        Verdict verdict = verdicts[job->request];
        fprintf(out, ",%s\n", verdict == VERDICT_UNNEEDED ? "" : verdict == VERDICT_SERVED ? "yes" : "no");
    }
}

static void *work(void *userdata) {
    Workers *workers = userdata;
    const Trace *trace = &workers->study->trace;
    for (size_t i; (i = workers->next_run++) < workers->study->run_count;) {
        Run *run = &workers->study->runs[i];
        CLEANUP(freep)
        JobResult *results = engine_run(trace, run->policy, run->machine, &workers->jobs_ended);
        measure_results(trace, results, run->machine.cpus, run->measures);
        if (workers->jobs)
            write_results(trace, run, results, workers->jobs);
    }
    return NULL;
}

/* Joins the thread, and shows progress meanwhile. */
static void watch(const Workers *workers, pthread_t thread) {
    const Study *study = workers->study;
    for (;;) {
        usec_t until = clock_usec(CLOCK_REALTIME) + PROGRESS_USEC;
        struct timespec deadline = {until / USEC_PER_SEC, until % USEC_PER_SEC * 1000};
        if (pthread_timedjoin_np(thread, NULL, &deadline) != ETIMEDOUT)
            return;
        if (isatty(STDERR_FILENO))
            fprintf(stderr, "\rSimulating run %zu of %zu: %zu%%", MIN(workers->next_run, study->run_count),
                    study->run_count, 100 * workers->jobs_ended / (study->run_count * study->trace.count));
    }
}

static size_t threads_wanted(const Study *study) {
    cpu_set_t usable;
    size_t cpus = sched_getaffinity(0, sizeof(usable), &usable) < 0 ? 1 : (size_t)CPU_COUNT(&usable);
    return MIN(MIN(cpus, study->run_count), JOBS_IN_MEMORY_MAX / study->trace.count);
}

void study_run(Study *study, FILE *jobs) {
    Workers workers = {.study = study, .jobs = jobs};
    if (jobs)
        fputs("id,user,kind,policy,cpus,submit,start,end,outcome,cpu_s,preemptions,request,served\n", jobs);
    /* One thread keeps the file's rows in order. */
    size_t wanted = jobs ? 1 : threads_wanted(study), count = 0;
    CLEANUP(freep) pthread_t *threads = NEW_ARRAY(pthread_t, wanted);
    while (count < wanted && pthread_create(&threads[count], NULL, work, &workers) == 0)
        count++;
    if (count == 0)
        work(&workers);
    for (size_t i = 0; i < count; i++)
        watch(&workers, threads[i]);
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}
