#include "cli/show.h"

#include <inttypes.h>

#include "cli/command.h"
#include "cli/record.h"
#include "cli/selector.h"
#include "format/output.h"
#include "format/report_text.h"
#include "format/spec.h"
#include "format/units.h"

typedef enum Shape {
    SHAPE_TEXT,
    SHAPE_COMMAND,
    SHAPE_NEED,
    SHAPE_NUMBER,
    SHAPE_NONZERO,
    SHAPE_SIGNED,
    SHAPE_SIGNAL,
    SHAPE_FLAG,
    SHAPE_IDS,
    SHAPE_MOMENT,
    SHAPE_DURATION,
    SHAPE_SIZE,
    SHAPE_NONZERO_SIZE,
} Shape;

typedef struct Fact {
    const char *label, *key;
    Shape shape;
} Fact;

static const Fact state_facts[] = {
    {"Job", "id", SHAPE_NUMBER},
    {"State", "state"},
    {"Reason", "reason"},
};

static const Fact job_facts[] = {
    {"Exit code", "exit_code", SHAPE_NUMBER},
    {"Signal", "signal", SHAPE_SIGNAL},
    {"Output cut", "log_cut_bytes", SHAPE_NONZERO_SIZE},
    {"Strays ended", "stray_processes", SHAPE_NONZERO},
    {"Paused", "paused", SHAPE_FLAG},
    {"Command", "argv", SHAPE_COMMAND},
};

static const Fact progress_facts[] = {
    {"Proximity", "proximity"},
    {"Need", "need_from", SHAPE_NEED},
    {"Weight", "weight", SHAPE_NUMBER},
    {"Attempt", "attempt", SHAPE_NONZERO},
    {"Retry at", "retry_at", SHAPE_MOMENT},
    {"PID", "pid", SHAPE_NUMBER},
    {"Cgroup", "cgroup"},
    {"Submitted", "submitted_at", SHAPE_MOMENT},
    {"Started", "started_at", SHAPE_MOMENT},
    {"Ended", "ended_at", SHAPE_MOMENT},
    {"Run time", "run_s", SHAPE_DURATION},
    {"Frozen time", "frozen_s", SHAPE_DURATION},
    {"Justice", "justice", SHAPE_SIGNED},
};

static const Fact usage_facts[] = {
    {"CPU time", "cpu_s", SHAPE_DURATION},
    {"CPU wait", "wait_s", SHAPE_DURATION},
    {"Peak memory", "memory_peak_bytes", SHAPE_SIZE},
    {"Disk I/O", "io_bytes", SHAPE_SIZE},
    {"Received", "net_rx_bytes", SHAPE_SIZE},
    {"Sent", "net_tx_bytes", SHAPE_SIZE},
    {"Measured by", "source"},
};

static char *local_moment(usec_t wall) {
    char text[64];
    strftime(text, sizeof(text), "%F %T %Z", localtime_r(&(time_t){wall / USEC_PER_SEC}, &(struct tm){}));
    return wall > 0 ? string_copy(text) : NULL;
}

/* NULL if there is nothing to say. */
static char *fact_text(const Fact *fact, const json_t *object) {
    const json_t *value = json_object_get(object, fact->key);
    if (!value || json_is_null(value))
        return NULL;
    int64_t number = json_integer_value(value);
    char *bytes = NULL;
    switch (fact->shape) {
    case SHAPE_TEXT:
        json_get_bytes(object, fact->key, &bytes, &(Error){});
        return bytes;
    case SHAPE_COMMAND:
        return record_command(object);
    case SHAPE_NEED:
        return string_format("%s (%s)", record_text(object, "need") ?: "", json_string_value(value) ?: "");
    case SHAPE_NUMBER:
    case SHAPE_NONZERO:
        return number != 0 || fact->shape == SHAPE_NUMBER ? json_print(value) : NULL;
    case SHAPE_SIGNED:
        return string_format("%+.2f", json_number_value(value));
    case SHAPE_SIGNAL:
        return string_format("%" PRId64 " (%s)", number, strsignal((int)number));
    case SHAPE_FLAG:
        return string_copy(json_is_true(value) ? "yes" : NULL);
    case SHAPE_IDS:
        return record_numbers(value);
    case SHAPE_MOMENT:
        return local_moment(record_moment(object, fact->key));
    case SHAPE_DURATION:
        return string_copy(record_duration(object, fact->key).text);
    case SHAPE_SIZE:
    case SHAPE_NONZERO_SIZE:
        return number != 0 || fact->shape == SHAPE_SIZE ? string_copy(record_size(object, fact->key).text)
                                                        : NULL;
    }
    return NULL;
}

static void print_facts(const Fact *facts, size_t count, const json_t *object) {
    for (size_t i = 0; i < count; i++) {
        CLEANUP(freep) char *text = fact_text(&facts[i], object);
        output_fact(facts[i].label, text);
    }
}

