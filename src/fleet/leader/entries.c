/* How a job's rows become a job of the dispatcher's, and how it leaves. A row that makes no sense becomes a
 * job that fails at once, so that whatever comes after it hears of that in the usual way. */
#include <limits.h>

#include "core/array.h"
#include "fleet/leader/internal.h"
#include "format/array.h"
#include "format/job_request.h"
#include "format/kind.h"
#include "format/why.h"

JobRow job_row(const PGresult *rows, int index) {
    JobRow row = {};
    for (int column = 0; column < COLUMN_COUNT; column++)
        row.columns[column] = PQgetvalue(rows, index, column);
    row.id = strtoull(row.columns[COLUMN_ID], NULL, 10);
    /* A much longer one would not fit the indexes of what is written for the job. */
    if (PQgetlength(rows, index, COLUMN_USER) > LOGIN_NAME_MAX)
        row.columns[COLUMN_USER] = "";
    return row;
}

static int check_spec(const Leader *leader, const JobRow *row, const Spec *spec, Error *error) {
    if (!*row->columns[COLUMN_USER])
        return error_set(error, EINVAL, "it has no user");
    if (spec->service || spec->pool || spec->array)
        return error_set(error, EINVAL, "it is a service, has a pool or stands for a whole array");
    const Array *array = core_find_array(leader->core, (JobId)spec->array_id);
    if ((JobId)spec->array_id >= row->id ||
        (spec->array_id > 0 && row->id - (JobId)spec->array_id > ARRAY_TASKS_MAX) ||
        core_find_job(leader->core, (JobId)spec->array_id) || core_find_array(leader->core, row->id) ||
        (array && !streq(leader_user(leader, array->whole.user->uid), row->columns[COLUMN_USER])))
        return error_set(error, EINVAL, "it is no task of the array that it names");
    /* No circle can form among lower ids. */
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        for (size_t i = 0; i < spec->after[kind].ids.count; i++)
            if (spec->after[kind].ids.items[i] >= ((JobId)spec->array_id ?: row->id))
                return error_set(error, EINVAL, "it comes after a later job");
    return 0;
}

/* After a failure the spec is empty. */
static int read_spec(const Leader *leader, const JobRow *row, Spec *spec, Error *error) {
    const char *text = row->columns[COLUMN_SPEC];
    int r = spec_parse(spec, text, strlen(text), error);
    if (r >= 0 && (r = check_spec(leader, row, spec, error)) >= 0)
        return 0;
    spec_clear(spec);
    *spec = SPEC_INIT;
    return error_prefix(error, r, "its row in the fleet's database is not valid");
}

static usec_t from_wall(const Leader *leader, usec_t wall, usec_t now) {
    return MIN(CLAMP(wall, 0, TIME_MAX_USEC) - leader->core->wall_offset_usec, now);
}

static FleetRequest request_of(Leader *leader, const JobRow *row, const Spec *spec, const char *kind,
                               Entry *entry, usec_t now) {
    usec_t submitted_at = from_wall(leader, strtoll(row->columns[COLUMN_SUBMITTED_AT], NULL, 10), now);
    uint32_t uid = leader_uid(leader, row->columns[COLUMN_USER]);
    FleetRequest request = {request_of_spec(row->id, uid, spec, kind, submitted_at), spec->host, entry};
    request.job.is_paused = *row->columns[COLUMN_PAUSED] == 't';
    return request;
}

static void take_seal(Entry *entry, const JobRow *row) {
    const char *seal = row->columns[COLUMN_SEAL];
    entry->seal = (Seal){};
    memcpy(entry->seal.text, seal, MIN(strspn(seal, "0123456789abcdef"), sizeof(entry->seal.text) - 1));
    entry->bytes = (int64_t)strlen(row->columns[COLUMN_SPEC]) +
                   MAX(strtoll(row->columns[COLUMN_ORIGIN_BYTES], NULL, 10), 0);
}

static uint64_t window_hash(const Spec *spec) {
    uint64_t hash = hash_text(0, spec->subject);
    for (size_t i = 0; i < spec->when.count; i++)
        hash = hash_text(hash, spec->when.items[i]);
    return hash;
}

static int index_or(const char *const names[], const char *name, int otherwise) {
    int index = name && *name ? name_index(names, name) : -1;
    return index >= 0 ? index : otherwise;
}

static Recorded read_recorded(const JobRow *row, const json_t *stored, const Spec *spec) {
    const char *const *columns = row->columns;
    int proximity = index_or(proximity_names, columns[COLUMN_PROXIMITY],
                             spec->subject ? PROXIMITY_DISTANT : PROXIMITY_NEAR);
    Recorded recorded = {
        .words = hash_words(columns[COLUMN_WHY], columns[COLUMN_REASON]),
        .n = (uint32_t)json_clamped(stored, "n", INT32_MAX / 2),
        .attempt = (uint32_t)json_clamped(stored, "attempt", INT32_MAX / 2),
        .state = (JobState)index_or(job_state_names, json_text(stored, "state"), JOB_QUEUED),
        .proximity = (Proximity)proximity,
        .need = (Proximity)index_or(proximity_names, columns[COLUMN_NEED], proximity),
        .stop = (Stop)index_or(stop_names, json_text(stored, "stop"), STOP_NONE),
        .is_paused = *columns[COLUMN_PAUSED] == 't',
    };
    recorded.is_bound = json_object_get(stored, "bound");
    return recorded;
}

