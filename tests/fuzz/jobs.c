/* Jobs, batches, templates and workflows, and the rest that comes as JSON. */
#include "base/text.h"
#include "format/array.h"
#include "format/batch_order.h"
#include "format/batchfile.h"
#include "format/directives.h"
#include "format/job_report.h"
#include "format/kind.h"
#include "format/last_line.h"
#include "format/occurrence.h"
#include "format/origin.h"
#include "format/shell.h"
#include "format/template.h"
#include "format/workflow.h"
#include "fuzz.h"

/* What the command prints is what the agent reads, and stores. */
static void require_round_trip(const Spec *spec) {
    json_auto_t *object = spec_to_json(spec);
    CLEANUP(freep) char *line = json_print(object), *kind = kind_of(spec), *words = shell_quote(&spec->argv);
    CLEANUP(spec_clear) Spec again = SPEC_INIT;
    REQUIRE(spec_parse(&again, line, strlen(line), &error) >= 0);
    json_auto_t *object_again = spec_to_json(&again);
    REQUIRE(json_equal(object, object_again));
    REQUIRE(kind && !strpbrk(words, "\033\r\n"));
}

static void fuzz_spec(const char *text, size_t size) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (accepted(spec_parse(&spec, text, size, &error)))
        require_round_trip(&spec);
}

static Spec model_spec(void) {
    Spec spec = SPEC_INIT;
    strv_push(&spec.argv, "gzip");
    strv_push(&spec.argv, EACH_PLACE);
    return spec;
}

/* Each line is an option's name, a space and its value. */
static void fuzz_options(const char *text, size_t size) {
    CLEANUP(strv_clear) Strv lines = lines_of(text, 1);
    CLEANUP(spec_clear) Spec spec = model_spec();
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i];
        const char *name = strsep(&value, " ");
        const SpecOption *option;
        for (size_t k = 0; (option = spec_option(k)); k++)
            if (streq(option->name, name) &&
                !accepted(spec_set_option(&spec, name, option->value ? value ?: "" : NULL, &error)))
                return;
    }
    if (accepted(spec_check(&spec, &error)))
        require_round_trip(&spec);
}

static void require_jobs(const char *converted, int count) {
    CLEANUP(strv_clear) Strv lines = lines_of(converted, 0);
    for (size_t i = 0; i < lines.count; i++) {
        CLEANUP(spec_clear) Spec spec = SPEC_INIT;
        if (*lines.items[i])
            REQUIRE(count-- > 0 && spec_parse(&spec, lines.items[i], strlen(lines.items[i]), &error) >= 0);
    }
    REQUIRE(count == 0);
}

static void fuzz_batch(const char *text, size_t size) {
    CLEANUP(freep) char *converted = NULL;
    int count = batchfile_convert(text, size, &SPEC_INIT, NULL, &converted, &error);
    if (accepted(count))
        require_jobs(converted, count);
}

static int allow_text(const char *text, size_t size, Error *unused) {
    return 0;
}

static int number_line(Spec *spec, void *userdata, JobId *ret, Error *unused) {
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        for (size_t i = 0; i < spec->after[kind].ids.count; i++)
            REQUIRE(spec->after[kind].ids.items[i] > 0);
    *ret = ++*(JobId *)userdata;
    return 0;
}

/* Each line is accepted once, and after those that it names. */
static void fuzz_named_lines(const char *text, size_t size) {
    CLEANUP(job_ids_clear) JobIds ids = {};
    JobId last = 0;
    if (!accepted(batch_read(&(BatchReader){100, 1000, allow_text, number_line, &last}, text, &ids, &error)))
        return;
    job_ids_sort(&ids);
    REQUIRE(ids.count == last);
}

static void fuzz_array(const char *text, size_t size) {
    CLEANUP(index_set_clear) IndexSet set = {}, again = {};
    if (!accepted(array_parse(text, &set, &(int64_t){0}, &error)) || set.count == 0)
        return;
    CLEANUP(freep) char *printed = index_set_format(&set);
    REQUIRE(index_set_parse(printed, &again, &error) >= 0 && again.count == set.count);
    for (size_t i = 0; i < set.count; i += 1 + set.count / 50)
        REQUIRE(index_set_find(&again, index_set_at(&set, i)) == (int64_t)i);
}

static void fuzz_each(const char *text, size_t size) {
    CLEANUP(spec_clear) Spec model = model_spec();
    CLEANUP(freep) char *converted = NULL;
    int count = batchfile_each(&(ItemList){text, size, size % 2}, &model, &converted, &error);
    if (accepted(count))
        require_jobs(converted, count);
}

