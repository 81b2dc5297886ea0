#include "agent/exec/wait_ties.h"

#include "agent/exec/saved_waits.h"
#include "agent/rpc/peer.h"
#include "agent/state/budget.h"
#include "agent/state/module.h"
#include "base/memory.h"
#include "core/need.h"

/* nigh's commands try to reconnect five times a second. */
#define RETURN_USEC (5 * USEC_PER_SEC)
/* A person's ties are made and undone so many in each pass. It is a count and not a time, since the core does
 * its part of the work later in the pass. */
#define SLICE_TIES 4000

struct WaitTies {
    Agent *agent;
    ProcessId client;
    JobId caller;
    bool is_person;
    Tie **ties; /* by rising job */
    size_t count;
    JobIds untied;   /* the jobs that are still to get theirs, by falling id */
    uint64_t number; /* of its file; 0 until it has one */
    JobIds muted;    /* as that has them */
    Link of_people, of_unsaved, of_restored, of_slices;
};

typedef struct AllWaitTies {
    List people, unsaved;
    List growing, shrinking;
    Budget budget;
    List restored; /* whose clients have yet to come back */
    usec_t restored_until;
    uint64_t last_number;
    /* The files of waits that are over go only in a flush, so that those which end with the agent stay. */
    uint64_t *over;
    size_t over_count;
    bool is_closed;
} AllWaitTies;

size_t waiter_tie_bytes(Waiter waiter) {
    return (waiter.is_person + (waiter.job != NULL)) * (sizeof(Tie) + sizeof(Tie *));
}

static Tie *add_tie(WaitTies *self, TieKind kind, Job *waiter, Job *job) {
    GROW(self->ties, self->count);
    return self->ties[self->count++] = core_tie(self->agent->core, kind, waiter, job);
}

static WaitTies *tie_jobs(Agent *agent, Waiter waiter, const JobIds *ids, const JobIds *muted) {
    WaitTies *self = NEW(WaitTies);
    *self = (WaitTies){agent, {waiter.pid}, waiter.job ? waiter.job->id : 0, waiter.is_person};
    for (size_t i = 0; i < ids->count; i++) {
        Job *job = core_find_job(agent->core, ids->items[i]);
        if (job && waiter.job)
            add_tie(self, TIE_CALL, waiter.job, job);
        Tie *person = job && waiter.is_person ? add_tie(self, TIE_PERSON, NULL, job) : NULL;
        if (person && job_ids_find(muted, job->id))
            core_mute_tie(agent->core, person);
    }
    if (waiter.is_person)
        list_append(&agent->wait_ties->people, &self->of_people);
    return self;
}

static WaitTies *tie_jobs_in_slices(Agent *agent, Waiter waiter, const JobIds *ids) {
    WaitTies *self = tie_jobs(agent, waiter, &(JobIds){}, &(JobIds){});
    for (size_t i = ids->count; i > 0; i--)
        job_ids_push(&self->untied, ids->items[i - 1]);
    list_append(&agent->wait_ties->growing, &self->of_slices);
    return self;
}

static void grow(WaitTies *self) {
    for (size_t i = 0; i < SLICE_TIES && self->untied.count > 0; i++) {
        Job *job = core_find_job(self->agent->core, self->untied.items[--self->untied.count]);
        if (job)
            add_tie(self, TIE_PERSON, NULL, job);
    }
    if (self->untied.count > 0)
        return;
    job_ids_clear(&self->untied);
    list_remove(&self->agent->wait_ties->growing, &self->of_slices);
}

/* Frees it with its last tie. */
static void shrink(WaitTies *self, size_t most) {
    List *shrinking = &self->agent->wait_ties->shrinking;
    for (size_t i = 0; i < most && self->count > 0; i++)
        core_untie(self->agent->core, self->ties[--self->count]);
    if (self->count > 0) {
        list_append(shrinking, &self->of_slices);
        return;
    }
    list_remove(shrinking, &self->of_slices);
    free(self->ties);
    free(self);
}

static void push_jobs(const WaitTies *self, bool only_muted, JobIds *ids) {
    for (size_t i = 0; i < self->count; i++)
        if (self->ties[i]->job && (self->ties[i]->muted || !only_muted))
            job_ids_push(ids, self->ties[i]->job->id);
    for (size_t i = self->untied.count; i > 0 && !only_muted; i--)
        job_ids_push(ids, self->untied.items[i - 1]);
    job_ids_sort(ids);
}

/* A gateway comes back with each of its waits in turn. */
static bool shares_job(const WaitTies *self, const JobIds *ids) {
    for (size_t i = 0; i < self->count; i++)
        if (self->ties[i]->job && job_ids_find(ids, self->ties[i]->job->id))
            return true;
    return false;
}

WaitTies *wait_ties_new(Agent *agent, Waiter waiter, const JobIds *ids) {
    AllWaitTies *all = agent->wait_ties;
    if (ids->count == 0 || (!waiter.job && !waiter.is_person))
        return NULL;
    /* To come back is not to begin to wait. */
    CLEANUP(job_ids_clear) JobIds muted = {};
    bool is_sliced = !waiter.job && ids->count > SLICE_TIES;
    list_foreach (WaitTies, earlier, &all->restored, of_restored) {
        if (earlier->client.pid != waiter.pid || !shares_job(earlier, ids))
            continue;
        push_jobs(earlier, true, &muted);
        wait_ties_free(earlier);
        is_sliced = false;
        break;
    }
    WaitTies *self =
        is_sliced ? tie_jobs_in_slices(agent, waiter, ids) : tie_jobs(agent, waiter, ids, &muted);
    list_append(&all->unsaved, &self->of_unsaved);
    return self;
}

