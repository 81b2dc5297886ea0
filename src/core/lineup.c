#include "core/lineup.h"

#include "base/memory.h"
#include "core/internal.h"

typedef struct Rank {
    const Lineup *lineup;
    Job **first, **next, **end;
    HeapPlace place;
} Rank;

bool job_yields_before(Core *core, const Job *a, const Job *b, usec_t now) {
    bool a_stops = a->progress.stop != STOP_NONE, b_stops = b->progress.stop != STOP_NONE;
    return a_stops != b_stops ? a_stops : core->order->type->yields_before(core->order, a, b, now);
}

static int compare_rank(const Job *a, const Job *b) {
    return COMPARE(a->user->uid, b->user->uid)
               ?: COMPARE(a->need, b->need)
               ?: COMPARE(!job_need_window(a), !job_need_window(b))
               ?: a->account == b->account ? 0
                                           : strcmp(a->account->name ?: "", b->account->name ?: "");
}

static int compare_jobs(const void *first, const void *second, void *userdata) {
    const Job *a = *(Job *const *)first, *b = *(Job *const *)second;
    const Lineup *lineup = userdata;
    return compare_rank(a, b) ?: job_yields_before(lineup->core, a, b, lineup->now) ? -1 : 1;
}

static bool rank_before(const void *first, const void *second) {
    const Rank *a = first, *b = second;
    return job_yields_before(a->lineup->core, *a->next, *b->next, a->lineup->now);
}

static void line_up(Lineup *lineup) {
    const List *started = &lineup->core->started;
    Job **jobs = lineup->jobs = NEW_ARRAY(Job *, started->count);
    size_t count = 0;
    /* The latest mostly give way first, and the sort is quickest on what is in order. */
    for (Link *link = started->last; link; link = link->previous) {
        Job *job = CONTAINER_OF(link, Job, started);
        if (job->progress.seated)
            jobs[count++] = job;
    }
    qsort_r((void *)jobs, count, sizeof(Job *), compare_jobs, lineup);
    for (size_t from = 0, to = 1; from < count; to++) {
        if (to < count && compare_rank(jobs[from], jobs[to]) == 0)
            continue;
        GROW(lineup->ranks, lineup->rank_count);
        lineup->ranks[lineup->rank_count++] = (Rank){lineup, .first = jobs + from, .end = jobs + to};
        from = to;
    }
    lineup->merge = HEAP_INIT(Rank, place, rank_before);
}

/* The order may know nothing more of a job that has lost its slots. */
static void move_on(Lineup *lineup, Rank *rank) {
    while (rank->next < rank->end && !(*rank->next)->progress.seated)
        rank->next++;
    (rank->next < rank->end ? heap_put : heap_remove)(&lineup->merge, rank);
}

void lineup_rewind(Lineup *lineup) {
    if (!lineup->jobs)
        line_up(lineup);
    heap_clear(&lineup->merge);
    for (size_t i = 0; i < lineup->rank_count; i++) {
        Rank *rank = &lineup->ranks[i];
        rank->place = 0;
        rank->next = rank->first;
        move_on(lineup, rank);
        rank->first = rank->next;
    }
}

Job *lineup_next(Lineup *lineup) {
    Rank *rank = heap_top(&lineup->merge);
    if (!rank)
        return NULL;
    Job *job = *rank->next++;
    move_on(lineup, rank);
    return job;
}

void lineup_clear(Lineup *lineup) {
    heap_clear(&lineup->merge);
    free((void *)TAKE(lineup->jobs));
    free(TAKE(lineup->ranks));
    lineup->rank_count = 0;
}
