#include "fleet/leader/queue.h"

#include "core/array.h"
#include "core/roster.h"
#include "dispatch/internal.h"
#include "fleet/leader/internal.h"
#include "format/units.h"

static json_t *describe_job(const Leader *leader, const Job *job, usec_t now) {
    const JobTerms *terms = &job->terms;
    JobState state = leader_job_state(job);
    const char *waits_for = state != JOB_QUEUED ? NULL : roster_waits_for(job) ?: "slot";
    json_t *resources = must(json_object());
    const FleetJob *fleet_job = job->fleet;
    for (size_t i = 0; i < fleet_job->want_count; i++)
        json_object_set_new(resources, fleet_job->wants[i].name, json_integer(fleet_job->wants[i].count));
    return must(json_pack("{s:I, s:s, s:s, s:s?, s:s?, s:b, s:i, s:o?, s:n, s:s, s:f, s:o?, s:o?, s:o, s:n}",
                          "id", (json_int_t)job->id, "user", leader_user(leader, job->user->uid), "state",
                          job_state_names[state], "host", state == JOB_QUEUED ? NULL : leader_job_host(job),
                          "waits_for", waits_for, "service", false, "cpus", terms->cpus, "memory_bytes",
                          terms->memory_bytes > 0 ? json_integer(terms->memory_bytes) : NULL, "pool",
                          "submitted_at",
                          format_timestamp(terms->submitted_at + leader->core->wall_offset_usec).text,
                          "run_s", usec_to_seconds(job_attempt_usec(job, now)), "timeout_s",
                          terms->timeout_usec > 0 ? json_real(usec_to_seconds(terms->timeout_usec)) : NULL,
                          "array", job->array ? json_integer((json_int_t)job->array->whole.id) : NULL,
                          "resources", resources, "resource_indices"));
}

/* 0, which nobody has, for one who has had no job. */
static uint32_t find_user(const Leader *leader, const char *name) {
    uint32_t uid = (uint32_t)leader->users.count;
    while (uid > 0 && !streq(leader_user(leader, uid), name))
        uid--;
    return uid;
}

int leader_list_queue(const Leader *leader, const json_t *request, json_t **ret, Error *error) {
    size_t limit = (size_t)json_clamped(request, "limit", ROSTER_MAX);
    const char *user = json_text(request, "user");
    uint32_t uid = user ? find_user(leader, user) : ROSTER_EVERY_USER;
    CLEANUP(freep) const Job **jobs = NEW_ARRAY(const Job *, limit);
    usec_t now = clock_usec(CLOCK_MONOTONIC);
    json_t *rows = must(json_array());
    for (size_t i = 0, count = roster_fill(leader->core, uid, jobs, limit, now); i < count; i++)
        json_array_append_new(rows, describe_job(leader, jobs[i], now));
    *ret = must(json_pack("{s:o}", "jobs", rows));
    return 0;
}
