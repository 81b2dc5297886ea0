#include "sim/report.h"

#include <math.h>

#include "analysis/chart.h"
#include "base/text.h"
#include "format/json.h"
#include "format/table.h"
#include "format/units.h"

typedef struct Column {
    const char *title;
    Measure measure;
    int spare;
} Column;

static const Column with_requests[] = {
    {"SERVED", MEASURE_SERVED},         {"OF REQUESTS", MEASURE_SERVED_RATE},
    {"USEFUL JOBS", MEASURE_USEFUL, 3}, {"OF NEEDED", MEASURE_USEFUL_RATE},
    {"OF LONG", MEASURE_LONG_RATE, 6},  {"WASTED CPU", MEASURE_WASTED, 4},
    {"BUSY", MEASURE_UTILISATION, 2},   {"PREEMPTED", MEASURE_PREEMPTIONS, 1},
};

/* Where each request is one job, those served are the useful jobs. */
static const Column with_windows[] = {
    {"USEFUL", MEASURE_USEFUL},        {"OF NEEDED", MEASURE_USEFUL_RATE},
    {"OF LONG", MEASURE_LONG_RATE, 6}, {"VIOLATED", MEASURE_VIOLATED, 3},
    {"READY", MEASURE_READY, 5},       {"WASTED CPU", MEASURE_WASTED, 4},
    {"BUSY", MEASURE_UTILISATION, 2},  {"PREEMPTED", MEASURE_PREEMPTIONS, 1},
};

/* Plain jobs are never late, so times tell policies apart. */
static const Column all_plain[] = {
    {"TURNAROUND", MEASURE_TURNAROUND}, {"WAITING", MEASURE_WAITING},
    {"RESPONSE", MEASURE_RESPONSE},     {"LONGEST WAIT", MEASURE_MAX_WAITING, 3},
    {"BUSY", MEASURE_UTILISATION, 2},   {"PREEMPTED", MEASURE_PREEMPTIONS, 1},
};

static json_t *run_to_json(const Run *run) {
    json_t *object = json_object();
    json_put_bytes(object, "policy", run->policy->name);
    json_object_set_new(object, "cpus", json_integer(run->machine.cpus));
    if (run->machine.hosts.count > 0)
        json_object_set_new(object, "hosts", json_integer(run->machine.hosts.count));
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        double value = run->measures[i];
        json_t *number = measure_types[i].unit == UNIT_COUNT ? json_integer(llround(value))
                                                             : json_real(round(value * 1e6) / 1e6);
        json_object_set_new(object, measure_types[i].key, number ?: json_null());
    }
    return object;
}