/* A template, with the values to fill it under "given". */
static void fuzz_template(const char *text, size_t size) {
    json_auto_t *object = NULL;
    if (!accepted(json_parse_object(text, size, &object, &error)))
        return;
    json_auto_t *given = json_incref(json_object_get(object, "given"));
    json_object_del(object, "given");
    CLEANUP(template_clear) Template template = {};
    if (accepted(template_read(&template, object, &error)) &&
        accepted(template_fill(&template, given, &error)))
        require_round_trip(&template.spec);
}

static void fuzz_workflow(const char *text, size_t size) {
    static const PoolRate pools[] = {{"slow", 0.5, 1}, {"fast", 2, 5}};
    CLEANUP(workflow_file_clear) WorkflowFile file = {};
    if (!accepted(workflow_file_parse(text, size, &file, &error)))
        return;
    CLEANUP(plan_problem_clear) PlanProblem problem = workflow_file_problem(&file, pools, COUNT_OF(pools));
    REQUIRE(workflow_least(&problem, LIMIT_BUDGET) >= 0 && workflow_least(&problem, LIMIT_DEADLINE) >= 0);
}

static void fuzz_origin(const char *text, size_t size) {
    CLEANUP(origin_clear) Origin origin = {}, again = {};
    if (!accepted(origin_parse(text, &origin, &error)))
        return;
    json_auto_t *object = origin_to_json(&origin);
    CLEANUP(freep) char *line = json_print(object);
    REQUIRE(origin_parse(line, &again, &error) >= 0);
    json_auto_t *object_again = origin_to_json(&again);
    REQUIRE(json_equal(object, object_again));
}

static void fuzz_report(const char *text, size_t size) {
    json_auto_t *list = json_loadb(text, size, 0, NULL);
    CLEANUP(occurrences_clear) Occurrences occurrences = {};
    if (occurrences_from_report(list, &occurrences) < 0)
        return;
    json_auto_t *again = occurrences_to_report(&occurrences);
    REQUIRE(json_equal(list, again));
}

static void fuzz_bytes(const char *text, size_t size) {
    CLEANUP(freep) char *encoded = base64_encode(text, size), *decoded = NULL, *guess = NULL, *read = NULL;
    size_t decoded_size;
    REQUIRE(base64_decode(encoded, &decoded, &decoded_size) >= 0 && decoded_size == size);
    REQUIRE(memcmp(decoded, text, size) == 0);
    base64_decode(text, &guess, &decoded_size);

    json_auto_t *object = json_object(), *again = NULL;
    json_put_bytes(object, "key", text);
    CLEANUP(freep) char *line = json_print(object);
    REQUIRE(json_parse_object(line, strlen(line), &again, &error) >= 0);
    REQUIRE(json_get_bytes(again, "key", &read, &error) == 1 && streq(read, text));
}

/* What sbatch would take for a directive, `nigh submit` must see too. */
static void fuzz_directives(const char *text, size_t size) {
    CLEANUP(strv_clear) Strv words = {};
    accepted(directives_check_script(text, size, &error));
    size_t line = directives_find(text, size, DIRECTIVE_MARK);
    if (accepted(directives_read(text, size, &words, &error)))
        REQUIRE(words.count == 0 || line > 0);
    for (size_t i = 0; i < words.count; i++)
        REQUIRE(!strpbrk(words.items[i], "\r\n"));
}

static void fuzz_progress(const char *text, size_t size) {
    LastLine whole = {}, bytewise = {};
    last_line_feed(&whole, text, size);
    for (size_t i = 0; i < size; i++)
        last_line_feed(&bytewise, text + i, 1);
    last_line_end(&whole);
    last_line_end(&bytewise);
    JobReport report = job_report_parse(whole.text, 0), again = job_report_parse(bytewise.text, 0);
    REQUIRE(report.fraction == again.fraction && streq(report.text, again.text));
    REQUIRE(report.fraction == NO_FRACTION || (report.fraction >= 0 && report.fraction <= 1));
    REQUIRE(text_check(report.text, &error) >= 0 && !strpbrk(report.text, "\033\r\n"));
}

const Parser parsers[] = {{'s', fuzz_directives},  {'j', fuzz_spec},
                          {'-', fuzz_options},     {'b', fuzz_batch},
                          {'e', fuzz_each},        {'t', fuzz_template},
                          {'w', fuzz_workflow},    {'o', fuzz_origin},
                          {'r', fuzz_report},      {'y', fuzz_bytes},
                          {'n', fuzz_named_lines}, {'a', fuzz_array},
                          {'p', fuzz_progress},    {}};
