#include "core/orders/adaptive_request.h"

#include <math.h>

#include "base/memory.h"

/* A rank is good while the time that its request has left could have changed by no more than this part. */
#define FRESH_PART 0.03f

/* A job takes the slot of another of its request if its chain is so many times as long, unless that one would
 * end within this part of the chain. */
#define SIBLING_MARGIN 2
#define SIBLING_WAIT_PART 0.1f

/* The most that one event looks at: of a request's seated jobs, and of the ties around a job. */
#define SEATED_VISITS 32
#define TIE_VISITS 32

static int request_compare(const void *first, const void *second) {
    const Request *a = first, *b = second;
    return COMPARE((uintptr_t)a->subject, (uintptr_t)b->subject)
               ?: COMPARE((uintptr_t)a->account, (uintptr_t)b->account)
               ?: COMPARE(a->stage, b->stage) ?: COMPARE(a->certain, b->certain);
}

static Request key_of(const Job *job) {
    const Window *window = job_need_window(job);
    Proximity stage = job_stage(job);
    return (Request){.subject = window->subject,
                     .account = job->account,
                     .stage = stage,
                     .certain = job_is_awaited(job) || stage < MIN(window->proximity, PROXIMITY_DISTANT)};
}

bool entry_is_current(const Entry *entry) {
    if (!job_need_window(entry->job))
        return false;
    Request key = key_of(entry->job);
    return request_compare(&key, entry->request) == 0;
}

static float chain_usec(const Entry *entry) {
    return entry->work_usec + entry->after_usec;
}

/* The longest chain first ends the last job soonest. */
static bool entry_before(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    return (COMPARE(a->job->terms.priority, b->job->terms.priority)
                ?: COMPARE(chain_usec(a), chain_usec(b)) ?: COMPARE(b->job->id, a->job->id)) > 0;
}

bool ranked_before(const void *first, const void *second) {
    const Job *a = first, *b = second;
    const Request *of_a = request_of(a), *of_b = request_of(b);
    if (of_a == of_b)
        return entry_before(a->order_data, b->order_data);
    return (COMPARE(of_a->owed, of_b->owed)
                ?: COMPARE(job_waiting_rank(a), job_waiting_rank(b)) ?: COMPARE(b->id, a->id)) > 0;
}

void requests_init(Requests *requests) {
    *requests = (Requests){.all.compare = request_compare};
}

static void request_free(void *item) {
    Request *request = item;
    list_foreach (Entry, entry, &request->jobs, of_request) {
        free(entry);
    }
    heap_clear(&request->waiting);
    free(request);
}

void requests_clear(Requests *requests) {
    index_clear(&requests->all, request_free);
}

/* Follows a change of its rank or its next job. */
static void take_place(Request *request) {
    const Entry *next = heap_top(&request->waiting);
    Job *before = request->queued;
    request->queued = next ? next->job : NULL;
    if (before && before != request->queued)
        account_queue_remove(&request->queue->jobs, before);
    if (request->queued)
        account_queue_put(&request->queue->jobs, request->queued);
}

static void set_work(Entry *entry, float work_usec) {
    entry->request->work_usec += ((double)work_usec - entry->work_usec) * entry->slots;
    entry->work_usec = work_usec;
}

static void set_backlog(Request *request, float backlog_usec) {
    request->queue->backlog_usec += (double)backlog_usec - request->backlog_usec;
    request->backlog_usec = backlog_usec;
}

float job_sample_work(const Job *job, usec_t now, float ret[WORK_CASES]) {
    predict_work_left(job, job_is_started(job) ? job_attempt_usec(job, now) : 0, ret, WORK_CASES);
    float mean = 0;
    for (int i = 0; i < WORK_CASES; i++)
        mean += ret[i] / WORK_CASES;
    return mean;
}

/* The entry of a job at one end of a dependency, if it is in the request. */
static Entry *dependency_end(const Request *request, const Tie *tie, const Job *job) {
    Entry *entry = tie->kind == TIE_AFTER || tie->kind == TIE_AFTER_ANY ? job->order_data : NULL;
    return entry && entry->request == request ? entry : NULL;
}

