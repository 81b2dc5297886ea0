/* sacct. The agent keeps no account of steps, so a job has one: its script, or the tasks of its srun. */
#include <ctype.h>

#include "slurm/command.h"
#include "slurm/filter.h"
#include "slurm/fold.h"
#include "slurm/job_field.h"
#include "slurm/layout.h"
#include "slurm/reply.h"
#include "slurm/values.h"

#define FORMAT_USUAL "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
#define FORMAT_BRIEF "JobID,State,ExitCode"
#define FORMAT_LONG                                                                                          \
    "JobID,JobIDRaw,JobName,Partition,MaxRSS,NTasks,AllocCPUS,Elapsed,TotalCPU,State,ExitCode,ReqMem,"       \
    "ReqTRES,AllocTRES"
#define WIDTH_MAX 10000

enum {
    JOBS = FILTER_KEY_COUNT,
    ALL_USERS,
    FROM,
    UNTIL,
    NO_STEPS,
    FORMAT,
    BRIEF,
    LONG,
    NO_HEADER,
    DIVIDED,
    ENDED,
    DELIMITER,
    LIST_FIELDS,
    TASKS,
    UNITS
};

static const Flag flags[] = {
    {"jobs", 'j', "IDS...", JOBS, "only these jobs, however old"},
    {"user", 'u', "USERS...", USERS, "only those of these users"},
    {"uid", 0, "USERS...", USERS},
    {"allusers", 'a', NULL, ALL_USERS},
    {"name", 0, "NAMES...", NAMES, "only those with these names"},
    {"state", 's', "STATES...", STATES, "only those in these states"},
    {"partition", 'r', "POOLS...", PARTITIONS, "only those in these pools"},
    {"accounts", 'A', "NAMES...", ACCOUNTS, "only those under these accounts"},
    {"qos", 'q', "NAMES...", QOS},
    {"nodelist", 'N', "HOSTS", HOSTS},
    {"starttime", 'S', "TIME", FROM, "only those not ended by then (default: midnight)"},
    {"endtime", 'E', "TIME", UNTIL, "only those submitted by then"},
    {"allocations", 'X', NULL, NO_STEPS, "leave out the steps"},
    {"array", 0, NULL, TASKS, "give each task of an array a line"},
    {"format", 'o', "FIELDS...", FORMAT, "such as JobID,State%20,Elapsed"},
    {"fields", 0, "FIELDS...", FORMAT},
    {"brief", 'b', NULL, BRIEF, "show the id, state and exit code"},
    {"long", 'l', NULL, LONG, "show more"},
    {"helpformat", 'e', NULL, LIST_FIELDS, "list the fields"},
    {"noheader", 'n', NULL, NO_HEADER, "leave out the headings"},
    {"parsable2", 'P', NULL, DIVIDED, "put | between the fields"},
    {"parsable", 'p', NULL, ENDED, "put | after each field"},
    {"delimiter", 0, "TEXT", DELIMITER, "use this instead of |"},
    {"units", 0, "UNIT", UNITS, "give memory in K, M, G or T"},
    {"help", 'h', NULL, FLAG_HELP},
    {"allclusters", 'L', NULL, FLAG_IGNORED},
    {"clusters", 'M', "NAMES", FLAG_IGNORED},
    {"duplicates", 'D', NULL, FLAG_IGNORED},
    {"local", 0, NULL, FLAG_IGNORED},
    {"noconvert", 0, NULL, FLAG_IGNORED},
    {"json", 0, NULL, FLAG_REFUSED, "use `nigh list --json`"},
    {"truncate", 'T', NULL, FLAG_REFUSED, "times are shown whole"},
    {},
};

typedef enum Rows {
    BOTH,
    JOB_ONLY,
    STEP_ONLY
} Rows;

typedef struct Field {
    const char *name;
    int width; /* negative for the left side */
    JobField field;
    Rows rows;
    const char *absent;
} Field;

