/* nigh-sim, which `nigh sim` executes. */
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "sim/report.h"

static bool is_same_file(const char *path, const char *other) {
    struct stat a, b;
    return path && other && stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int open_output(const char *path, const char *trace, FILE **ret, Error *error) {
    if (trace && is_same_file(path, streq(trace, "-") ? "/dev/stdin" : trace))
        return error_set(error, EINVAL, "%s is the trace; choose another name for the output", path);
    if (path && !(*ret = fopen(path, "we")))
        return error_errno(error, -errno, "cannot write %s", path);
    return 0;
}

static int check_output(const char *name, FILE *file, Error *error) {
    if (file && (fflush(file) != 0 || ferror(file)))
        return error_errno(error, -(errno ?: EIO), "cannot write %s", name);
    return 0;
}

static void warn_of_stalls(const Study *study) {
    for (const Run *run = study->runs; run < study->runs + study->run_count; run++) {
        const double *counts = run->measures;
        double left = counts[MEASURE_JOBS] - counts[MEASURE_FINISHED] - counts[MEASURE_CANCELLED];
        CLEANUP(freep) char *name = text_printable(run->policy->name);
        if (left > 0)
            fprintf(stderr, "nigh: under %s with --cpus %u, %.0f of the jobs never end\n", name,
                    run->machine.cpus, left);
    }
}

static int simulate(Study *study, const Options *options, Error *error) {
    CLEANUP(fclosep) FILE *jobs = NULL;
    CLEANUP(fclosep) FILE *chart = NULL;
    int r;
    if ((r = open_output(options->jobs, options->trace, &jobs, error)) < 0 ||
        (r = open_output(options->chart, options->trace, &chart, error)) < 0)
        return r;
    if (is_same_file(options->jobs, options->chart))
        return error_set(error, EINVAL, "--jobs and --chart need different files");
    study_run(study, jobs);
    warn_of_stalls(study);
    (options->json ? report_json : report_table)(study, stdout);
    if (chart)
        report_chart(study, options->measure, chart);
    r = check_output(options->jobs, jobs, error);
    return r < 0 ? r : check_output(options->chart, chart, error);
}

static int run(const Options *options, Error *error) {
    CLEANUP(study_clear) Study study = {};
    int r = study_prepare(&study, options, error);
    if (r < 0)
        return r;
    if (study.trace.skipped > 0)
        fprintf(stderr, "nigh: left out %zu of the log's jobs, which lack a time or a processor count\n",
                study.trace.skipped);
    CLEANUP(freep) char *left_out = strv_join(&study.trace.left_out, ", ");
    if (left_out)
        fprintf(stderr, "nigh: left out %s\n", left_out);
    if (study.run_count == 0)
        trace_write(&study.trace, stdout);
    else
        r = simulate(&study, options, error);
    return r < 0 ? r : check_output("the output", stdout, error);
}

static int complain(const Error *error, int status) {
    CLEANUP(freep) char *message = text_printable(error->message);
    fprintf(stderr, "nigh: %s%s\n", message, status == EXIT_USAGE ? "; see nigh sim --help" : "");
    return status;
}

int main(int argc, char **argv) {
    CLEANUP(options_clear) Options options = {};
    Error error;
    if (options_parse(argc, argv, &options, &error) < 0)
        return complain(&error, EXIT_USAGE);
    if (options.help)
        return fputs(options_help, stdout) < 0;
    return run(&options, &error) < 0 ? complain(&error, EXIT_FAILURE) : EXIT_SUCCESS;
}
