#include "slurm/lookup.h"

#include "api/names.h"
#include "format/array.h"
#include "format/units.h"
#include "slurm/job_field.h"
#include "slurm/node.h"

#define RECENT_JOBS_MAX 10000 /* of the latest, among which the recent ones are looked for */
#define OTHERS_MAX 10000

static const char *const keys[] = {
    "id",           "uid",        "state",       "reason",   "exit_code", "signal",  "argv",
    "argv_base64",  "name",       "account",     "pool",     "priority",  "cpus",    "memory_bytes",
    "resources",    "timeout_s",  "chdir",       "output",   "error",     "paused",  "attempt",
    "submitted_at", "started_at", "ended_at",    "begin_at", "retry_at",  "run_s",   "frozen_s",
    "usage",        "array",      "array_index", "service",  "host",      "only_on",
};

static void job_clear(SlurmJob *job) {
    json_decref(job->record);
    given_clear(&job->options);
    free(job->indices);
}

void jobs_clear(Jobs *jobs) {
    for (size_t i = 0; i < jobs->count; i++)
        job_clear(&jobs->items[i]);
    free(jobs->items);
    json_decref(jobs->pools);
    *jobs = (Jobs){};
}

/* A service is no job to Slurm's commands: `scancel -u` must not stop it. */
static void add_record(Jobs *jobs, json_t *record) {
    if (text_at(record, "service") || flag_at(record, "service"))
        return;
    SlurmJob job = {json_incref(record), (JobId)number_at(record, "id"),
                    json_object_get(record, "array_index") ? (JobId)number_at(record, "array") : 0,
                    state_of(record)};
    CLEANUP(strv_clear) Strv argv = {};
    json_get_strv(record, "argv", &argv, &(Error){});
    job.sort = job_options_unpack(&argv, &job.options);
    const Node node = {.pools = jobs->pools};
    const char *asked = job.options.values[JOB_PARTITION], *pool = text_at(record, "pool");
    job.partition = pool && node_has_pools(&node) ? pool
                    : asked && *asked             ? asked
                                                  : text_at(node_pool(&node, NULL), "name");
    GROW(jobs->items, jobs->count);
    jobs->items[jobs->count++] = job;
}

static int load_pools(Client *client, Jobs *jobs, Error *error) {
    if (jobs->pools)
        return 0;
    json_auto_t *reply = NULL;
    int r = client_call(client, "ListPools", NULL, &reply, error);
    jobs->pools = json_incref(json_object_get(reply, "pools"));
    return r;
}

int jobs_select(Client *client, json_t *request, bool unfinished, JobIds *ids, Error *error) {
    if (unfinished)
        json_object_set_new(request, "states", json_pack("[sss]", "queued", "running", "frozen"));
    for (;;) {
        json_auto_t *page = NULL;
        int r = client_call(client, "Select", request, &page, error);
        if (r < 0)
            return r;
        size_t i;
        json_t *id;
        json_array_foreach (json_object_get(page, "ids"), i, id)
            job_ids_push(ids, (JobId)json_integer_value(id));
        if (number_at(page, "next") == 0)
            return 0;
        json_object_set(request, "after", json_object_get(page, "next"));
        json_object_set(request, "through", json_object_get(page, "through"));
    }
}

bool job_is_unbegun_task(const SlurmJob *job) {
    return job->array > 0 && !job_has_started(job) && number_at(job->record, "attempt") == 0;
}

bool tasks_are_alike(const SlurmJob *a, const SlurmJob *b) {
    return job_is_unbegun_task(a) && job_is_unbegun_task(b) && a->array == b->array && a->state == b->state &&
           flag_at(a->record, "paused") == flag_at(b->record, "paused");
}

static JobId last_id(const Jobs *jobs) {
    return jobs->count > 0 ? jobs->items[jobs->count - 1].id + jobs->items[jobs->count - 1].followers : 0;
}

/* A record costs the agent far more than an id. So after a whole page of tasks that are alike, the last
 * stands for those that follow it in the same state. */
static int skim(Client *client, Jobs *jobs, Error *error) {
    if (!jobs->skims || jobs->count < API_PAGE_MAX)
        return 0;
    SlurmJob *last = &jobs->items[jobs->count - 1];
    if (last->followers > 0 || !last->options.values[JOB_ARRAY] ||
        !tasks_are_alike(last + 1 - API_PAGE_MAX, last))
        return 0;
    json_auto_t *request = must(json_pack("{sI sI s[s]}", "array", (json_int_t)last->array, "after",
                                          (json_int_t)last->id, "states", text_at(last->record, "state")));
    CLEANUP(job_ids_clear) JobIds ids = {};
    int r = jobs_select(client, request, false, &ids, error);
    while (last->followers < ids.count && ids.items[last->followers] == last_id(jobs) + 1)
        last->followers++;
    return r;
}

static int list(Client *client, json_t *request, time_t since, Jobs *jobs, Error *error) {
    json_t *wanted = must(json_array());
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_array_append_new(wanted, json_string(keys[i]));
    json_object_set_new(request, "keys", wanted);
    for (int r = load_pools(client, jobs, error);;) {
        json_auto_t *page = NULL;
        if (r < 0 || (r = client_call(client, "List", request, &page, error)) < 0)
            return r;
        size_t i;
        json_t *record;
        json_array_foreach (json_object_get(page, "jobs"), i, record)
            if (!text_at(record, "ended_at") || moment_at(record, "ended_at") >= since)
                add_record(jobs, record);
        if ((r = skim(client, jobs, error)) < 0 || number_at(page, "next") == 0)
            return r;
        json_object_set_new(request, "after",
                            json_integer(MAX(number_at(page, "next"), (int64_t)last_id(jobs))));
    }
}