/* Those that name files stand beside the command. */
static void print_options(const json_t *record, bool paths) {
    static const Shape shapes[SPEC_TYPE_CLASS + 1] = {
        [SPEC_TYPE_INTEGER] = SHAPE_NONZERO,   [SPEC_TYPE_SIZE] = SHAPE_SIZE,
        [SPEC_TYPE_DURATION] = SHAPE_DURATION, [SPEC_TYPE_MOMENT] = SHAPE_MOMENT,
        [SPEC_TYPE_IDS] = SHAPE_IDS,           [SPEC_TYPE_FLAG] = SHAPE_FLAG};
    const SpecOption *option;
    bool is_service = record_text(record, "service");
    for (size_t i = 0; (option = spec_option(i)); i++)
        if (option->label && (option->type == SPEC_TYPE_PATH) == paths &&
            !(is_service && option->use == SPEC_USE_JOB))
            print_facts(&(Fact){option->label, option->record_key, shapes[option->type]}, 1, record);
}

static void print_conditions(const json_t *conditions) {
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *condition = json_array_get(conditions, i);
        const char *when = record_text(condition, "when"), *proximity = record_text(condition, "proximity");
        if (proximity)
            output_fact_format("When", "%s (%s: %s)", when, proximity, record_text(condition, "reason"));
        else
            output_fact("When", when);
    }
}

static void print_resources(const json_t *record) {
    const char *name;
    json_t *count;
    json_object_foreach (json_object_get(record, "resources"), name, count) {
        CLEANUP(freep)
        char *indices = record_numbers(json_object_get(json_object_get(record, "resource_indices"), name));
        if (indices)
            output_fact_format("Resource", "%s=%lld (index %s)", name, json_integer_value(count), indices);
        else
            output_fact_format("Resource", "%s=%lld", name, json_integer_value(count));
    }
}

static void print_cleanup(const json_t *outcome) {
    const char *state = record_text(outcome, "state"), *reason = record_text(outcome, "reason");
    if (reason)
        output_fact_format("Cleanup state", "%s (%s)", state, reason);
    else
        output_fact("Cleanup state", state);
}

static void print_sockets(const json_t *record) {
    const json_t *addresses = json_object_get(record, "listen");
    for (size_t i = 0; i < json_array_size(addresses); i++)
        output_fact("Socket", json_string_value(json_array_get(addresses, i)));
}

void show_moment(const char *label, const json_t *object, const char *key) {
    print_facts(&(Fact){label, key, SHAPE_MOMENT}, 1, object);
}

void show_details(const json_t *record) {
    CLEANUP(freep) char *report = report_describe(record);
    CLEANUP(freep) char *host = record_host(record);
    output_fact("Host", host);
    output_fact("Progress", report);
    show_moment("Reported", json_object_get(record, "progress"), "at");
    print_facts(job_facts, COUNT_OF(job_facts), record);
    print_options(record, true);
    output_fact("User", record_text(record, "user"));
    print_options(record, false);
    print_facts(progress_facts, COUNT_OF(progress_facts), record);
    if (record_flag(record, "several_pools"))
        output_fact("Pool", record_text(record, "pool"));
    if (record_integer(record, "price") > 0 || record_integer(record, "charge") > 0)
        output_fact_format("Charge", "%" PRId64 " credits, at %" PRId64 " a CPU second",
                           record_integer(record, "charge"), record_integer(record, "price"));
    print_resources(record);
    print_sockets(record);
    if (json_is_integer(json_object_get(record, "result_bytes")))
        output_fact("Kept copy", format_size(record_integer(record, "result_bytes")).text);
    if (record_text(record, "result_error"))
        output_fact_format("Kept copy", "no (%s)", record_text(record, "result_error"));
    print_cleanup(json_object_get(record, "cleanup_outcome"));
    print_conditions(json_object_get(record, "conditions"));
    print_facts(usage_facts, COUNT_OF(usage_facts), json_object_get(record, "usage"));
}

static void print_array(const json_t *record) {
    const json_t *tasks = json_object_get(record, "tasks");
    output_fact_format("Array", "%" PRId64, record_integer(record, "id"));
    output_fact("State", record_text(record, "state"));
    output_fact_format("Tasks", "%" PRId64 " (%s)", record_integer(tasks, "count"),
                       record_text(record, "reason"));
    output_fact("Indices", record_text(tasks, "indices"));
    print_facts(&(Fact){"At once", "running_max", SHAPE_NUMBER}, 1, tasks);
    show_details(record);
}

static int show(Invocation *invocation) {
    json_auto_t *request = NULL, *record = NULL;
    Error error;
    int status = select_one(invocation, &request);
    if (status != EXIT_SUCCESS)
        return status;
    if (client_call(&invocation->client, "Show", request, &record, &error) < 0)
        return fail(&error);
    record_add_user(record);
    if (invocation->json) {
        output_json(record);
    } else if (json_object_get(record, "tasks")) {
        print_array(record);
    } else {
        print_facts(state_facts, COUNT_OF(state_facts), record);
        output_fact("Service", record_text(record, "service"));
        if (record_integer(record, "array") > 0)
            output_fact_format("Task", "%" PRId64 "_%" PRId64, record_integer(record, "array"),
                               record_integer(record, "array_index"));
        show_details(record);
    }
    return EXIT_SUCCESS;
}

const Command show_command = {
    .name = "show",
    .arguments = "[ID]",
    .summary = "Show a job's state, settings and measured usage",
    .details = "The default is your latest job.\n",
    .examples = "nigh show 7\n"
                "nigh show 7 --json | jq .usage.cpu_s\n",
    .max_words = 1,
    .run = show,
};
