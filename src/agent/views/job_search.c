#include "agent/views/job_search.h"

#include "agent/exec/run.h"
#include "format/json.h"
#include "format/spec.h"
#include "store/arrays.h"
#include "store/search.h"

/* Reading so many rows that are not wanted costs about what it does to look up the next one that is. */
#define SKIPPED_ROWS_MAX 8

typedef struct Unfinished {
    JobId id;
    JobState state;
    Proximity need;
    bool may_be_for_another; /* a service has no window, so only its description has its subject */
} Unfinished;

/* An array's rows, as they are being counted. */
typedef struct Fold {
    FoundRow queued, ended;
} Fold;

struct JobSearch {
    Agent *agent;
    JobFilter filter;
    JobId first, last; /* the ids that the filter's array leaves */
    usec_t deadline;
    bool has_begun;
    Found found;
    FoundRow beyond[JOB_LIST_COUNT]; /* a row that is known to come after the page, unless its id is 0 */

    /* Those whose text has yet to be read, in order of id. */
    Unfinished *unread;
    size_t unread_count, next_unread, skipped;

    EndCursor *cursors;
    size_t cursor_count, next_cursor;
    int64_t visited; /* with the present cursor */

    ArraySpan *arrays;
    Fold *folds; /* one for each */
    size_t array_count;
};

JobSearch *job_search_new(Agent *agent, JobFilter filter) {
    JobSearch *search = NEW(JobSearch);
    *search = (JobSearch){agent, filter, .last = JOB_ID_MAX};
    return search;
}

void job_search_free(JobSearch *search) {
    if (!search)
        return;
    job_pattern_clear(&search->filter.pattern);
    for (size_t i = 0; i < JOB_LIST_COUNT; i++)
        free(search->found.lists[i].rows);
    free(search->unread);
    free(search->cursors);
    free(search->arrays);
    free(search->folds);
    free(search);
}

const Found *job_search_found(const JobSearch *search) {
    return &search->found;
}

size_t job_search_bytes(const JobSearch *search) {
    size_t bytes =
        search->unread_count * sizeof(Unfinished) + search->array_count * (sizeof(ArraySpan) + sizeof(Fold));
    for (size_t i = 0; i < JOB_LIST_COUNT; i++)
        bytes += search->found.lists[i].count * sizeof(FoundRow);
    return bytes;
}

static int row_compare(const void *first, const void *second) {
    const FoundRow *a = first, *b = second;
    /* The rank of an ended job is negative. Of those that ended together, the newest comes first. */
    return COMPARE(b->is_named, a->is_named) ?: COMPARE(a->rank, b->rank) ?:
           a->rank < 0                       ? COMPARE(b->id, a->id) : COMPARE(a->id, b->id);
}

/* Moves the `wanted` first rows to the front, in no order. A far page would take too long to sort for. */
static void rows_select(FoundRow *rows, size_t count, size_t wanted) {
    while (wanted > 0 && wanted < count) {
        FoundRow pivot = rows[(uint64_t)random() * count / ((uint64_t)RAND_MAX + 1)];
        size_t before = 0;
        for (size_t i = 0; i < count; i++) {
            FoundRow row = rows[i];
            if (row_compare(&row, &pivot) > 0)
                continue;
            rows[i] = rows[before];
            rows[before++] = row;
        }
        if (before > wanted) {
            count = before;
        } else {
            rows += before;
            count -= before;
            wanted -= before;
        }
    }
}

/* How many rows of a list there are up to the page's end. */
static size_t reach_of(const JobFilter *filter, JobList list) {
    return (size_t)(list == JOB_LIST_RUNNING ? filter->pinned : filter->offset + filter->limit);
}

static void add_row(JobSearch *search, JobList which, FoundRow row) {
    FoundList *list = &search->found.lists[which];
    size_t reach = reach_of(&search->filter, which);
    FoundRow *beyond = &search->beyond[which];
    list->row_total++;
    if (reach == 0 || (beyond->id > 0 && row_compare(&row, beyond) > 0))
        return;
    if (list->count >= 2 * reach) {
        rows_select(list->rows, list->count, reach);
        rows_select(list->rows + reach, list->count - reach, 1);
        *beyond = list->rows[reach];
        list->count = reach;
    }
    GROW(list->rows, list->count);
    list->rows[list->count++] = row;
}

