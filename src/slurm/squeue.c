/* squeue. */
#include "format/units.h"
#include "slurm/command.h"
#include "slurm/filter.h"
#include "slurm/fold.h"
#include "slurm/job_field.h"
#include "slurm/layout.h"

#define FORMAT_USUAL "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
#define FORMAT_LONG "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
#define FORMAT_START "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
#define ORDER_USUAL "P,t,-p"
#define UNSET "(null)"

enum {
    JOBS = FILTER_KEY_COUNT,
    LETTERS,
    WORDS,
    LONG,
    START,
    NO_HEADER,
    TASKS,
    SORT,
    ITERATE
};

static const Flag flags[] = {
    {"jobs", 'j', "[=IDS...]", JOBS, "only these jobs"},
    {"user", 'u', "USERS...", USERS, "only those of these users"},
    {"users", 0, "USERS...", USERS},
    {"me", 0, NULL, ME, "only your own"},
    {"name", 'n', "NAMES...", NAMES, "only those with these names"},
    {"states", 't', "STATES", STATES, "only those in these states, or all"},
    {"partition", 'p', "POOLS", PARTITIONS, "only those in these pools"},
    {"partitions", 0, "POOLS", PARTITIONS},
    {"account", 'A', "NAMES", ACCOUNTS, "only those under these accounts"},
    {"qos", 'q', "NAMES", QOS},
    {"nodelist", 'w', "HOSTS", HOSTS},
    {"format", 'o', "FORMAT", LETTERS, "such as '%.8i %j %T'"},
    {"Format", 'O', "FIELDS", WORDS, "such as JobID:8,Name,State"},
    {"long", 'l', NULL, LONG, "show more"},
    {"start", 0, NULL, START, "show when pending jobs may begin"},
    {"noheader", 'h', NULL, NO_HEADER, "leave out the headings"},
    {"array", 'r', NULL, TASKS, "give each task of an array a line"},
    {"sort", 'S', "LETTERS", SORT, "sort by these fields, such as t,-i"},
    {"iterate", 'i', "SECONDS", ITERATE, "print it again and again"},
    {"all", 'a', NULL, FLAG_IGNORED},
    {"clusters", 'M', "NAMES", FLAG_IGNORED},
    {"hide", 0, NULL, FLAG_IGNORED},
    {"local", 0, NULL, FLAG_IGNORED},
    {"noconvert", 0, NULL, FLAG_IGNORED},
    {"priority", 'P', NULL, FLAG_IGNORED},
    {"json", 0, NULL, FLAG_REFUSED, "use `nigh list --json`"},
    {"steps", 's', "[=IDS]", FLAG_REFUSED, "the agent does not know of steps"},
    {},
};

