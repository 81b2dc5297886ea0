#include "sim/generate.h"

#include <math.h>

#include "base/memory.h"
#include "base/random.h"

#define HOURS 24
#define KINDS 8
#define SHORTEST_KIND_SECONDS 16.0
#define LONGEST_KIND_SECONDS 320.0
#define RUNTIME_SPREAD 0.3 /* the deviation of its logarithm within a kind */
#define STEP_SECONDS_MIN 5.0

const char *const shape_names[] = {"flat", "normal", "peaky", NULL};

/* Arrivals in each hour, relative to the night's. */
static const uint8_t hourly[][HOURS] = {
    [SHAPE_FLAT] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
    [SHAPE_NORMAL] = {1, 1, 1, 1, 1, 1, 1, 2, 27, 29, 21, 20, 27, 26, 20, 21, 28, 27, 2, 1, 1, 1, 1, 1},
    [SHAPE_PEAKY] = {1, 1, 1, 1, 1, 1, 1, 2, 20, 42, 36, 20, 40, 22, 20, 66, 22, 18, 2, 1, 1, 1, 1, 1},
};

typedef struct KindProfile {
    double median_seconds, chance;
} KindProfile;

/* Each kind has its own stretch of the range, so that every seed gives short and long jobs, and much the same
 * load. The shuffle keeps a name from telling which. */
static void draw_kinds(Random *random, KindProfile kinds[KINDS]) {
    for (uint32_t i = 0; i < KINDS; i++) {
        double place = (i + random_unit(random)) / KINDS;
        kinds[i].median_seconds =
            SHORTEST_KIND_SECONDS * pow(LONGEST_KIND_SECONDS / SHORTEST_KIND_SECONDS, place);
        kinds[i].chance = random_between(random, 0.55, 0.92);
        uint32_t other = random_below(random, i + 1);
        KindProfile drawn = kinds[i];
        kinds[i] = kinds[other];
        kinds[other] = drawn;
    }
}

/* The second by which this share of the day's users has arrived. */
static double arrival_seconds(Shape shape, double share) {
    const uint8_t *weights = hourly[shape];
    double rest = 0;
    for (int hour = 0; hour < HOURS; hour++)
        rest += weights[hour] * share;
    int hour = 0;
    for (; hour < HOURS - 1 && rest >= weights[hour]; hour++)
        rest -= weights[hour];
    return (hour + rest / weights[hour]) * 3600;
}

static double draw_step(Random *random, double mean, double deviation) {
    return fmax(STEP_SECONDS_MIN, random_normal(random, mean, deviation));
}

static usec_t whole_msec(double seconds) {
    return llround(seconds * 1000) * USEC_PER_MSEC;
}

static usec_t draw_runtime(Random *random, const DayOptions *day_options, const KindProfile *kind) {
    double runtime = kind->median_seconds * exp(random_normal(random, 0, RUNTIME_SPREAD));
    return MAX(USEC_PER_MSEC, whole_msec(runtime * day_options->runtime_scale));
}

/* Every job takes the same draws whatever the options, so that each changes only what it names. */
static TraceJob draw_job(Random *random, const DayOptions *day_options, const KindProfile *kind,
                         double submit) {
    double stretch = (double)day_options->day_usec / (double)USEC_PER_DAY;
    double near = submit + draw_step(random, 180, 80), turn = near + draw_step(random, 90, 40);
    double stay = draw_step(random, random_between(random, 60, 540), 60);
    usec_t run_usec = draw_runtime(random, day_options, kind);
    bool needed = random_unit(random) < kind->chance;

    TraceJob job = TRACE_JOB_INIT;
    job.terms.submitted_at = whole_msec(submit * stretch);
    job.near_at = whole_msec(near * stretch);
    job.in_at = needed ? whole_msec(turn * stretch) : USEC_NEVER;
    job.closed_at = whole_msec((needed ? turn + stay : turn) * stretch);
    job.run_usec = run_usec;
    return job;
}

static int add_job(Trace *trace, TraceJob job, uint32_t kind, Error *error) {
    CLEANUP(freep) char *name = string_format("k%u", kind);
    job.kind = name;
    job.line = (uint32_t)trace->count;
    return trace_add(trace, job, error);
}

/* The newest job waits for those with the ids from `first` to `last`. */
static void wait_for(Trace *trace, size_t first, size_t last) {
    CLEANUP(strv_clear) Strv ids = {};
    for (size_t id = first; id <= last; id++)
        strv_push_owned(&ids, string_format("%zu", id));
    CLEANUP(freep) char *text = strv_join(&ids, " ");
    trace_add_after(trace, text, false);
}

/* The jobs of a request after its first, whose window they share. */
static int add_other_jobs(Random *random, const DayOptions *day_options, const KindProfile kinds[KINDS],
                          TraceJob job, Trace *trace, Error *error) {
    size_t first = trace->count, last = first + random_below(random, (uint32_t)day_options->request_jobs);
    for (size_t id = first + 1; id <= last; id++) {
        uint32_t profile = random_below(random, KINDS), blind = random_below(random, KINDS);
        job.run_usec = draw_runtime(random, day_options, &kinds[profile]);
        int r = add_job(trace, job, day_options->blind_kinds ? blind : profile, error);
        if (r < 0)
            return r;
        if (day_options->dependencies && id == last && id > first + 1)
            wait_for(trace, first + 1, last - 1);
        else if (day_options->dependencies)
            wait_for(trace, first, first);
    }
    return 0;
}

int generate_day(const DayOptions *day_options, Trace *trace, Error *error) {
    Random random = {(uint64_t)day_options->seed};
    /* Draws of their own, so that the users and their first jobs are those of the day without other jobs. */
    Random others = {~random.state};
    KindProfile kinds[KINDS];
    draw_kinds(&random, kinds);

    double later = 1; /* the share of the day's arrivals still to come */
    for (int64_t i = 0; i < day_options->users; i++) {
        /* The least of the remaining uniform draws, so that they come out in order. */
        later *= pow(1 - random_unit(&random), 1 / (double)(day_options->users - i));
        uint32_t profile = random_below(&random, KINDS), blind = random_below(&random, KINDS);
        TraceJob job =
            draw_job(&random, day_options, &kinds[profile], arrival_seconds(day_options->shape, 1 - later));
        CLEANUP(freep) char *user = string_format("u%d", (int)i + 1);
        job.user = user;
        int r = add_job(trace, job, day_options->blind_kinds ? blind : profile, error);
        if (r >= 0)
            r = add_other_jobs(&others, day_options, kinds, job, trace, error);
        if (r < 0)
            return r;
    }
    return trace_finish(trace, error);
}
