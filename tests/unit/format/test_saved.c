/* Each kind of file, saved in each way, gives the clean file's result or a message that names the cause. */
#include <iconv.h>

#include "analysis/matrix.h"
#include "analysis/trace.h"
#include "format/batchfile.h"
#include "format/config.h"
#include "format/policy.h"
#include "format/workflow.h"
#include "parsing.h"

static Error error;

/* Prints what it has read. */
typedef int Reader(const char *text, size_t size, FILE *out);

static int read_trace(const char *text, size_t size, FILE *out) {
    CLEANUP(trace_clear) Trace trace = {};
    int r = trace_parse("t", text, size, &trace, &error);
    for (size_t i = 0; i < trace.count; i++)
        fprintf(out, "%s %g ", trace.jobs[i].kind, usec_to_seconds(trace.jobs[i].run_usec));
    return r;
}

static int read_matrix(const char *text, size_t size, FILE *out) {
    CLEANUP(named_matrix_clear) NamedMatrix named = {};
    int r = matrix_parse(text, size, 0, &named, &error);
    for (size_t i = 0; i < named.machines.count; i++)
        fprintf(out, "%s ", named.machines.items[i]);
    for (size_t i = 0; i < named.matrix.jobs * named.matrix.machines; i++)
        fprintf(out, "%g ", named.matrix.times[i]);
    return r;
}

static void print_jobs(char *lines, FILE *out) {
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        fputs(line, out);
    free(lines);
}

static int read_batch(const char *text, size_t size, FILE *out) {
    char *lines = NULL;
    int r = batchfile_convert(text, size, &SPEC_INIT, NULL, &lines, &error);
    print_jobs(lines, out);
    return r;
}

static int read_list(const char *text, size_t size, FILE *out) {
    char *lines = NULL;
    int r = batchfile_each(&(ItemList){text, size}, &SPEC_INIT, &lines, &error);
    print_jobs(lines, out);
    return r;
}

static int read_workflow(const char *text, size_t size, FILE *out) {
    CLEANUP(workflow_file_clear) WorkflowFile file = {};
    int r = workflow_file_parse(text, size, &file, &error);
    if (r >= 0)
        fprintf(out, "%s %g", file.name, usec_to_seconds(file.stages[0].tasks[0].size_usec));
    return r;
}

static int read_policy(const char *text, size_t size, FILE *out) {
    Policy policy = {};
    int r = policy_parse("p", text, size, &policy, &error);
    fprintf(out, "%s %g", policy.description, usec_to_seconds(policy.grace_usec));
    return r;
}

static int read_config(const char *text, size_t size, FILE *out) {
    CLEANUP(config_clear) Config config = config_defaults();
    int r = config_parse(&config, "c", text, size, &error);
    fprintf(out, "%s %g", config.state_dir ?: "", usec_to_seconds(config.stop_grace_usec));
    return r;
}

typedef enum Sort {
    TRACE,
    MATRIX,
    BATCH,
    LIST,
    WORKFLOW,
    POLICY,
    CONFIG,
} Sort;

static const struct {
    Reader *read;
    const char *text, *result;
} clean[] = {
    [TRACE] = {read_trace, "kind,submit,runtime\n\"a\",0,1.5\nb,1,2300\n", "a 1.5 b 2300 "},
    [MATRIX] = {read_matrix, "job,a,b\n\"Zoë\",2300,2300\ny,1.5,4\n", "a b 2300 2300 1.5 4 "},
    [BATCH] = {read_batch, "{\"argv\": [\"Zoë\"],\"timeout\": 1.5}\n{\"argv\": [\"b\"]}\n",
               "{\"argv\":[\"Zo\\u00EB\"],\"timeout\":1.5}{\"argv\":[\"b\"]}"},
    [LIST] = {read_list, "a\nb\n", "{\"argv\":[\"a\"]}{\"argv\":[\"b\"]}"},
    [WORKFLOW] = {read_workflow,
                  "{\"name\": \"Zoë\",\n\"stages\": [{\"tasks\": [{\"argv\": [\"a\"],\"size\": 1.5}]}]}\n",
                  "Zoë 1.5"},
    [POLICY] = {read_policy, "[policy]\ndescription = \"Zoë\"\norder = fifo\ngrace = 1.5\n", "Zoë 1.5"},
    [CONFIG] = {read_config, "[agent]\nstate-dir = \"/Zoë\"\nstop-grace = 1.5\n", "/Zoë 1.5"},
};

#define ALL (~0U)
#define TABLES (1U << TRACE | 1U << MATRIX)
#define JSON (1U << BATCH | 1U << WORKFLOW)
#define INI (1U << POLICY | 1U << CONFIG)

typedef struct Saving {
    unsigned sorts;
    const char *top;         /* goes before it */
    const char *swaps[3][2]; /* each is made throughout */
    const char *encoding;
    const char *cause; /* if it is refused */
} Saving;

