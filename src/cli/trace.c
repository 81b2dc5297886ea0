/* nigh trace: the kept jobs, as the simulator reads them. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/record.h"
#include "format/csv.h"
#include "format/ids.h"
#include "format/membership.h"
#include "format/output.h"
#include "format/spec.h"

#define RUNTIME_LEAST_S 0.001
/* Once so many tasks stand for arrays that jobs come after, only an array's last one does. */
#define TASKS_NAMED_MAX 2000000

typedef struct Row {
    int64_t id, uid, cpus, priority, sla;
    int64_t array;
    char *subject, *kind;
    usec_t submit, begin, near, in, closed; /* on the wall clock; 0 for never */
    JobIds after, after_any;
    double runtime_s;
    bool complete; /* otherwise the run time is only what it has had */
} Row;

typedef struct Export {
    usec_t from, began;
    JobIds ids; /* of the rows, which rise */
    Row *rows;
    size_t count, tasks_named;
} Export;

static void export_clear(Export *export) {
    for (size_t i = 0; i < export->count; i++) {
        free(export->rows[i].subject);
        free(export->rows[i].kind);
        job_ids_clear(&export->rows[i].after);
        job_ids_clear(&export->rows[i].after_any);
    }
    job_ids_clear(&export->ids);
    free(export->rows);
}

/* How long it would hold its slots with the CPUs to itself. */
static double runtime_of(const json_t *record) {
    const json_t *usage = json_object_get(record, "usage");
    double unhindered = json_number_value(json_object_get(record, "run_s")) -
                        json_number_value(json_object_get(usage, "wait_s"));
    double computing =
        json_number_value(json_object_get(usage, "cpu_s")) / (double)record_integer(record, "cpus");
    return MAX(MAX(unhindered, computing), RUNTIME_LEAST_S);
}

