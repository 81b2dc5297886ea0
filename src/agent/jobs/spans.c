/* Only what a job's row cannot tell is stored. Until its first start and after its end, that row has just
 * the first times at which its window came near and in; so a long queue costs nothing here. */
#include "agent/jobs/spans.h"

#include "store/timelines.h"

/* Otherwise a missing timeline is one that was dropped, and a gap is more honest than a guess. */
static bool never_frozen(const JobProgress *progress) {
    return progress->frozen_usec == 0 && progress->state != JOB_FROZEN;
}

void spans_note_progress(Agent *agent, const StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    if (!job || stored->started_at == 0)
        return;
    const JobProgress *old = &stored->progress, *new = &job->progress;
    if (new->proximity == old->proximity && (new->state == old->state || job_is_ended(job)))
        return;
    Timeline timeline = store_get_timeline(agent->store, job->id);
    if (timeline.count == 0 && never_frozen(old))
        timeline_push(&timeline, (TimelineMark){stored->started_at, old->state, old->proximity});
    timeline_push(&timeline, (TimelineMark){clock_usec(CLOCK_REALTIME), new->state, new->proximity});
    store_put_timeline(agent->store, job->id, &timeline);
}

/* Turns changes, oldest first, into spans. */
typedef struct Track {
    json_t *spans;
    const char *name; /* of the open span; NULL for a gap */
    usec_t since;
} Track;

static void add_span(json_t *spans, const char *name, json_int_t from_ms, json_int_t to_ms) {
    json_t *last = json_array_get(spans, json_array_size(spans) - 1);
    if (last && streq(json_string_value(json_array_get(last, 0)), name) &&
        json_integer_value(json_array_get(last, 2)) == from_ms)
        json_integer_set(json_array_get(last, 2), to_ms);
    else if (to_ms > from_ms)
        json_array_append_new(spans, json_pack("[s, I, I]", name, from_ms, to_ms));
}

static void track_change(Track *track, const char *name, usec_t at) {
    if (name == track->name)
        return;
    at = MAX(at, track->since);
    if (track->name)
        add_span(track->spans, track->name, track->since / USEC_PER_MSEC, at / USEC_PER_MSEC);
    track->name = name;
    track->since = at;
}

static Timeline timeline_of(Agent *agent, const StoredJob *stored) {
    if (stored->started_at == 0)
        return (Timeline){};
    Timeline timeline = store_get_timeline(agent->store, stored->id);
    const JobProgress *progress = &stored->progress;
    if (timeline.count == 0 && never_frozen(progress))
        timeline_push(&timeline, (TimelineMark){stored->started_at, JOB_RUNNING, progress->proximity});
    return timeline;
}

static json_t *describe_states(const StoredJob *stored, const Timeline *timeline, usec_t end) {
    Track track = {json_array(), job_state_names[JOB_QUEUED], stored->submitted_at};
    track_change(&track, NULL, stored->started_at ?: end);
    for (size_t i = 0; i < timeline->count && !state_is_ended(timeline->marks[i].state); i++)
        track_change(&track, job_state_names[timeline->marks[i].state], MIN(timeline->marks[i].at, end));
    track_change(&track, NULL, end);
    return track.spans;
}

static void track_first_times(Track *track, const StoredJob *stored, usec_t from, usec_t until) {
    if (stored->near_at > from && stored->near_at < until)
        track_change(track, proximity_names[PROXIMITY_NEAR], stored->near_at);
    if (stored->in_at > from && stored->in_at < until)
        track_change(track, proximity_names[PROXIMITY_IN], stored->in_at);
}

static json_t *describe_window(Agent *agent, const StoredJob *stored, const Timeline *timeline, usec_t now) {
    usec_t end = stored->closed_at ?: now;
    Track track = {json_array(), proximity_names[PROXIMITY_DISTANT], stored->submitted_at};
    track_first_times(&track, stored, 0, stored->started_at ?: end);
    if (stored->started_at)
        track_change(&track, NULL, stored->started_at);
    for (size_t i = 0; i < timeline->count; i++)
        track_change(&track, proximity_names[timeline->marks[i].proximity], MIN(timeline->marks[i].at, end));
    const Job *job = core_find_job(agent->core, stored->id);
    if (job && job->window && stored->started_at == 0)
        track_change(&track, proximity_names[job->window->proximity], job->window->since + wall_offset());
    if (stored->ended_at)
        track_first_times(&track, stored, stored->ended_at, end);
    /* Nothing records a window's leaving once its job has ended and it has been in. */
    if (stored->ended_at && stored->in_at && !stored->closed_at)
        end = MIN(end, MAX(stored->ended_at, stored->in_at + USEC_PER_SEC));
    track_change(&track, NULL, end);
    return track.spans;
}

void spans_describe(Agent *agent, const StoredJob *stored, bool has_window, json_t *object) {
    usec_t now = clock_usec(CLOCK_REALTIME);
    Timeline timeline = timeline_of(agent, stored);
    json_object_set_new(object, "spans", describe_states(stored, &timeline, stored->ended_at ?: now));
    json_object_set_new(object, "window",
                        has_window ? describe_window(agent, stored, &timeline, now) : json_array());
}