WaitTies *wait_ties_free(WaitTies *self) {
    if (!self)
        return NULL;
    AllWaitTies *all = self->agent->wait_ties;
    list_remove(&all->people, &self->of_people);
    list_remove(&all->unsaved, &self->of_unsaved);
    list_remove(&all->restored, &self->of_restored);
    list_remove(&all->growing, &self->of_slices);
    if (self->number > 0 && !all->is_closed) {
        GROW(all->over, all->over_count);
        all->over[all->over_count++] = self->number;
    }
    job_ids_clear(&self->muted);
    job_ids_clear(&self->untied);
    shrink(self, self->caller == 0 ? SLICE_TIES : SIZE_MAX);
    return NULL;
}

static bool has_person(const Subject *subject) {
    list_foreach (Window, window, &subject->windows, of_subject) {
        const Tie *first = window->job ? list_first(job_waiter_ties(window->job), Tie, of_job) : NULL;
        if (first && first->kind == TIE_PERSON)
            return true;
    }
    return false;
}

static bool has_other_muted(const WaitTies *self) {
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++) {
        const Tie *tie = self->ties[i];
        if (!tie->job || !tie->muted)
            continue;
        if (!job_ids_find(&self->muted, tie->job->id))
            return true;
        count++;
    }
    return count != self->muted.count;
}

/* News of a subject overrides the people who wait for its jobs, or ceases to. */
static void wait_ties_subject_changed(Agent *agent, uid_t uid, const char *name) {
    AllWaitTies *all = agent->wait_ties;
    const Subject *subject = all->people.count > 0 ? core_find_subject(agent->core, uid, name) : NULL;
    if (!subject || !has_person(subject))
        return;
    list_foreach (WaitTies, self, &all->people, of_people) {
        if (has_other_muted(self))
            list_append(&all->unsaved, &self->of_unsaved);
    }
}

static void save(WaitTies *self) {
    AllWaitTies *all = self->agent->wait_ties;
    if (self->number == 0) {
        self->number = ++all->last_number;
        self->client = process_identify(self->client.pid);
    }
    CLEANUP(job_ids_clear) JobIds jobs = {};
    job_ids_clear(&self->muted);
    push_jobs(self, false, &jobs);
    push_jobs(self, true, &self->muted);
    saved_wait_write(self->agent->state_fd, self->number,
                     &(SavedWait){self->client, self->caller, self->is_person, jobs, self->muted});
    list_remove(&all->unsaved, &self->of_unsaved);
}

static void take_slice(AllWaitTies *all) {
    if (all->shrinking.count > 0)
        shrink(list_first(&all->shrinking, WaitTies, of_slices), SLICE_TIES);
    if (all->growing.count > 0)
        grow(list_first(&all->growing, WaitTies, of_slices));
}

/* Before the commit, whose replies and starts would show the effect of a wait that was not yet saved. */
static void wait_ties_advance(Agent *agent, usec_t now) {
    AllWaitTies *all = agent->wait_ties;
    list_foreach (WaitTies, self, &all->restored, of_restored) {
        if (now < all->restored_until)
            break;
        wait_ties_free(self);
    }
    if (budget_begin(&all->budget, agent, now))
        take_slice(all);
    list_foreach (WaitTies, self, &all->unsaved, of_unsaved) {
        save(self);
    }
    while (all->over_count > 0)
        saved_wait_remove(agent->state_fd, all->over[--all->over_count]);
    free(TAKE(all->over));
}

static usec_t wait_ties_settle(Agent *agent, usec_t now) {
    const AllWaitTies *all = agent->wait_ties;
    if (all->growing.count > 0 || all->shrinking.count > 0)
        return now;
    return all->restored.count > 0 ? all->restored_until : USEC_NEVER;
}

static void restore_wait(uint64_t number, const SavedWait *saved, void *userdata) {
    Agent *agent = userdata;
    AllWaitTies *all = agent->wait_ties;
    all->last_number = MAX(all->last_number, number);
    if (saved->client.start_ticks == 0 ||
        process_identify(saved->client.pid).start_ticks != saved->client.start_ticks) {
        saved_wait_remove(agent->state_fd, number);
        return;
    }
    Waiter waiter = {saved->client.pid, core_find_job(agent->core, saved->caller), saved->is_person};
    WaitTies *self = tie_jobs(agent, waiter, &saved->jobs, &saved->muted);
    self->client = saved->client;
    self->number = number;
    push_jobs(self, true, &self->muted);
    list_append(&all->restored, &self->of_restored);
}

static int wait_ties_restore(Agent *agent, Error *error) {
    saved_waits_visit(agent->state_fd, restore_wait, agent);
    agent->wait_ties->restored_until = agent_now() + RETURN_USEC;
    /* Graces that ran out meanwhile are looked at before the core next advances. */
    if (agent->wait_ties->restored.count > 0)
        core_settle_needs(agent->core, agent_now());
    return 0;
}

static void wait_ties_close(Agent *agent) {
    AllWaitTies *all = agent->wait_ties;
    all->is_closed = true;
    list_foreach (WaitTies, self, &all->restored, of_restored) {
        wait_ties_free(self);
    }
    list_foreach (WaitTies, self, &all->shrinking, of_slices) {
        shrink(self, SIZE_MAX);
    }
    free(all->over);
}

const Module wait_ties_module = {
    .state = {offsetof(Agent, wait_ties), sizeof(AllWaitTies)},
    .restore = wait_ties_restore,
    .free = wait_ties_close,
    .advance = wait_ties_advance,
    .settle = wait_ties_settle,
    .subject_changed = wait_ties_subject_changed,
};
