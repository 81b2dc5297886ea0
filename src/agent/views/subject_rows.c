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
    const Subject *subject; /* either may be NULL */
    const SubjectJobs *other;
    Match match;
} Ranked;

typedef struct Ranking {
    const Call *call;
    const char *search;
    const SubjectJobs *others;
    size_t other_count;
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

static bool has_jobs(const Ranked *ranked) {
    return ranked->other || ranked->subject->jobs > 0;
}

static Proximity proximity_of(const Ranked *ranked) {
    return ranked->subject ? ranked->subject->proximity : PROXIMITY_DISTANT;
}

static const char *name_of(const Ranked *ranked) {
    return ranked->subject ? ranked->subject->name : ranked->other->name;
}

/* Those with jobs first, then the nearest. */
static int compare_ranked(const Ranked *a, const Ranked *b) {
    return COMPARE(a->match, b->match) ?: COMPARE(has_jobs(b), has_jobs(a)) ?: COMPARE(proximity_of(a), proximity_of(b));
}

static int compare_others(const void *first, const void *second) {
    const SubjectJobs *a = first, *b = second;
    return COMPARE(a->uid, b->uid) ?: strcmp(a->name, b->name);
}

static void rank(Ranking *ranking, Ranked ranked) {
    ranked.match = match_name(name_of(&ranked), ranking->search);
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

static void visit_subject(void *item, void *userdata) {
    const Subject *subject = item;
    Ranking *ranking = userdata;
    const Call *call = ranking->call;
    if ((call->uid != EVERY_USER && call->uid != subject->user->uid) ||
        (call->subject && !streq(subject->name, call->subject)))
        return;
    SubjectJobs key = {subject->name, .uid = subject->user->uid};
    rank(ranking,
         (Ranked){subject, ranking->other_count > 0 ? bsearch(&key, ranking->others, ranking->other_count,
                                                              sizeof(key), compare_others)
                                                    : NULL});
}

static json_t *counts_to_json(const int64_t *counts, const char *const *names, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, names[i], json_integer(counts[i]));
    return object;
}

static json_t *describe_subject(Agent *agent, const Ranked *ranked) {
    const Subject *subject = ranked->subject;
    SubjectJobs all = ranked->other ? *ranked->other
                                    : (SubjectJobs){.uid = subject->user->uid, .nearest = PROXIMITY_CLOSED};
    int64_t by_conditions[PROXIMITY_COUNT] = {};
    list_foreach (Window, window, subject ? &subject->windows : &(List){}, of_subject) {
        if (!window->job || job_is_ended(window->job) || window->job->terms.hosted)
            continue;
        all.jobs[job_true_state(window->job)]++;
        by_conditions[window->proximity] += window->own;
        all.nearest = MIN(all.nearest, window->proximity);
    }
    json_t *object = json_pack("{s:o, s:s?, s:s, s:s?, s:o, s:o}", "uid",
                               all.uid == EVERY_USER ? json_null() : json_integer(all.uid), "user", all.user,
                               "proximity", proximity_names[proximity_of(ranked)], "nearest",
                               all.nearest == PROXIMITY_CLOSED ? NULL : proximity_names[all.nearest], "jobs",
                               counts_to_json(all.jobs, job_state_names, JOB_FROZEN + 1), "by_conditions",
                               counts_to_json(by_conditions, proximity_names, PROXIMITY_COUNT));
    /* A service has no window. */
    size_t services = traffic_count_sources(services_traffic(agent), all.uid, name_of(ranked));
    json_object_set_new(object, "services", json_integer((json_int_t)services));
    json_put_bytes(object, "subject", name_of(ranked));
    return object;
}

json_t *subject_rows(const Call *call, const char *search, SubjectJobs *others, size_t other_count,
                     size_t *ret_count) {
    Core *core = call->agent->core;
    if (other_count > 1)
        qsort(others, other_count, sizeof(*others), compare_others);
    Ranking ranking = {call, search, others, other_count};
    index_visit(&core->subjects, visit_subject, &ranking);
    for (size_t i = 0; i < other_count; i++)
        if (!core_find_subject(core, others[i].uid, others[i].name))
            rank(&ranking, (Ranked){.other = &others[i]});
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(ranking.seen, (size_t)SUBJECTS_MAX); i++)
        json_array_append_new(rows, describe_subject(call->agent, &ranking.best[i]));
    *ret_count = ranking.seen;
    return rows;
}