/* A name may be abbreviated, and then means the first that fits. */
static const Field fields[] = {
    {"Account", 10, FIELD_ACCOUNT},
    {"AllocCPUS", 10, FIELD_CPUS},
    {"AllocNodes", 10, FIELD_ONE},
    {"AllocTRES", 10, FIELD_TRES_HELD},
    {"AveCPU", 10, FIELD_CPU_USED, STEP_ONLY},
    {"AveRSS", 10, FIELD_NOTHING},
    {"AveVMSize", 10, FIELD_NOTHING},
    {"Cluster", 10, FIELD_CLUSTER},
    {"Comment", 14, FIELD_COMMENT, JOB_ONLY},
    {"CPUTime", 10, FIELD_CPU_HELD},
    {"CPUTimeRAW", 10, FIELD_CPU_HELD_SECONDS},
    {"DerivedExitCode", 15, FIELD_NOTHING},
    {"Elapsed", 10, FIELD_ELAPSED},
    {"ElapsedRaw", 10, FIELD_ELAPSED_SECONDS},
    {"Eligible", 19, FIELD_ELIGIBLE, BOTH, "Unknown"},
    {"End", 19, FIELD_ENDED, BOTH, "Unknown"},
    {"ExitCode", 8, FIELD_EXIT_CODE},
    {"GID", 6, FIELD_GID, JOB_ONLY},
    {"Group", 9, FIELD_GROUP, JOB_ONLY},
    {"JobID", -12, FIELD_ID},
    {"JobIDRaw", -12, FIELD_RAW_ID},
    {"JobName", 10, FIELD_NAME},
    {"MaxDiskRead", 12, FIELD_NOTHING},
    {"MaxDiskWrite", 12, FIELD_NOTHING},
    {"MaxRSS", 10, FIELD_MEMORY_PEAK, STEP_ONLY},
    {"MaxVMSize", 10, FIELD_NOTHING},
    {"NCPUS", 10, FIELD_CPUS},
    {"NNodes", 8, FIELD_ONE},
    {"NodeList", 15, FIELD_HOST, BOTH, "None assigned"},
    {"NTasks", 8, FIELD_TASKS, STEP_ONLY},
    {"Partition", 10, FIELD_PARTITION, JOB_ONLY},
    {"Planned", 10, FIELD_WAITED, JOB_ONLY},
    {"Priority", 10, FIELD_PRIORITY, JOB_ONLY},
    {"QOS", 10, FIELD_QOS, JOB_ONLY},
    {"Reason", 22, FIELD_REASON, JOB_ONLY},
    {"ReqCPUS", 8, FIELD_CPUS},
    {"ReqMem", 10, FIELD_MEMORY, JOB_ONLY},
    {"ReqNodes", 8, FIELD_ONE},
    {"ReqTRES", 10, FIELD_TRES, JOB_ONLY},
    {"Reserved", 10, FIELD_WAITED, JOB_ONLY},
    {"Start", 19, FIELD_STARTED, BOTH, "Unknown"},
    {"State", 10, FIELD_STATE_AND_WHO},
    {"Submit", 19, FIELD_SUBMITTED},
    {"SubmitLine", 20, FIELD_NOTHING},
    {"Suspended", 10, FIELD_SUSPENDED},
    {"SystemCPU", 10, FIELD_NOTHING},
    {"Timelimit", 10, FIELD_LIMIT, JOB_ONLY, "UNLIMITED"},
    {"TimelimitRaw", 10, FIELD_LIMIT_MINUTES, JOB_ONLY, "UNLIMITED"},
    {"TotalCPU", 10, FIELD_CPU_USED},
    {"UID", 6, FIELD_UID, JOB_ONLY},
    {"User", 9, FIELD_USER, JOB_ONLY},
    {"UserCPU", 10, FIELD_NOTHING},
    {"WCKey", 10, FIELD_NOTHING},
    {"WorkDir", 20, FIELD_DIRECTORY, JOB_ONLY},
};

typedef struct Report {
    char *const *given;
    Field *columns;
    size_t count;
    time_t from, until;
} Report;

