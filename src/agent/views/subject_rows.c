#include "agent/views/subject_rows.h"

#include "agent/exec/run.h"
#include "agent/services/services.h"
#include "base/suggest.h"
#include "format/json.h"

#define SUBJECTS_MAX 100

typedef enum Match {
    MATCH_EXACT,
    MATCH_ONE_SLIP,
    MATCH_PART,
    MATCH_SIMILAR,
    MATCH_NONE,
} Match;

typedef struct Ranked {
    const Subject *subject;
    Match match;
} Ranked;

typedef struct Ranking {
    const Call *call;
    const char *search;
    Ranked best[SUBJECTS_MAX];
    size_t seen;
} Ranking;

static Match match_name(const char *name, const char *search) {
    if (!search || streq(name, search))
        return MATCH_EXACT;
    size_t slips = typing_distance(search, name);
    if (slips <= 1)
        return MATCH_ONE_SLIP;
    if (strcasestr(name, search))
        return MATCH_PART;
    return slips == SIZE_MAX ? MATCH_NONE : MATCH_SIMILAR;
}

/* Those with jobs first, then the nearest. */
static int compare_ranked(const Ranked *a, const Ranked *b) {
    return COMPARE(a->match, b->match)
               ?: COMPARE(a->subject->jobs == 0, b->subject->jobs == 0)
                      ?: COMPARE(a->subject->proximity, b->subject->proximity);
}

static void visit_subject(void *item, void *userdata) {
    const Subject *subject = item;
    Ranking *ranking = userdata;
    const Call *call = ranking->call;
    if ((call->uid != EVERY_USER && call->uid != subject->user->uid) ||
        (call->subject && !streq(subject->name, call->subject)))
        return;
    Ranked ranked = {subject, match_name(subject->name, ranking->search)};
    if (ranked.match == MATCH_NONE)
        return;
    size_t place = MIN(ranking->seen, (size_t)SUBJECTS_MAX);
    ranking->seen++;
    for (; place > 0 && compare_ranked(&ranking->best[place - 1], &ranked) > 0; place--)
        if (place < SUBJECTS_MAX)
            ranking->best[place] = ranking->best[place - 1];
    if (place < SUBJECTS_MAX)
        ranking->best[place] = ranked;
}

static json_t *counts_to_json(const int64_t *counts, const char *const *names, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, names[i], json_integer(counts[i]));
    return object;
}

static json_t *describe_subject(Agent *agent, const Subject *subject) {
    int64_t jobs[JOB_STATE_COUNT] = {}, by_conditions[PROXIMITY_COUNT] = {};
    Proximity nearest = PROXIMITY_CLOSED;
    list_foreach (Window, window, &subject->windows, of_subject) {
        if (!window->job || job_is_ended(window->job))
            continue;
        jobs[job_true_state(window->job)]++;
        by_conditions[window->proximity] += window->own;
        nearest = MIN(nearest, window->proximity);
    }
    json_t *object = json_pack("{s:I, s:s, s:s?, s:o, s:o}", "uid", (json_int_t)subject->user->uid,
                               "proximity", proximity_names[subject->proximity], "nearest",
                               nearest == PROXIMITY_CLOSED ? NULL : proximity_names[nearest], "jobs",
                               counts_to_json(jobs, job_state_names, JOB_FROZEN + 1), "by_conditions",
                               counts_to_json(by_conditions, proximity_names, PROXIMITY_COUNT));
    /* A service has no window. */
    size_t services = traffic_count_sources(services_traffic(agent), subject->user->uid, subject->name);
    json_object_set_new(object, "services", json_integer((json_int_t)services));
    json_put_bytes(object, "subject", subject->name);
    return object;
}

json_t *subject_rows(const Call *call, const char *search, size_t *ret_count) {
    Ranking ranking = {call, search};
    index_visit(&call->agent->core->subjects, visit_subject, &ranking);
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(ranking.seen, (size_t)SUBJECTS_MAX); i++)
        json_array_append_new(rows, describe_subject(call->agent, ranking.best[i].subject));
    *ret_count = ranking.seen;
    return rows;
}