static JobProgress read_progress(const Leader *leader, const Entry *entry, const JobRow *row,
                                 const json_t *stored, usec_t now) {
    const Recorded *recorded = &entry->recorded;
    Why why = (Why)index_or(why_names, row->columns[COLUMN_WHY], WHY_NO_SLOT);
    return (JobProgress){
        .since = json_clamped(stored, "since", 1)
                     ? from_wall(leader, json_clamped(stored, "since", INT64_MAX), now)
                     : now,
        .run_usec = json_clamped(stored, "run_usec", TIME_MAX_USEC),
        .earlier_run_usec = recorded->attempt > 1 ? json_clamped(stored, "run_usec", TIME_MAX_USEC) : 0,
        .frozen_usec = json_clamped(stored, "frozen_usec", TIME_MAX_USEC),
        .retry_at = json_clamped(stored, "retry_at", TIME_MAX_USEC),
        .other = (JobId)json_clamped(stored, "other", JOB_ID_MAX),
        .attempt = recorded->attempt,
        .failures = (uint16_t)json_clamped(stored, "failures", UINT16_MAX / 2),
        .state = recorded->state,
        .proximity = recorded->proximity,
        .why = recorded->stop != STOP_NONE ? why : WHY_NO_SLOT,
        .stop = recorded->stop,
        .paused = recorded->is_paused,
        .seated = recorded->state == JOB_RUNNING && (why == WHY_HAS_SLOT || recorded->stop != STOP_NONE),
    };
}

static void restore_refusals(Leader *leader, Entry *entry, json_t *refusals) {
    const char *name;
    json_t *words;
    json_object_foreach (refusals, name, words) {
        const Member *member = member_obtain(leader, name);
        if (member->host)
            dispatcher_restore_refusal(entry->job, member->host);
    }
    entry->refusals = json_is_object(refusals) ? json_incref(refusals) : NULL;
}

static void restore(Leader *leader, Entry *entry, const FleetRequest *request, const JobRow *row,
                    const json_t *stored, usec_t now) {
    const Recorded *recorded = &entry->recorded;
    JobProgress progress = read_progress(leader, entry, row, stored, now);
    BindingState binding = {.number = recorded->n};
    if (json_text(stored, "host"))
        entry->member = member_obtain(leader, json_text(stored, "host"));
    bool has_started = recorded->state != JOB_QUEUED;
    if (recorded->is_bound || has_started) {
        entry->member = entry->member ?: member_obtain(leader, "");
        binding = (BindingState){member_host(leader, entry->member), recorded->n, has_started,
                                 json_is_true(json_object_get(stored, "may_retry"))};
        entry->order_number = json_clamped(stored, "order_number", INT64_MAX);
        list_append(&entry->member->jobs, &entry->of_member);
        progress.attempt = MAX(progress.attempt, (uint32_t)has_started);
        leader->hosts_due_at = now;
    }
    if (has_started)
        entry->report = json_pack("{s:s, s:s, s:s, s:I}", "is", job_state_names[recorded->state], "why",
                                  row->columns[COLUMN_WHY], "reason", row->columns[COLUMN_REASON], "other",
                                  (json_int_t)progress.other);
    entry->job = dispatcher_restore(leader->dispatcher, request, &progress, binding, now);
    restore_refusals(leader, entry, json_object_get(stored, "refusals"));
    /* No report of it would count. */
    if (has_started && !recorded->is_bound)
        entry_lose(leader, entry, "has no record of it in the fleet's database", now);
}

static void follow_cap(Leader *leader, const Job *job, const char *cap) {
    if (!job->array || !*cap)
        return;
    int64_t running_max = strtoll(cap, NULL, 10);
    core_set_array_cap(leader->core, job->array, running_max > 0 ? running_max : NO_LIMIT);
}

static int check_state(const Leader *leader, const JobRow *row, const json_t *stored, Error *error) {
    if (retired_has(&leader->retired, row->id))
        return error_set(error, EINVAL, "it had already ended, and was queued again in the fleet's database");
    if (*row->columns[COLUMN_PROGRESS] &&
        (!stored ||
         state_is_ended((JobState)index_or(job_state_names, json_text(stored, "state"), JOB_QUEUED))))
        return error_set(error, EINVAL, "its state in the fleet's database is not valid");
    return 0;
}