static void report_clear(Report *report) {
    free(report->columns);
}

static int add_column(Report *report, char *item, Error *error) {
    const char *name = strsep(&item, "%");
    bool is_all = strcasecmp(name, "ALL") == 0;
    for (const Field *field = fields; *name && field < fields + COUNT_OF(fields); field++) {
        if (!is_all && strncasecmp(field->name, name, strlen(name)) != 0)
            continue;
        GROW(report->columns, report->count);
        Field *column = &report->columns[report->count++];
        *column = *field;
        column->width = (int)CLAMP(strtol(item ?: "", NULL, 10), -WIDTH_MAX, WIDTH_MAX) ?: field->width;
        if (!is_all)
            return 0;
    }
    return is_all ? 0
                  : error_set(error, EINVAL, "Invalid field requested: \"%s\"", format_excerpt(name).text);
}

static int plan(Report *report, Error *error) {
    char *const *given = report->given;
    const char *preset = given[BRIEF] ? FORMAT_BRIEF : given[LONG] ? FORMAT_LONG : given[FORMAT] ? "" : getenv("SACCT_FORMAT") ?: FORMAT_USUAL;
    CLEANUP(freep) char *format = string_format("%s,%s", preset, given[FORMAT] ?: "");
    for (char *rest = format, *item; (item = strsep(&rest, ", "));)
        if (*item && add_column(report, item, error) < 0)
            return -EINVAL;
    if (given[UNITS] && (!*given[UNITS] || !strchr("KMGTkmgt", *given[UNITS])))
        return error_set(error, EINVAL, "--units: give K, M, G or T");
    time_t now = time(NULL);
    const char *from = given[FROM] ?: given[JOBS] ? NULL : "today";
    return (from && date_parse(from, now, TENSE_PAST, &report->from, error) < 0) ||
                   (given[UNTIL] && date_parse(given[UNTIL], now, TENSE_PAST, &report->until, error) < 0)
               ? -EINVAL
               : 0;
}

static bool is_in_period(const SlurmJob *job, const void *userdata) {
    const Report *report = userdata;
    return (job->state < STATE_COMPLETED || moment_at(job->record, "ended_at") >= report->from) &&
           (!report->given[UNTIL] || moment_at(job->record, "submitted_at") <= report->until);
}

static int load(Client *client, const Report *report, Jobs *jobs, Error *error) {
    char *const *given = report->given;
    Filter filter;
    CLEANUP(strv_clear) Strv names = list_split(given[JOBS]);
    for (size_t i = 0; i < names.count; i++)
        names.items[i][strcspn(names.items[i], ".")] = '\0';
    CLEANUP(freep) char *ids = strv_join(&names, ",");
    int r;
    if ((r = filter_read(given, STATES_ALL, &filter, error)) < 0 ||
        (r = given[JOBS] ? jobs_load_named(client, ids ?: "", jobs, error)
                         : jobs_load_since(client, report->from, jobs, error)) < 0)
        return r;
    if (given[ALL_USERS])
        filter.users = NULL;
    if (filter.states & 1U << STATE_RUNNING)
        filter.states |= 1U << STATE_COMPLETING;
    jobs_keep(jobs, is_in_period, report);
    return jobs_filter(jobs, &filter, error);
}

static char *in_units(const char *size, char unit) {
    static const char units[] = "KMGT";
    char *end;
    double amount = strtod(size, &end);
    const char *from = strchr(units, *end ?: 'M'), *to = strchr(units, toupper((unsigned char)unit));
    amount = amount * (double)(INT64_C(1) << 10 * (from - units)) / (double)(INT64_C(1) << 10 * (to - units));
    return string_format("%.*f%c", amount == (double)(int64_t)amount ? 0 : 2, amount, *to);
}

static char *cell_text(const Report *report, const Field *column, const SlurmJob *job) {
    if (column->rows == (job->step ? JOB_ONLY : STEP_ONLY))
        return NULL;
    CLEANUP(freep) char *value = job_field(job, (int)column->field);
    if (value && report->given[UNITS] &&
        (column->field == FIELD_MEMORY || column->field == FIELD_MEMORY_PEAK))
        return in_units(value, *report->given[UNITS]);
    return TAKE(value) ?: string_copy(column->absent);
}