static void estimate(Entry *entry, usec_t now) {
    float cases[WORK_CASES];
    set_work(entry, job_sample_work(entry->job, now, cases));
    entry->after_usec = 0;
    int visits = TIE_VISITS;
    list_foreach (Tie, tie, job_waiter_ties(entry->job), of_job) {
        if (visits-- == 0)
            break;
        const Entry *dependent = dependency_end(entry->request, tie, tie->waiter);
        if (dependent)
            entry->after_usec = MAX(entry->after_usec, chain_usec(dependent));
    }
}

void entry_pass_chain(Requests *requests, Entry *last) {
    Request *request = last->request;
    Entry *reached[TIE_VISITS + 1] = {last};
    list_append(&requests->changed, &request->changed);
    for (int next = 0, count = 1, visits = TIE_VISITS; next < count; next++) {
        /* The newest first, since each new dependency brings a call. */
        for (Link *link = job_awaited_ties(reached[next]->job)->last; link; link = link->previous) {
            const Tie *tie = list_item(link, Tie, of_waiter);
            if (visits-- == 0)
                return;
            Entry *entry = dependency_end(request, tie, tie->job);
            if (!entry || entry->after_usec >= chain_usec(reached[next]))
                continue;
            entry->after_usec = chain_usec(reached[next]);
            reached[count++] = entry;
            if (entry->job->waiting && !entry->overdue) {
                heap_put(&request->waiting, entry);
                take_place(request);
            }
        }
    }
}

void request_join(Requests *requests, Job *job, LaneQueue *queue, usec_t now) {
    Request key = key_of(job), *request = index_find(&requests->all, &key);
    if (!request) {
        request = NEW(Request);
        *request = key;
        request->waiting = HEAP_INIT(Entry, place, entry_before);
        request->queue = queue;
        index_add(&requests->all, request);
    }
    Entry *entry = job->order_data = NEW(Entry);
    *entry = (Entry){.job = job, .request = request, .slots = job->terms.cpus};
    list_append(&request->jobs, &entry->of_request);
    estimate(entry, now);
    list_append(&requests->changed, &request->changed);
}

void request_leave(Requests *requests, Entry *entry) {
    Request *request = entry->request;
    set_work(entry, 0);
    list_remove(&request->jobs, &entry->of_request);
    entry->job->order_data = NULL;
    free(entry);
    if (request->jobs.count > 0) {
        list_append(&requests->changed, &request->changed);
        return;
    }
    list_remove(&requests->changed, &request->changed);
    set_backlog(request, 0);
    index_remove(&requests->all, request);
    request_free(request);
}

static List *rotation_of(Requests *requests, const Request *request) {
    return request->seated.count > 0    ? &requests->seated
           : request->waiting.count > 0 ? &requests->waiting
                                        : NULL;
}

static void follow_rotation(Requests *requests, Request *request, List *from) {
    List *to = rotation_of(requests, request);
    if (from && from != to)
        list_remove(from, &request->rotation);
    if (to)
        list_append(to, &request->rotation);
}

void entry_set_waiting(Requests *requests, Entry *entry, bool waiting, usec_t now) {
    Request *request = entry->request;
    List *rotation = rotation_of(requests, request);
    if (waiting)
        estimate(entry, now);
    (waiting ? heap_put : heap_remove)(&request->waiting, entry);
    (waiting ? list_append : list_remove)(&requests->waiting_jobs, &entry->link);
    follow_rotation(requests, request, rotation);
    /* Its haste goes by its next job. */
    if (request->jobs.count > 1)
        list_append(&requests->changed, &request->changed);
    take_place(request);
}

void entry_set_seated(Requests *requests, Entry *entry, int slots) {
    Request *request = entry->request;
    List *rotation = rotation_of(requests, request);
    request->slots += (uint32_t)slots;
    (slots > 0 ? list_append : list_remove)(&request->seated, &entry->link);
    follow_rotation(requests, request, rotation);
}