static const Saving savings[] = {
    {ALL},
    {ALL, "\ufeff"},
    {ALL, "\ufeff", {{"\n", "\r\n"}}},
    {ALL, "\n", {{"\n", "\r\n\r\n"}}},
    {ALL, "", {{"\n", "\r"}}},
    {ALL, "", {{"\n", " \t\n"}}},
    {1U << LIST, "", {{"a\n", "a \n"}}, .cause = "line 1: ends in a space"},
    {ALL, "\ufeff", .encoding = "UTF-16LE", .cause = "UTF-8"},
    {ALL, .encoding = "UTF-16BE", .cause = "UTF-8"},

    {TABLES, .encoding = "WINDOWS-1252"},
    {TABLES, "", {{",", "\t"}}},
    {TABLES, "", {{",", ";"}, {".", ","}}},
    {TABLES, "sep=;\n", {{",", ";"}, {".", ","}}},
    {TABLES, "", {{"1.5", "\"1,5\""}}},
    {TABLES, "", {{",", ";"}, {".", ","}, {"2300", "2\u00a0300"}}},
    {TABLES, "", {{",", ";"}, {".", ","}, {"2300", "2\u202f300,0"}}},
    {TABLES, "", {{",", ";"}, {".", ","}, {"2300", "2\u00a0300"}}, "WINDOWS-1252", "as UTF-8"},
    {TABLES, "Week 12,,\n,,\n", {{"\n", "\n,,\n"}}},
    {TABLES, "", {{"job", "JOB"}, {"runtime", "RunTime"}}},
    {1U << MATRIX, "", {{"b\n", "b\n,s,s\n"}}},

    {JSON | INI, .encoding = "WINDOWS-1252", .cause = "as UTF-8"},
    {JSON, "", {{"\"argv\"", "\u201cargv\u201d"}}, .cause = "a curly quote"},
    {JSON, "", {{" ", "\u00a0"}}, .cause = "a no-break space"},
    {JSON, "", {{"1.5", "1,5"}}, .cause = "near '5'"},
    {1U << BATCH, "", {{"argv", "Argv"}}},
    {1U << WORKFLOW, "", {{"argv", "Argv"}}, .cause = "unknown key \"Argv\""},

    {INI, "\ufeff  # a title\n"},
    {INI, "# by Zo\xeb\n"},
    {INI, "", {{" ", "\u00a0"}}},
    {INI, "", {{"= \"", "= \u201c"}, {"\"", "\u201d"}}},
    {INI, "", {{"grace", "GRACE"}, {"agent", "Agent"}, {"fifo", "FIFO"}}},
    {INI, "", {{"1.5", "1,5"}}, .cause = "\"1,5\" is not a time"},
};

/* Frees the text. */
static char *swapped(char *text, const char *old, const char *new) {
    char *result = NULL;
    size_t size;
    FILE *out = must(open_memstream(&result, &size));
    const char *rest = text;
    for (const char *found; (found = strstr(rest, old)); rest = found + strlen(old))
        fprintf(out, "%.*s%s", (int)(found - rest), rest, new);
    fputs(rest, out);
    fclose(out);
    free(text);
    return result;
}

static size_t save(const char *original, const Saving *saving, char *out, size_t capacity) {
    CLEANUP(freep) char *text = string_copy(original);
    for (size_t i = 0; i < COUNT_OF(saving->swaps) && saving->swaps[i][0]; i++)
        text = swapped(text, saving->swaps[i][0], saving->swaps[i][1]);
    CLEANUP(freep) char *whole = string_format("%s%s", saving->top ?: "", text);
    if (!saving->encoding)
        return (size_t)snprintf(out, capacity, "%s", whole);
    iconv_t converter = iconv_open(saving->encoding, "UTF-8");
    size_t left = strlen(whole), room = capacity;
    assert_int_equal(iconv(converter, &(char *){whole}, &left, &out, &room), 0);
    iconv_close(converter);
    return capacity - room;
}

static void each_gives_the_result_or_the_cause(void **state) {
    for (size_t way = 0; way < COUNT_OF(savings); way++)
        for (Sort sort = 0; sort < COUNT_OF(clean); sort++) {
            const Saving *saving = &savings[way];
            if (!(saving->sorts & 1U << sort))
                continue;
            char bytes[512] = "", result[512] = "";
            size_t size = save(clean[sort].text, saving, bytes, sizeof(bytes) - 1);
            FILE *out = must(fmemopen(result, sizeof(result), "w"));
            int r = clean[sort].read(bytes, size, out);
            fclose(out);
            if (saving->cause ? r >= 0 || !strstr(error.message, saving->cause)
                              : r < 0 || !streq(result, clean[sort].result))
                fail_msg("way %zu of sort %u gave: %s", way, sort, r < 0 ? error.message : result);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_gives_the_result_or_the_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