static const FieldName fields[] = {
    {'i', "JobArrayID", "JOBID", FIELD_ID},
    {'A', "JobID", "JOBID", FIELD_RAW_ID},
    {'F', "ArrayJobID", "ARRAY_JOB_ID", FIELD_ARRAY_OR_ID},
    {'K', "ArrayTaskID", "ARRAY_TASK_ID", FIELD_ARRAY_INDEX, "N/A"},
    {'j', "Name", "NAME", FIELD_NAME, UNSET},
    {'u', "UserName", "USER", FIELD_USER},
    {'U', "UserID", "UID", FIELD_UID},
    {'g', "GroupName", "GROUP", FIELD_GROUP},
    {'G', "GroupID", "GROUP", FIELD_GID},
    {'a', "Account", "ACCOUNT", FIELD_ACCOUNT, UNSET},
    {'P', "Partition", "PARTITION", FIELD_PARTITION},
    {'q', "QOS", "QOS", FIELD_QOS},
    {'k', "Comment", "COMMENT", FIELD_COMMENT, UNSET},
    {'o', "Command", "COMMAND", FIELD_COMMAND, UNSET},
    {'E', "Dependency", "DEPENDENCY", FIELD_DEPENDENCY, UNSET},
    {'Z', "WorkDir", "WORK_DIR", FIELD_DIRECTORY, UNSET},
    {'T', "State", "STATE", FIELD_STATE},
    {'t', "StateCompact", "ST", FIELD_STATE_CODE},
    {'r', "Reason", "REASON", FIELD_REASON},
    {'R', "ReasonList", "NODELIST(REASON)", FIELD_HOST_OR_REASON},
    {'N', "NodeList", "NODELIST", FIELD_HOST},
    {'B', "BatchHost", "EXEC_HOST", FIELD_HOST, "n/a"},
    {'p', "Priority", "PRIORITY", FIELD_PRIORITY},
    {'Q', "PriorityLong", "PRIORITY", FIELD_PRIORITY},
    {'y', "Nice", "NICE", FIELD_NICE},
    {'D', "NumNodes", "NODES", FIELD_ONE},
    {'C', "NumCPUs", "CPUS", FIELD_CPUS},
    {'c', "MinCpus", "MIN_CPUS", FIELD_CPUS_PER_TASK},
    {'m', "MinMemory", "MIN_MEMORY", FIELD_MEMORY_ASKED},
    {'b', "tres-per-node", "TRES_PER_NODE", FIELD_GRES, "N/A"},
    {'V', "SubmitTime", "SUBMIT_TIME", FIELD_SUBMITTED},
    {'S', "StartTime", "START_TIME", FIELD_START_EXPECTED, "N/A"},
    {'e', "EndTime", "END_TIME", FIELD_END_EXPECTED, "N/A"},
    {'M', "TimeUsed", "TIME", FIELD_ELAPSED_BRIEF},
    {'l', "TimeLimit", "TIME_LIMIT", FIELD_LIMIT_BRIEF, "UNLIMITED"},
    {'L', "TimeLeft", "TIME_LEFT", FIELD_TIME_LEFT, "UNLIMITED"},
    {'d', "MinTmpDisk", "MIN_TMP_DISK", FIELD_NOTHING, "0"},
    {'f', "Feature", "FEATURES", FIELD_NOTHING, UNSET},
    {'n', "ReqNodes", "REQ_NODES", FIELD_HOST_ASKED},
    {'v', "Reservation", "RESERVATION", FIELD_NOTHING, UNSET},
    {'w', "WCKey", "WCKEY", FIELD_NOTHING, UNSET},
    {'x', "ExcNodes", "EXC_NODES", FIELD_NOTHING},
    {'Y', "SchedNodes", "SCHEDNODES", FIELD_NOTHING, UNSET},
    {'h', "OverSubscribe", "OVER_SUBSCRIBE", FIELD_NOTHING, "OK"},
    {'H', "Sockets", "SOCKETS_PER_NODE", FIELD_NOTHING, "*"},
    {'I', "Cores", "CORES_PER_SOCKET", FIELD_NOTHING, "*"},
    {'J', "Threads", "THREADS_PER_CORE", FIELD_NOTHING, "*"},
    {'z', "SCT", "S:C:T", FIELD_NOTHING, "*:*:*"},
    {'O', "Contiguous", "CONTIGUOUS", FIELD_NOTHING, "0"},
    {'W', "Licenses", "LICENSES", FIELD_NOTHING, UNSET},
    {'X', "CoreSpec", "CORE_SPEC", FIELD_NOTHING, "N/A"},
    {0, "exit_code", "EXIT_CODE", FIELD_WAIT_STATUS},
    {0, "Cluster", "CLUSTER", FIELD_CLUSTER},
    {0, "cpus-per-task", "CPUS_PER_TASK", FIELD_CPUS_PER_TASK},
    {0, "EligibleTime", "ELIGIBLE_TIME", FIELD_ELIGIBLE, "N/A"},
    {0, "Gres", "TRES_PER_NODE", FIELD_GRES, "N/A"},
    {0, "NumTasks", "TASKS", FIELD_TASKS},
    {0, "Requeue", "REQUEUE", FIELD_MAY_REQUEUE},
    {0, "RestartCnt", "RESTART_COUNT", FIELD_RESTARTS},
    {0, "StdErr", "STDERR", FIELD_ERROR, UNSET},
    {0, "StdIn", "STDIN", FIELD_INPUT},
    {0, "StdOut", "STDOUT", FIELD_OUTPUT, UNSET},
    {0, "tres", "TRES_ALLOC", FIELD_TRES},
    {0, "tres-alloc", "TRES_ALLOC", FIELD_TRES},
    {},
};

static int compare_by(const SlurmJob *a, const SlurmJob *b, JobField field) {
    if (field == FIELD_ID)
        return COMPARE(a->id, b->id);
    if (field == FIELD_ELAPSED_BRIEF || field == FIELD_LIMIT_BRIEF)
        field = field == FIELD_LIMIT_BRIEF ? FIELD_LIMIT_MINUTES : FIELD_ELAPSED_SECONDS;
    CLEANUP(freep) char *first = job_field(a, (int)field), *second = job_field(b, (int)field);
    return strverscmp(first ?: "", second ?: "");
}

static int compare_jobs(const void *first, const void *second, void *order) {
    for (const char *key = order; *key; key++) {
        const FieldName *name = field_by_letter(fields, *key);
        int result = name ? compare_by(first, second, (JobField)name->field) : 0;
        if (result != 0)
            return key > (const char *)order && key[-1] == '-' ? -result : result;
    }
    return compare_by(first, second, FIELD_ID);
}