void report_json(const Study *study, FILE *out) {
    json_auto_t *runs = json_array();
    for (size_t i = 0; i < study->run_count; i++)
        json_array_append_new(runs, run_to_json(&study->runs[i]));
    json_dumpf(study->run_count == 1 ? json_array_get(runs, 0) : runs, out,
               JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    fputc('\n', out);
}

static void add_measure(Table *table, Colour colour, Measure measure, double value) {
    if (isnan(value))
        table_add(table, colour, NULL);
    else if (measure_types[measure].unit == UNIT_COUNT)
        table_add_format(table, colour, "%.0f", value);
    else if (measure_types[measure].unit == UNIT_SHARE)
        table_add_format(table, colour, "%.1f%%", 100 * value);
    else if (value < 100)
        table_add_format(table, colour, "%.3gs", value);
    else if (value < 3600)
        table_add_format(table, colour, "%.0fs", value);
    else
        table_add_format(table, colour, "%.1fh", value / 3600);
}

/* Whether no policy does better at this CPU count, by the table's first measure. */
static bool is_best(const Study *study, size_t index, Measure measure) {
    double sign = measure == MEASURE_TURNAROUND ? -1 : 1;
    const Run *peers = &study->runs[index - index % study->policy_count];
    for (size_t i = 0; i < study->policy_count; i++)
        if (sign * peers[i].measures[measure] > sign * study->runs[index].measures[measure])
            return false;
    return study->policy_count > 1;
}

static size_t count_windows(const Trace *trace) {
    size_t count = 0;
    for (size_t i = 0; i < trace->count; i++)
        count += trace->jobs[i].user != NULL;
    return count;
}

void report_table(const Study *study, FILE *out) {
    _Static_assert(sizeof with_requests == sizeof with_windows, "they share a count");
    size_t windows = count_windows(&study->trace);
    bool requests = windows > study->trace.request_count;
    const Column *shown = requests ? with_requests : windows ? with_windows : all_plain;
    size_t count = windows ? COUNT_OF(with_windows) : COUNT_OF(all_plain);
    TableColumn columns[2 + COUNT_OF(with_windows)] = {{"CPUS", .right = true}, {"POLICY", .shrinks = true}};
    for (size_t k = 0; k < count; k++)
        columns[2 + k] = (TableColumn){shown[k].title, .right = true, .spare = shown[k].spare};

    CLEANUP(table_freep) Table *table = table_new(columns, 2 + count);
    for (size_t i = 0; i < study->run_count; i++) {
        const Run *run = &study->runs[i];
        Colour colour = is_best(study, i, shown[0].measure) ? COLOUR_GREEN : COLOUR_NONE;
        table_add_format(table, COLOUR_NONE, "%u", run->machine.cpus);
        table_add(table, colour, run->policy->name);
        for (size_t k = 0; k < count; k++)
            add_measure(table, k == 0 ? colour : COLOUR_NONE, shown[k].measure,
                        run->measures[shown[k].measure]);
    }

    CLEANUP(freep) char *title = text_printable(study->title);
    fprintf(out, "Simulated: %s, %zu job%s", title, study->trace.count, study->trace.count == 1 ? "" : "s");
    if (windows)
        fprintf(out, ", %.0f needed", study->runs[0].measures[MEASURE_NEEDED]);
    double asked = study->runs[0].measures[MEASURE_REQUESTS];
    if (requests)
        fprintf(out, " by %.0f request%s", asked, asked == 1 ? "" : "s");
    int hosts = (int)study->runs[0].machine.hosts.count;
    if (hosts > 0)
        fprintf(out, ", on %d host%s", hosts, hosts == 1 ? "" : "s");
    fputs("\n\n", out);
    table_print(table, table_style_of(out), out);
}

/* A line for each policy; at a single CPU count, a bar. */
void report_chart(const Study *study, Measure measure, FILE *out) {
    const MeasureType *type = &measure_types[measure];
    size_t count = study->run_count / study->policy_count;
    CLEANUP(freep) ChartPoint *points = NEW_ARRAY(ChartPoint, study->run_count);
    CLEANUP(freep) ChartSeries *series = NEW_ARRAY(ChartSeries, study->policy_count);
    for (size_t p = 0; p < study->policy_count; p++) {
        series[p] = (ChartSeries){study->policies[p].name, &points[p * count], count};
        for (size_t i = 0; i < count; i++) {
            const Run *run = &study->runs[i * study->policy_count + p];
            points[p * count + i] = (ChartPoint){run->machine.cpus, run->measures[measure]};
        }
    }
    CLEANUP(freep) char *title = string_format("Simulated: %s", study->title);
    CLEANUP(freep) char *label = string_format("%s%s", type->title, type->unit == UNIT_SECONDS ? " (s)" : "");
    CLEANUP(freep) char *group = string_format("%u", study->runs[0].machine.cpus);
    Chart chart = {.style = count > 1 ? CHART_LINES : CHART_BARS,
                   .title = title,
                   .x_label = "CPUs",
                   .y_label = label,
                   .y_percent = type->unit == UNIT_SHARE,
                   .series = series,
                   .series_count = study->policy_count,
                   .groups = (const char *[]){group},
                   .group_count = count == 1};
    chart_write(&chart, out);
}