static void keep_page(JobSearch *search, JobList which) {
    FoundList *list = &search->found.lists[which];
    size_t reach = reach_of(&search->filter, which);
    rows_select(list->rows, list->count, reach);
    list->count = MIN(list->count, reach);
    size_t offset = MIN(which == JOB_LIST_RUNNING ? 0 : (size_t)search->filter.offset, list->count);
    rows_select(list->rows, list->count, offset);
    list->count -= offset;
    if (list->count == 0)
        return;
    memmove(list->rows, list->rows + offset, list->count * sizeof(FoundRow));
    qsort(list->rows, list->count, sizeof(FoundRow), row_compare);
}

static int span_compare(const void *key, const void *item) {
    JobId id = *(const JobId *)key;
    const ArraySpan *span = item;
    return id <= span->id ? -1 : id > span->last;
}

static void add_job(JobSearch *search, JobList which, JobId id, int64_t rank) {
    FoundRow row = {id, rank, 1, job_pattern_names(&search->filter.pattern, id)};
    bool is_named_alone = row.is_named && search->filter.pattern.first == search->filter.pattern.last;
    const ArraySpan *span =
        search->array_count > 0 && which >= JOB_LIST_QUEUED && !is_named_alone
            ? bsearch(&id, search->arrays, search->array_count, sizeof(*span), span_compare)
            : NULL;
    if (!span) {
        add_row(search, which, row);
        return;
    }
    Fold *fold = &search->folds[span - search->arrays];
    FoundRow *whole = which == JOB_LIST_QUEUED ? &fold->queued : &fold->ended;
    uint32_t jobs = whole->jobs + 1;
    if (jobs == 1 || row_compare(&row, whole) < 0)
        *whole = row;
    whole->jobs = jobs;
}

static void add_unfinished(JobSearch *search, const Unfinished *job) {
    search->found.jobs[job->state]++;
    if (job->state == JOB_QUEUED)
        add_job(search, JOB_LIST_QUEUED, job->id, job->need);
    else
        add_job(search,
                job->state == JOB_RUNNING && search->filter.pinned ? JOB_LIST_RUNNING : JOB_LIST_STARTED,
                job->id, 0);
}

static bool covers_id(const JobSearch *search, JobId id) {
    return id >= search->first && id <= search->last;
}

static void visit_job(void *item, void *userdata) {
    const Job *job = item;
    JobSearch *search = userdata;
    const JobFilter *filter = &search->filter;
    if (job_is_ended(job) || job->terms.hosted ||
        (filter->uid != EVERY_USER && filter->uid != job->user->uid) || !covers_id(search, job->id) ||
        (filter->services_only && !job->terms.service) ||
        (filter->subject && !job->terms.service &&
         !(job->window && streq(job->window->subject->name, filter->subject))))
        return;
    Unfinished unfinished = {job->id, job_true_state(job), job->need, filter->subject && job->terms.service};
    if (state_is_ended(unfinished.state) || !(filter->states & 1U << unfinished.state))
        return;
    if (!unfinished.may_be_for_another &&
        (!filter->pattern.folded || job_pattern_names(&filter->pattern, job->id))) {
        add_unfinished(search, &unfinished);
        return;
    }
    GROW(search->unread, search->unread_count);
    search->unread[search->unread_count++] = unfinished;
}

static int begin(JobSearch *search) {
    const JobFilter *filter = &search->filter;
    Store *store = search->agent->store;
    int r;
    search->has_begun = true;
    if (filter->array > 0) {
        StoredArray array = {};
        if ((r = store_get_array(store, filter->array, &array)) < 0)
            return r == -ENOENT ? 0 : r;
        search->first = array.id + 1;
        search->last = array.last;
    } else if (filter->folds_arrays) {
        if ((r = store_array_spans(store, filter->uid, &search->arrays)) < 0)
            return r;
        search->array_count = (size_t)r;
        search->folds = NEW_ARRAY(Fold, search->array_count);
    }
    if (filter->states & ~STATES_UNFINISHED && !filter->services_only) {
        if ((r = store_end_cursors(store, filter->uid, &search->cursors)) < 0)
            return r;
        search->cursor_count = (size_t)r;
    }
    if (filter->states & STATES_UNFINISHED)
        index_visit(&search->agent->core->jobs, visit_job, search);
    return 0;
}

static bool has_time(const JobSearch *search) {
    return agent_now() < search->deadline;
}