static int choose_layout(char *const *given, Layout *layout, Error *error) {
    const char *letters = given[LETTERS] ?: given[LONG] ? FORMAT_LONG : given[START] ? FORMAT_START : NULL;
    const char *words = given[WORDS];
    if (!letters && !words && !(letters = getenv("SQUEUE_FORMAT")))
        words = getenv("SQUEUE_FORMAT2");
    return words ? layout_parse_names(words, fields, layout, error)
                 : layout_parse_letters(letters ?: FORMAT_USUAL, fields, layout, error);
}

static bool is_named(const SlurmJob *job, const void *names) {
    /* Only the rows of Queue, which have no command, have yet to be chosen. */
    CLEANUP(freep)
    char *id = job_field(job, FIELD_RAW_ID), *array = job_field(job, FIELD_ARRAY_ID);
    return json_object_get(job->record, "argv") || list_has(names, id) || list_has(names, array);
}

/* -ENOENT if the one job that was named is not known. */
static int load(Client *client, char *const *given, Jobs *jobs, Error *error) {
    Filter filter;
    int r;
    if ((r = filter_read(given, given[START] ? 1U << STATE_PENDING : STATES_UNFINISHED, &filter, error)) <
            0 ||
        (r = given[JOBS] ? jobs_load_named(client, given[JOBS], jobs, error)
                         : jobs_load_current(client, filter.states, jobs, error)) < 0 ||
        (!given[ME] && (r = jobs_load_others(client, jobs, error)) < 0))
        return r;
    if (given[JOBS])
        jobs_keep(jobs, is_named, given[JOBS]);
    if (given[JOBS] && jobs->count == 0 && !strchr(given[JOBS], ','))
        return error_set(error, ENOENT, "Invalid job id specified");
    return jobs_filter(jobs, &filter, error);
}

static void widen_ids(Layout *layout, const Jobs *jobs) {
    for (Column *column = layout->columns; column < layout->columns + layout->count; column++)
        for (size_t i = 0; column->name && i < jobs->count; i++)
            column->width = job_widen_id(&jobs->items[i], column->name->field, column->width);
}

static int print_queue(Client *client, char *const *given, Layout *layout) {
    CLEANUP(jobs_clear) Jobs jobs = {.skims = !given[TASKS]};
    Error error;
    int r = load(client, given, &jobs, &error);
    if (r == -ENOENT)
        return say_unknown_job();
    if (r < 0 || (!given[TASKS] && jobs_fold(client, &jobs, &error) < 0))
        return say_failure(&error);
    if (jobs.count > 1)
        qsort_r(jobs.items, jobs.count, sizeof(SlurmJob), compare_jobs, given[SORT] ?: getenv("SQUEUE_SORT") ?: ORDER_USUAL);
    widen_ids(layout, &jobs);
    if (!given[NO_HEADER] && (given[LONG] || given[ITERATE]))
        fputs(ctime(&(time_t){time(NULL)}), stdout);
    if (!given[NO_HEADER])
        layout_print(layout, NULL, NULL, stdout);
    for (size_t i = 0; i < jobs.count; i++)
        layout_print(layout, job_field, &jobs.items[i], stdout);
    return EXIT_SUCCESS;
}

int squeue_main(Client *client, char **arguments) {
    CLEANUP(given_clear) Given given = {};
    CLEANUP(layout_clear) Layout layout = {};
    Error error;
    int64_t pause = 0;
    int r = flags_parse(&(Syntax){"squeue [OPTION...]", {flags}}, arguments, &given, &error);
    if (r != 0)
        return r > 0 ? EXIT_SUCCESS : say_failure(&error);
    /* The value of -j is optional, so it may come as a word. */
    if (given.words.count > 0 && !given.values[JOBS])
        return say_error("Unrecognized option: %s", given.words.items[0]);
    if (given.values[JOBS] && *given.values[JOBS])
        strv_push(&given.words, given.values[JOBS]);
    CLEANUP(freep) char *names = strv_join(&given.words, ",");
    given_set(&given, JOBS, names && names[strspn(names, ",")] ? names : NULL);
    if (!given.values[USERS])
        given_set(&given, USERS, getenv("SQUEUE_USERS"));
    if (!given.values[STATES])
        given_set(&given, STATES, getenv("SQUEUE_STATES"));
    if (choose_layout(given.values, &layout, &error) < 0 ||
        (given.values[ITERATE] && parse_integer(given.values[ITERATE], 1, INT32_MAX, &pause, &error) < 0))
        return say_failure(&error);
    int status;
    while ((status = print_queue(client, given.values, &layout)) == EXIT_SUCCESS && pause > 0 &&
           puts("") >= 0 && fflush(stdout) == 0)
        sleep((unsigned)pause);
    return status;
}