void entry_refresh(Requests *requests, Entry *entry, usec_t now) {
    float before = chain_usec(entry);
    estimate(entry, now);
    if (chain_usec(entry) == before)
        return;
    heap_put(&entry->request->waiting, entry);
    take_place(entry->request);
    if (fabsf(chain_usec(entry) - before) > entry->request->span_usec * FRESH_PART)
        list_append(&requests->changed, &entry->request->changed);
}

bool entry_displaces(const Entry *waiting, const Entry *seated, float slots, usec_t now) {
    float cases[WORK_CASES], chain = chain_usec(waiting);
    if (chain * slots < waiting->request->work_usec)
        return false;
    float left = job_sample_work(seated->job, now, cases);
    return chain > SIBLING_MARGIN * (left + seated->after_usec) && left > chain * SIBLING_WAIT_PART;
}

/* Of the jobs that are seated or next. If there are none, the others wait at a limit or for other requests.
 */
static const Entry *longest_entry(const Request *request) {
    const Entry *longest = heap_top(&request->waiting);
    int visits = SEATED_VISITS;
    list_foreach (Entry, entry, &request->seated, link) {
        if (visits-- == 0)
            break;
        if (!longest || chain_usec(entry) > chain_usec(longest))
            longest = entry;
    }
    return longest ?: list_first(&request->jobs, Entry, of_request);
}

/* It ends no sooner than its longest chain, nor than its work spread over the slots. Waiting holds up only
 * the jobs that have no slots. */
Outlook request_outlook(const Request *request, float slots, usec_t now) {
    const Entry *longest = longest_entry(request), *next = heap_top(&request->waiting);
    Outlook outlook = {.window = job_need_window(longest->job),
                       .stage = request->stage,
                       .certain = request->certain,
                       .lone = request->jobs.count == 1};
    float work[WORK_CASES], next_work[WORK_CASES] = {};
    float mean = job_sample_work(longest->job, now, work), width = MIN((float)longest->slots, slots);
    float rest = (float)MAX(request->work_usec - (double)longest->work_usec * longest->slots, 0);
    if (next == longest)
        memcpy(next_work, work, sizeof(work));
    else if (next)
        job_sample_work(next->job, now, next_work);
    outlook.work_usec = rest + mean * width;

    float delay = (float)MAX(request->queue->backlog_usec - request->backlog_usec, 0) / slots;
    for (int i = 0; i < WORK_CASES; i++) {
        float spread = (rest + work[i] * width) / slots;
        outlook.span[i] = MAX(work[i] + longest->after_usec, spread);
        outlook.later[i] =
            MAX(outlook.span[i], delay + MAX(next ? next_work[i] + next->after_usec : 0, spread));
    }
    return outlook;
}

bool request_is_fresh(const Requests *requests, const Request *request, usec_t now) {
    return !list_contains(&requests->changed, &request->changed) &&
           (float)(now - request->ranked_at) <= request->span_usec * FRESH_PART;
}

void request_rank(Requests *requests, Request *request, float slots, usec_t now) {
    int visits = SEATED_VISITS;
    list_foreach (Entry, entry, &request->seated, link) {
        if (visits-- == 0)
            break;
        estimate(entry, now);
    }
    if (request->queued)
        entry_refresh(requests, request->queued->order_data, now);
    Outlook outlook = request_outlook(request, slots, now);
    Prospect prospect = prospect_of(&outlook, now);
    set_backlog(request, outlook.work_usec * prospect.in_time);
    request->rank = log2f(prospect.yield);
    request->haste = log2f(prospect.haste);
    request->span_usec = prospect.span_usec;
    request->ranked_at = now;
    list_remove(&requests->changed, &request->changed);
    take_place(request);
}

void request_set_owed(Request *request, bool owed) {
    if (request->owed == owed)
        return;
    request->owed = owed;
    take_place(request);
}