static bool is_for(const char *spec, const char *subject) {
    CLEANUP(strv_clear) Strv texts = {};
    if (SPEC_PEEK(spec, "for" BASE64_SUFFIX, &texts)) {
        CLEANUP(freep) char *name = NULL;
        size_t size;
        return texts.count == 1 && base64_decode(texts.items[0], &name, &size) >= 0 &&
               size == strlen(subject) && memcmp(name, subject, size) == 0;
    }
    if (SPEC_PEEK(spec, "for", &texts))
        return texts.count == 1 && streq(texts.items[0], subject);
    return streq(subject, SPEC_OWN_SUBJECT) && SPEC_PEEK(spec, "when", &texts);
}

static bool text_matches(const JobFilter *filter, JobId id, const char *spec) {
    return !filter->pattern.folded || job_pattern_names(&filter->pattern, id) ||
           job_pattern_matches(&filter->pattern, spec);
}

static bool visit_spec(JobId id, const char *spec, void *userdata) {
    JobSearch *search = userdata;
    while (search->next_unread < search->unread_count && search->unread[search->next_unread].id < id)
        search->next_unread++; /* it has been dropped meanwhile */
    if (search->next_unread == search->unread_count)
        return false;
    const Unfinished *job = &search->unread[search->next_unread];
    if (job->id > id)
        return ++search->skipped < SKIPPED_ROWS_MAX;
    if ((!job->may_be_for_another || is_for(spec, search->filter.subject)) &&
        text_matches(&search->filter, id, spec))
        add_unfinished(search, job);
    search->next_unread++;
    search->skipped = 0;
    return has_time(search);
}

static int read_unfinished(JobSearch *search) {
    int r =
        store_visit_specs(search->agent->store, search->unread[search->next_unread].id, visit_spec, search);
    if (r == 0)
        search->next_unread = search->unread_count;
    return r;
}

static bool needs_detail(const JobFilter *filter) {
    return filter->subject || filter->pattern.folded || (filter->states | STATES_UNFINISHED) != STATES_ALL;
}

/* Then the store knows how many there are, and only a user's latest can be on the page. */
static bool takes_every_end(const JobSearch *search) {
    return !needs_detail(&search->filter) && search->filter.array == 0 && search->array_count == 0;
}

static bool is_wanted(const JobFilter *filter, const EndedJob *job) {
    return filter->states & 1U << job->state && (!filter->subject || is_for(job->spec, filter->subject)) &&
           text_matches(filter, job->id, job->spec);
}

static bool has_seen_enough(const JobSearch *search) {
    return takes_every_end(search) && (size_t)search->visited >= reach_of(&search->filter, JOB_LIST_ENDED);
}

static bool visit_end(const EndedJob *job, void *userdata) {
    JobSearch *search = userdata;
    search->visited++;
    if (covers_id(search, job->id) && (!job->spec || is_wanted(&search->filter, job))) {
        search->found.ended++;
        search->found.jobs[job->state] += job->spec != NULL;
        add_job(search, JOB_LIST_ENDED, job->id, -job->ended_at);
    }
    return !has_seen_enough(search) && has_time(search);
}

static int read_ended(JobSearch *search) {
    EndCursor *cursor = &search->cursors[search->next_cursor];
    int r = store_visit_ends(search->agent->store, cursor, needs_detail(&search->filter), visit_end, search);
    if (r < 0 || (r > 0 && !has_seen_enough(search)))
        return r;
    int64_t unvisited = r > 0 ? MAX(cursor->kept - search->visited, 0) : 0;
    search->found.ended += unvisited;
    search->found.lists[JOB_LIST_ENDED].row_total += unvisited;
    search->visited = 0;
    search->next_cursor++;
    return 0;
}

static void finish(JobSearch *search) {
    for (size_t i = 0; i < search->array_count; i++) {
        if (search->folds[i].queued.jobs > 0)
            add_row(search, JOB_LIST_QUEUED, search->folds[i].queued);
        if (search->folds[i].ended.jobs > 0)
            add_row(search, JOB_LIST_ENDED, search->folds[i].ended);
    }
    for (size_t list = 0; list < JOB_LIST_COUNT; list++)
        keep_page(search, (JobList)list);
}

int job_search_step(JobSearch *search, usec_t deadline) {
    search->deadline = deadline;
    int r = 0;
    do {
        if (!search->has_begun) {
            r = begin(search);
        } else if (search->next_unread < search->unread_count) {
            r = read_unfinished(search);
        } else if (search->next_cursor < search->cursor_count) {
            r = read_ended(search);
        } else {
            finish(search);
            return 1;
        }
    } while (r >= 0 && has_time(search));
    return MIN(r, 0);
}