void entry_admit(Leader *leader, const JobRow *row, Message *message, usec_t now) {
    /* Only an array's first row has its cap, and that task may be the one that the core has. */
    const Job *known = core_find_job(leader->core, row->id);
    if (known) {
        follow_cap(leader, known, row->columns[COLUMN_CAP]);
        return;
    }
    Error error = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    const char *progress = row->columns[COLUMN_PROGRESS];
    json_auto_t *stored = *progress ? json_loads(progress, 0, NULL) : NULL;
    /* Without its spec, its --cleanup and --notify are not ordered again either. */
    int r = check_state(leader, row, stored, &error) ?: read_spec(leader, row, &spec, &error);
    Entry *entry = NEW(Entry);
    *entry = (Entry){.window_hash = window_hash(&spec),
                     .submitted_on = member_obtain(leader, row->columns[COLUMN_SUBMITTED_ON]),
                     .recorded = read_recorded(row, stored, &spec)};
    if (state_is_ended(entry->recorded.state))
        entry->recorded.state = JOB_QUEUED;
    take_seal(entry, row);
    list_append(&leader->entries, &entry->of_all);

    CLEANUP(freep) char *kind = kind_of(&spec);
    FleetRequest request = request_of(leader, row, &spec, kind, entry, now);
    entry->is_new = leader->stage != STAGE_LOADING && !stored;
    if (entry->is_new)
        entry->job = dispatcher_submit(leader->dispatcher, &request, now);
    else
        restore(leader, entry, &request, row, stored, now);
    follow_cap(leader, entry->job, row->columns[COLUMN_CAP]);
    if (entry->is_new)
        entry_touch(leader, entry);
    if (r < 0)
        entry_fail(leader, entry, string_copy(error.message), now);
    /* One that has been bound has had all that it waited for. */
    if (entry->recorded.n == 0)
        dependencies_tie(leader, entry, &spec, message, now);
    extensions_foreach (extension, job_entered)
        extension->job_entered(leader, entry->job, &spec,
                               entry->is_new ? ENTRANCE_SUBMITTED : ENTRANCE_RESTORED, now);
}

void entry_revise(Leader *leader, const JobRow *row, const Message *message, usec_t now) {
    Job *job = core_find_job(leader->core, row->id);
    if (!job || job_is_ended(job))
        return;
    Entry *entry = job_entry(job);
    Error error = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    int r = read_spec(leader, row, &spec, &error);
    if (r >= 0 && !streq(leader_user(leader, job->user->uid), row->columns[COLUMN_USER]))
        r = error_set(&error, EINVAL, "its row in the fleet's database now names another user");
    if (r < 0) {
        entry_fail(leader, entry, string_copy(error.message), now);
        return;
    }
    CLEANUP(freep) char *kind = kind_of(&spec);
    FleetRequest request = request_of(leader, row, &spec, kind, entry, now);
    Renewal renewal = {window_hash(&spec) != entry->window_hash,
                       .start = json_is_true(json_object_get(message->body, "renews_start"))};
    if (renewal.window) {
        extensions_foreach (extension, window_leaving)
            extension->window_leaving(leader, job, now);
    }
    entry->window_hash = window_hash(&spec);
    entry->is_stale = true;
    take_seal(entry, row);
    json_decref(TAKE(entry->refusals));
    dispatcher_revise(leader->dispatcher, job, &request, renewal, now);
    extensions_foreach (extension, job_entered)
        extension->job_entered(leader, job, &spec, renewal.window ? ENTRANCE_NEW_WINDOW : ENTRANCE_REVISED,
                               now);
}

void entry_fail(Leader *leader, Entry *entry, char *reason, usec_t now) {
    if (job_is_ended(entry->job) || entry->failure) {
        free(reason);
        return;
    }
    entry->failure = reason;
    core_cancel(leader->core, entry->job, WHY_CANCELLED, 0, now);
}

void entry_free(Entry *entry) {
    json_decref(entry->report);
    json_decref(entry->result);
    json_decref(entry->refusals);
    free(entry->hand_back);
    free(entry->failure);
    free(entry);
}

void entry_forget(Leader *leader, Entry *entry, usec_t now) {
    Job *job = entry->job;
    extensions_foreach (extension, job_leaving)
        extension->job_leaving(leader, job, now);
    retired_add(&leader->retired, job->id);
    Window *window = job->window;
    bool outlasts = window && window->own && window->proximity != PROXIMITY_CLOSED && !window->watch;
    dispatcher_forget(leader->dispatcher, job, now);
    if (outlasts)
        core_drop_window(leader->core, window);
    list_remove(&leader->entries, &entry->of_all);
    entry_free(entry);
}

const char *leader_job_seal(const Job *job) {
    return job_entry(job)->seal.text;
}

const char *leader_job_submitted_on(const Job *job) {
    return job_entry(job)->submitted_on->name;
}

const char *leader_job_host(const Job *job) {
    const Member *member = job_entry(job)->member;
    return member ? member->name : NULL;
}

JobState leader_job_state(const Job *job) {
    const Entry *entry = job_entry(job);
    JobState state = fleet_job_state(job);
    if (state == JOB_CANCELLED && entry->failure)
        return entry->is_abandoned ? JOB_LOST : JOB_FAILED;
    if (state == JOB_QUEUED || state_is_ended(state))
        return state;
    /* The core presumes what its host will do. */
    return streq(json_text(entry->report, "is") ?: "", "frozen") ? JOB_FROZEN : JOB_RUNNING;
}
