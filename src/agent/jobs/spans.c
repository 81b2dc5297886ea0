#include "agent/jobs/spans.h"

#include "agent/context/watch.h"
#include "store/moves.h"
#include "store/timelines.h"

/* The name of a span whose record has been dropped or erased, or was never made. */
static const char unknown[] = "unknown";

/* Otherwise a missing timeline is one that was dropped, and what happened is not known. */
static bool never_frozen(const JobProgress *progress) {
    return progress->frozen_usec == 0 && progress->state != JOB_FROZEN;
}

void spans_note_progress(Agent *agent, const StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    if (!job || stored->started_at == 0)
        return;
    const JobProgress *old = &stored->progress, *new = &job->progress;
    if (new->state == old->state || job_is_ended(job))
        return;
    Timeline timeline = store_get_timeline(agent->store, job->id);
    if (timeline.count == 0 && never_frozen(old))
        timeline_push(&timeline, (TimelineMark){stored->started_at, old->state});
    timeline_push(&timeline, (TimelineMark){clock_usec(CLOCK_REALTIME), new->state});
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
        timeline_push(&timeline, (TimelineMark){stored->started_at, JOB_RUNNING});
    return timeline;
}

static json_t *describe_states(const StoredJob *stored, const Timeline *timeline, usec_t end) {
    Track track = {json_array(), job_state_names[JOB_QUEUED], stored->submitted_at};
    track_change(&track, unknown, stored->started_at ?: end);
    for (size_t i = 0; i < timeline->count && !state_is_ended(timeline->marks[i].state); i++)
        track_change(&track, job_state_names[timeline->marks[i].state], MIN(timeline->marks[i].at, end));
    track_change(&track, NULL, end);
    return track.spans;
}

/* A job, and what the core still has of it. */
typedef struct Shown {
    const StoredJob *stored;
    const Subject *subject; /* NULL for one that has the default context */
    const Window *window;   /* NULL once the job is forgotten, unless its conditions are still followed */
    usec_t now;
} Shown;

/* For a job that must finish, a window that follows its subject begins again when that closes. */
static bool reopens(const Shown *shown, const StoredWindow *window, usec_t closed_at) {
    return window->must_finish && !window->own && closed_at < (shown->stored->ended_at ?: USEC_NEVER);
}

static usec_t window_end(const Shown *shown, const StoredWindow *window) {
    if (window->closed_at && !reopens(shown, window, window->closed_at))
        return window->closed_at;
    return window->replaced_at ?: (window->closed_at ? shown->stored->ended_at : 0) ?: shown->now;
}

/* Where a window is that has not moved for as long as its moves are known. */
static const char *resting_name(const Shown *shown, const StoredWindow *window, const WindowMoves *moves) {
    if (window->own && moves->known_from == window->opened_at)
        return proximity_names[PROXIMITY_DISTANT];
    if (window->replaced_at)
        return proximity_names[window->last];
    if (window->own)
        return shown->window ? proximity_names[shown->window->proximity] : unknown;
    return proximity_names[shown->subject ? shown->subject->proximity : PROXIMITY_DISTANT];
}

static void track_window(Agent *agent, const Shown *shown, const StoredWindow *window, Track *track) {
    const StoredJob *stored = shown->stored;
    usec_t end = window_end(shown, window);
    WindowMoves moves = store_get_moves(agent->store, stored, window, end);
    bool is_open = !window->replaced_at && !window->closed_at;
    /* How long a subject has been where it is belongs to its present context, which is never dropped. */
    if (is_open && !window->own && moves.count == 0 && shown->subject && shown->subject->since != 0)
        moves.known_from = MIN(moves.known_from, shown->subject->since + wall_offset());
    track_change(track, unknown, window->opened_at);
    track_change(track,
                 moves.count > 0 ? proximity_names[moves.items[moves.count - 1].from]
                                 : resting_name(shown, window, &moves),
                 MIN(moves.known_from, end));
    for (size_t i = moves.count; i-- > 0;) {
        const Move *move = &moves.items[i];
        if (move->to == PROXIMITY_CLOSED && !reopens(shown, window, move->at)) {
            end = move->at;
            break;
        }
        track_change(track, proximity_names[move->to == PROXIMITY_CLOSED ? PROXIMITY_DISTANT : move->to],
                     move->at);
    }
    /* Nothing says when its conditions ceased to be followed. Its last move keeps the shortest span. */
    usec_t followed_until = MAX(stored->ended_at, track->since + USEC_PER_MSEC);
    if (is_open && window->own && !shown->window)
        track_change(track, unknown, MIN(followed_until, end));
    /* The store lacks the latest move while it cannot be written. */
    if (is_open && shown->window)
        track_change(track, proximity_names[shown->window->proximity], shown->window->since + wall_offset());
    track_change(track, NULL, end);
}

static void describe_windows(Agent *agent, const StoredJob *stored, bool is_confined, usec_t now,
                             json_t *object) {
    JobWindows windows = store_get_windows(agent->store, stored);
    const StoredWindow *present = &windows.items[0];
    const Job *job = core_find_job(agent->core, stored->id);
    CLEANUP(freep) char *name = NULL;
    json_get_bytes(object, "for", &name, &(Error){});
    Shown shown = {stored, name ? core_find_subject(agent->core, stored->uid, name) : NULL,
                   job ? job->window : NULL, now};
    if (!job && present->own && !present->closed_at)
        shown.window = watches_find_lingering(agent, stored->id);

    Track track = {json_array(), NULL, stored->submitted_at};
    if (windows.count == JOB_WINDOWS_MAX) {
        track_change(&track, unknown, stored->submitted_at);
        track_change(&track, NULL, windows.items[windows.count - 1].opened_at);
    }
    bool has_window = json_is_string(json_object_get(object, "for"));
    for (size_t i = windows.count; i-- > 0;) {
        const StoredWindow *window = &windows.items[i];
        if (is_confined && i > 0 && window->exists && window->subject != present->subject) {
            track_change(&track, unknown, window->opened_at);
            track_change(&track, NULL, window->replaced_at);
        } else if (window->exists && (has_window || i > 0)) {
            track_window(agent, &shown, window, &track);
        }
    }
    json_object_set_new(object, "window", track.spans);
    json_put_bytes(object, "follows", !present->exists ? NULL : present->own ? "conditions" : "subject");
    json_put_bytes(object, "window_proximity",
                   job && job->window ? proximity_names[job->window->proximity] : NULL);
}

void spans_describe(Agent *agent, const StoredJob *stored, bool is_confined, json_t *object) {
    usec_t now = clock_usec(CLOCK_REALTIME);
    Timeline timeline = timeline_of(agent, stored);
    json_object_set_new(object, "spans", describe_states(stored, &timeline, stored->ended_at ?: now));
    describe_windows(agent, stored, is_confined, now, object);
}