/* Without a job it is the headings. */
static void print_row(const Report *report, const SlurmJob *job) {
    char *const *given = report->given;
    bool is_parsable = given[DIVIDED] || given[ENDED];
    for (size_t i = 0; i < report->count; i++) {
        const Field *column = &report->columns[i];
        CLEANUP(freep) char *value = job ? cell_text(report, column, job) : string_copy(column->name);
        cell_print(value ?: "", is_parsable ? 0 : abs(column->width), column->width > 0, job ? '+' : '\0',
                   stdout);
        if (i + 1 < report->count || !given[DIVIDED])
            fputs(is_parsable ? given[DELIMITER] ?: "|" : " ", stdout);
    }
    putchar('\n');
    for (size_t i = 0; !job && !is_parsable && i < report->count; i++) {
        for (int left = abs(report->columns[i].width); left > 0; left--)
            putchar('-');
        fputs(i + 1 < report->count ? " " : " \n", stdout);
    }
}

/* `-j 7.batch` asks for that step alone, and `-j 7.0` for none of the others. */
static bool shows_step(const Report *report, const SlurmJob *step) {
    const char *names = report->given[JOBS];
    CLEANUP(freep) char *name = job_field(step, FIELD_ID), *job = must(strndup(name, strcspn(name, ".")));
    return !report->given[NO_STEPS] && job_has_started(step) &&
           (!names || !strchr(names, '.') || list_has(names, name) || list_has(names, job));
}

static SlurmJob step_of(const SlurmJob *job) {
    SlurmJob step = *job;
    step.step = job->sort == SORT_TASKS ? "0" : "batch";
    return step;
}

static void widen_ids(Report *report, const Jobs *jobs) {
    for (const SlurmJob *job = jobs->items; job < jobs->items + jobs->count; job++) {
        SlurmJob step = step_of(job);
        const SlurmJob *longest = !report->given[NO_STEPS] && job_has_started(job) ? &step : job;
        for (Field *column = report->columns; column < report->columns + report->count; column++)
            column->width =
                (column->width < 0 ? -1 : 1) * job_widen_id(longest, (int)column->field, abs(column->width));
    }
}

static void print_job(const Report *report, const SlurmJob *job) {
    SlurmJob step = step_of(job);
    CLEANUP(freep) char *name = job_field(&step, FIELD_ID);
    if (!list_has(report->given[JOBS], name))
        print_row(report, job);
    if (shows_step(report, &step))
        print_row(report, &step);
}

int sacct_main(Client *client, char **arguments) {
    CLEANUP(given_clear) Given given = {};
    CLEANUP(report_clear) Report report = {given.values};
    CLEANUP(jobs_clear) Jobs jobs = {};
    Error error;
    int r = flags_parse(&(Syntax){"sacct [OPTION...]", {flags}}, arguments, &given, &error);
    if (r != 0)
        return r > 0 ? EXIT_SUCCESS : say_failure(&error);
    if (given.words.count > 0)
        return say_error("Unknown arguments: %s", given.words.items[0]);
    if (given.values[LIST_FIELDS]) {
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            printf("%-20s%s", fields[i].name, i % 4 == 3 || i + 1 == COUNT_OF(fields) ? "\n" : "");
        return EXIT_SUCCESS;
    }
    jobs.skims = !given.values[TASKS];
    if (plan(&report, &error) < 0 || load(client, &report, &jobs, &error) < 0 ||
        (!given.values[TASKS] && jobs_fold(client, &jobs, &error) < 0))
        return say_failure(&error);
    widen_ids(&report, &jobs);
    if (!given.values[NO_HEADER])
        print_row(&report, NULL);
    for (size_t i = 0; i < jobs.count; i++)
        print_job(&report, &jobs.items[i]);
    return EXIT_SUCCESS;
}
