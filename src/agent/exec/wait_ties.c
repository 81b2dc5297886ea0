#include "agent/exec/wait_ties.h"

#include "agent/state/module.h"
#include "core/need.h"

typedef struct AllWaitTies {
    List open;
} AllWaitTies;

struct WaitTies {
    Agent *agent;
    Tie **ties;
    size_t count;
};

static void add_tie(WaitTies *self, TieKind kind, Job *waiter, Job *job) {
    GROW(self->ties, self->count);
    self->ties[self->count++] = core_tie(self->agent->core, kind, waiter, job);
}

int wait_ties_new(Call *call, Waiter waiter, const JobIds *ids, WaitTies **ret, Error *error) {
    Core *core = call->agent->core;
    size_t count = ids->count * (waiter.is_person + (waiter.job != NULL));
    if (count == 0) {
        *ret = NULL;
        return 0;
    }
    int r = call_charge(call, call->request.bytes + count * sizeof(Tie), error);
    if (r < 0)
        return r;
    WaitTies *self = *ret = NEW(WaitTies);
    self->agent = call->agent;
    for (size_t i = 0; i < ids->count; i++) {
        Job *job = core_find_job(core, ids->items[i]);
        if (waiter.is_person)
            add_tie(self, TIE_PERSON, NULL, job);
        if (waiter.job)
            add_tie(self, TIE_CALL, waiter.job, job);
    }
    return 0;
}

WaitTies *wait_ties_free(WaitTies *self) {
    if (!self)
        return NULL;
    for (size_t i = 0; i < self->count; i++)
        core_untie(self->agent->core, self->ties[i]);
    free(self->ties);
    free(self);
    return NULL;
}

const Module wait_ties_module = {.state = {offsetof(Agent, wait_ties), sizeof(AllWaitTies)}};