static json_t *page_of(const JobIds *ids, size_t first) {
    return job_ids_to_json(&(JobIds){ids->items + first, MIN(ids->count - first, (size_t)API_PAGE_MAX)});
}

static int list_ids(Client *client, JobIds *ids, time_t since, Jobs *jobs, Error *error) {
    job_ids_sort(ids);
    int r = 0;
    for (size_t first = 0; r >= 0 && first < ids->count; first += API_PAGE_MAX) {
        /* A task may be named both by itself and with its array. */
        json_auto_t *request =
            must(json_pack("{so sI}", "ids", page_of(ids, first), "after", (json_int_t)last_id(jobs)));
        r = list(client, request, since, jobs, error);
    }
    return r;
}

static int resolve(Client *client, char *name, JobIds *ids, Error *error) {
    JobId array;
    const char *indices;
    int64_t id;
    if (strlen(name) > 2 && streq(name + strlen(name) - 2, "_*"))
        name[strlen(name) - 2] = '\0';
    /* As squeue prints it, with the cap. */
    char *cap = strchr(name, '%');
    if (cap && strchr(cap, ']'))
        memcpy(cap, "]", sizeof("]"));
    if (task_name_parse(name, &array, &indices)) {
        json_auto_t *request = must(json_pack("{sI ss}", "array", (json_int_t)array, "indices", indices));
        int r = jobs_select(client, request, false, ids, error);
        return r == -EREMOTEIO ? 0 : r;
    }
    if (parse_integer(name, 1, JOB_ID_MAX, &id, error) < 0)
        return error_set(error, EINVAL, "Invalid job id %s", format_excerpt(name).text);
    job_ids_push(ids, (JobId)id);
    return 0;
}

int jobs_load_named(Client *client, const char *names, Jobs *jobs, Error *error) {
    CLEANUP(job_ids_clear) JobIds ids = {};
    for (const char *at = names; *(at += strspn(at, ", \t\n"));) {
        size_t length = strcspn(at, ", \t\n[");
        if (at[length] == '[')
            length += strcspn(at + length, "]");
        length += at[length] == ']';
        CLEANUP(freep) char *name = must(strndup(at, length));
        int r = resolve(client, name, &ids, error);
        if (r < 0)
            return r;
        at += length;
    }
    /* So many may be only a part of an array. */
    jobs->skims = jobs->skims && ids.count < API_PAGE_MAX;
    return list_ids(client, &ids, 0, jobs, error);
}

static int select_visible(Client *client, bool unfinished, JobIds *ids, Error *error) {
    json_auto_t *request = must(json_pack("{sb}", "all_users", geteuid() == 0));
    return jobs_select(client, request, unfinished, ids, error);
}

int jobs_load_current(Client *client, unsigned states, Jobs *jobs, Error *error) {
    CLEANUP(job_ids_clear) JobIds ids = {}, all = {};
    int r = select_visible(client, true, &ids, error);
    if (r < 0 || ((states & ~STATES_UNFINISHED) && (r = select_visible(client, false, &all, error)) < 0))
        return r;
    for (size_t i = all.count - MIN(all.count, (size_t)RECENT_JOBS_MAX); i < all.count; i++)
        job_ids_push(&ids, all.items[i]);
    return list_ids(client, &ids, time(NULL) - RECENT_SECONDS, jobs, error);
}

static int compare_ids(const void *first, const void *second) {
    return COMPARE(((const SlurmJob *)first)->id, ((const SlurmJob *)second)->id);
}

int jobs_load_others(Client *client, Jobs *jobs, Error *error) {
    if (geteuid() == 0)
        return 0;
    json_auto_t *request = must(json_pack("{si}", "limit", OTHERS_MAX)), *queue = NULL;
    int r = load_pools(client, jobs, error);
    if (r < 0 || (r = client_call(client, "Queue", request, &queue, error)) < 0)
        return r;
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(queue, "jobs"), i, row)
        if (number_at(row, "uid") != geteuid())
            add_record(jobs, row);
    if (jobs->count > 1)
        qsort(jobs->items, jobs->count, sizeof(SlurmJob), compare_ids);
    return 0;
}

int jobs_load_since(Client *client, time_t since, Jobs *jobs, Error *error) {
    json_auto_t *request = must(json_object());
    return list(client, request, since, jobs, error);
}

void jobs_keep(Jobs *jobs, bool (*wanted)(const SlurmJob *job, const void *userdata), const void *userdata) {
    size_t kept = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        if (wanted(&jobs->items[i], userdata))
            jobs->items[kept++] = jobs->items[i];
        else
            job_clear(&jobs->items[i]);
    }
    jobs->count = kept;
}

int jobs_call(Client *client, const Jobs *jobs, const char *method, json_t *request, Error *error) {
    CLEANUP(job_ids_clear) JobIds ids = {};
    for (size_t i = 0; i < jobs->count; i++)
        for (size_t next = 0; next <= jobs->items[i].followers; next++)
            job_ids_push(&ids, jobs->items[i].id + next);
    if (jobs->only_pending)
        json_object_set_new(request, "states", json_pack("[s]", "queued"));
    /* The latest first, so that none starts in the place of one that has just been cancelled or held. */
    int r = 0;
    for (size_t pages = (ids.count + API_PAGE_MAX - 1) / API_PAGE_MAX; r >= 0 && pages-- > 0;) {
        json_object_set_new(request, "ids", page_of(&ids, pages * API_PAGE_MAX));
        r = client_call(client, method, request, NULL, error);
    }
    return r;
}