/* The place of the first row that is past that job or array. */
static size_t rows_through(const Export *export, int64_t id) {
    size_t low = 0, high = export->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((export->rows[middle].array ?: export->rows[middle].id) <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_tasks(Export *export, int64_t array, JobIds *ids) {
    size_t first = rows_through(export, array - 1), end = rows_through(export, array);
    if (first < end && (export->tasks_named += end - first) > TASKS_NAMED_MAX)
        first = end - 1;
    for (; first < end; first++)
        job_ids_push(ids, (JobId) export->rows[first].id);
}

/* Without the jobs that are not in the trace: those from before --last, and those that are no longer kept. */
static JobIds dependencies_of(Export *export, const json_t *record, const char *const *keys) {
    JobIds kept = {};
    for (; *keys; keys++) {
        const json_t *all = json_object_get(record, *keys);
        for (size_t i = 0; i < json_array_size(all); i++) {
            int64_t id = json_integer_value(json_array_get(all, i));
            if (job_ids_find(&export->ids, (JobId)id))
                job_ids_push(&kept, (JobId)id);
            else
                add_tasks(export, id, &kept);
        }
    }
    return kept;
}

static void add_row(json_t *record, void *userdata) {
    Export *export = userdata;
    if (record_moment(record, "submitted_at") < export->from || record_text(record, "service"))
        return;
    /* One that has not reached its start time has been no load. */
    usec_t begin = record_moment(record, "begin_at");
    if (!record_text(record, "started_at") && begin > (record_moment(record, "ended_at") ?: export->began))
        return;
    const char *subject = record_text(record, "for");
    if (!subject && json_array_size(json_object_get(record, "when")) > 0)
        subject = SPEC_OWN_SUBJECT;
    Row row = {
        .id = record_integer(record, "id"),
        .uid = record_integer(record, "uid"),
        .array = record_integer(record, "array"),
        .cpus = record_integer(record, "cpus"),
        .priority = record_integer(record, "priority"),
        .sla = record_integer(record, "sla"),
        .subject = string_copy(subject ?: ""),
        .kind = string_copy(record_text(record, "kind") ?: ""),
        .submit = record_moment(record, "submitted_at"),
        .begin = MIN(begin, record_moment(record, "started_at") ?: begin),
        .near = record_moment(record, "near_at"),
        .in = record_moment(record, "in_at"),
        .closed = subject ? record_moment(record, "closed_at") : 0,
        .after = dependencies_of(export, record, STRINGS("after")),
        .after_any = dependencies_of(export, record, STRINGS("after_any", "after_failure")),
        .runtime_s = runtime_of(record),
        .complete = record_state(record) == JOB_DONE || record_state(record) == JOB_FAILED,
    };
    GROW(export->rows, export->count);
    export->rows[export->count++] = row;
    job_ids_push(&export->ids, (JobId)record_integer(record, "id"));
}

/* Open windows all close at one moment, later than any other, so that a subject's are a request of their own.
 * One that closed while the records were read counts as open, as the earlier records of its request say. */
static void close_open_windows(Export *export, usec_t now) {
    usec_t end = now;
    for (const Row *row = export->rows; row < export->rows + export->count; row++)
        end = MAX(MAX(end, row->submit), MAX(MAX(row->near, row->in), row->closed));
    for (Row *row = export->rows; row < export->rows + export->count; row++)
        if (*row->subject && (row->closed == 0 || (row->closed > export->began && row->closed <= now)))
            row->closed = end + USEC_PER_MSEC;
}

/* The wall clock may have been set back, but no job is submitted before one that it waits for. A fleet's ids
 * follow the local ones, whenever they were given. */
static void keep_order(Export *export) {
    for (size_t i = 1; i < export->count; i++)
        if (id_is_fleets(export->ids.items[i]) == id_is_fleets(export->ids.items[i - 1]))
            export->rows[i].submit = MAX(export->rows[i].submit, export->rows[i - 1].submit);
}

static void follow_earlier(const Export *export, Row *row, const JobIds *earlier) {
    for (size_t i = 0; i < earlier->count; i++) {
        const JobId *place = job_ids_find(&export->ids, earlier->items[i]);
        row->submit = MAX(row->submit, export->rows[place - export->ids.items].submit);
    }
}

/* A trace has no start times, so a job arrives at its own, and not before a job that it waits for. */
static void apply_start_times(Export *export) {
    for (Row *row = export->rows; row < export->rows + export->count; row++) {
        row->submit = MAX(row->submit, row->begin);
        follow_earlier(export, row, &row->after);
        follow_earlier(export, row, &row->after_any);
    }
}

static int compare_kinds(const Row *a, const Row *b) {
    return COMPARE(a->uid, b->uid) ?: strcmp(a->kind, b->kind);
}

static int by_kind_then_longest(const void *first, const void *second) {
    const Row *a = first, *b = second;
    return compare_kinds(a, b) ?: COMPARE(b->runtime_s, a->runtime_s);
}

static int by_id(const void *a, const void *b) {
    return COMPARE(((const Row *)a)->id, ((const Row *)b)->id);
}

/* A job that did not finish gets the mean of the finished ones of its kind that ran longer than it has.
 * Returns how many did not finish. */
static size_t estimate_runtimes(Export *export) {
    size_t unfinished = 0, longer = 0;
    double sum = 0;
    qsort(export->rows, export->count, sizeof(Row), by_kind_then_longest);
    for (size_t i = 0; i < export->count; i++) {
        Row *row = &export->rows[i];
        if (i > 0 && compare_kinds(row - 1, row) != 0) {
            longer = 0;
            sum = 0;
        }
        unfinished += !row->complete;
        if (row->complete) {
            sum += row->runtime_s;
            longer++;
        } else if (longer > 0) {
            row->runtime_s = sum / (double)longer;
        }
    }
    qsort(export->rows, export->count, sizeof(Row), by_id);
    return unfinished;
}

/* The wall clock may have been set back between two of them. */
static void row_times(const Row *row, usec_t zero, double ret[4]) {
    usec_t times[] = {row->submit, row->near, row->in, row->closed}, latest = zero;
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        latest = MAX(latest, times[i]);
        ret[i] = times[i] > 0 ? usec_to_seconds(latest - zero) : -1;
    }
}

static void print_ids(const JobIds *ids) {
    const char *quote = ids->count > 1 ? "\"" : "";
    printf(",%s", quote);
    for (size_t i = 0; i < ids->count; i++)
        printf("%s%" PRIu64, i > 0 ? " " : "", ids->items[i]);
    fputs(quote, stdout);
}

static void print_csv(const Row *row, const double times[4]) {
    printf("%" PRId64 ",", row->id);
    csv_write_field(stdout, row->subject);
    putchar(',');
    csv_write_field(stdout, row->kind);
    for (size_t i = 0; i < 4; i++)
        if (times[i] < 0)
            putchar(',');
        else
            printf(",%.3f", times[i]);
    printf(",%.3f,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64, row->runtime_s, row->cpus, row->priority,
           row->sla, row->uid);
    print_ids(&row->after);
    print_ids(&row->after_any);
    putchar('\n');
}

static json_t *row_to_json(const Row *row, const double times[4]) {
    json_t *object =
        must(json_pack("{sI ss ss sf sI sI sI sI}", "id", (json_int_t)row->id, "user", row->subject, "kind",
                       row->kind, "runtime", row->runtime_s, "cpus", (json_int_t)row->cpus, "priority",
                       (json_int_t)row->priority, "sla", (json_int_t)row->sla, "uid", (json_int_t)row->uid));
    static const char *const keys[] = {"submit", "near", "in", "closed"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set_new(object, keys[i], times[i] < 0 ? json_null() : json_real(times[i]));
    json_object_set_new(object, "after", job_ids_to_json(&row->after));
    json_object_set_new(object, "after_any", job_ids_to_json(&row->after_any));
    return object;
}

static void print_rows(const Export *export, bool json) {
    json_auto_t *array = must(json_array());
    if (!json)
        puts("id,user,kind,submit,near,in,closed,runtime,cpus,priority,sla,uid,after,after_any");
    usec_t zero = USEC_NEVER;
    for (size_t i = 0; i < export->count; i++)
        zero = MIN(zero, export->rows[i].submit);
    for (size_t i = 0; i < export->count; i++) {
        double times[4];
        row_times(&export->rows[i], zero, times);
        if (json)
            json_array_append_new(array, row_to_json(&export->rows[i], times));
        else
            print_csv(&export->rows[i], times);
    }
    if (json)
        output_json(array);
}

static int trace(Invocation *invocation) {
    CLEANUP(export_clear) Export export = {.began = clock_usec(CLOCK_REALTIME)};
    json_auto_t *request = must(json_object());
    const char *last = invocation_option(invocation, "last");
    usec_t span_usec = export.began;
    Error error;
    if (last && parse_duration(last, &span_usec, &error) < 0)
        return refuse("--last: %s", error.message);
    export.from = export.began - span_usec;
    if (records_visit(&invocation->client, request, add_row, &export, &error) < 0)
        return fail(&error);
    keep_order(&export);
    apply_start_times(&export);
    close_open_windows(&export, clock_usec(CLOCK_REALTIME));
    size_t unfinished = export.count > 0 ? estimate_runtimes(&export) : 0;
    print_rows(&export, invocation->json);
    if (unfinished > 0)
        complain("%zu of %zu jobs did not finish, so their run times are estimates", unfinished,
                 export.count);
    return EXIT_SUCCESS;
}

const Command trace_command = {
    .name = "trace",
    .arguments = "[--last TIME]",
    .summary = "Print the job history as a trace for `nigh sim`",
    .options = OPTIONS({"last", "TIME", "only jobs submitted in the last TIME, such as 24h"}),
    .examples = "nigh trace --last 24h >day.csv\n"
                "nigh sim day.csv --cpus 8 --policy fifo,adaptive\n",
    .run = trace,
};
