/* The hosts: what each offers, and what its jobs hold of that. */
#include <assert.h>
#include <math.h>

#include "base/memory.h"
#include "dispatch/internal.h"

const char *host_name(const Host *host) {
    return host->name;
}

void *host_userdata(const Host *host) {
    return host->userdata;
}

Host *dispatcher_find_host(const Dispatcher *self, const char *name) {
    static_assert(offsetof(Host, name) == 0, "a name serves as a probe");
    return index_find(&self->hosts_by_name, name);
}

void host_free(void *item) {
    Host *host = item;
    free(host->stocks);
    free(host);
}

Stock *host_stock(const Host *host, const char *name) {
    for (size_t i = 0; i < host->stock_count; i++)
        if (streq(host->stocks[i].declared.name, name))
            return &host->stocks[i];
    return NULL;
}

static void count_holdings(Host *host, const FleetJob *job, int64_t sign) {
    host->pool.memory.used += sign * job->job->terms.memory_bytes;
    for (size_t i = 0; i < job->want_count; i++) {
        Stock *stock = host_stock(host, job->wants[i].name);
        if (stock)
            stock->used += sign * job->wants[i].count;
    }
}

static void follow_room(Dispatcher *self, Host *host) {
    (host_free_slots(host) > 0 && host_is_open(host) ? list_append : list_remove)(&self->roomy, &host->roomy);
}

Host *dispatcher_set_host(Dispatcher *self, const char *name, const HostTerms *terms) {
    assert(strlen(name) <= HOST_NAME_LENGTH_MAX && terms->slots > 0 && terms->speed > 0);
    Host *host = dispatcher_find_host(self, name);
    if (!host) {
        host = NEW(Host);
        memcpy(host->name, name, strlen(name));
        host->serial = ++self->serial;
        index_add(&self->hosts_by_name, host);
        list_append(&self->hosts, &host->of_all);
        list_append(&self->rotation, &host->rotation);
    }
    Pool *pool = &host->pool;
    pool->terms = (PoolTerms){.slots = terms->slots,
                              .speed = terms->speed,
                              .price = terms->price,
                              .memory_bytes = terms->memory_bytes,
                              .bandwidth = terms->bandwidth};
    snprintf(pool->terms.name, sizeof(pool->terms.name), "speed %.3g", terms->speed);
    pool->memory = (Limit){terms->memory_bytes ?: NO_LIMIT, host->local_memory_bytes};
    host->draining = terms->draining;
    host->userdata = terms->userdata;

    Stock *stocks = NEW_ARRAY(Stock, terms->resource_count);
    for (size_t i = 0; i < terms->resource_count; i++) {
        const Stock *old = host_stock(host, terms->resources[i].name);
        stocks[i] = (Stock){terms->resources[i], old ? old->local : 0, old ? old->local : 0};
    }
    free(host->stocks);
    host->stocks = stocks;
    host->stock_count = terms->resource_count;
    list_foreach (FleetJob, job, &host->jobs, of_host) {
        count_holdings(host, job, 1);
    }
    follow_room(self, host);
    self->hosts_changed = true;
    return host;
}

static void replace_part(int64_t *whole, int64_t *part, int64_t amount) {
    *whole += amount - *part;
    *part = amount;
}

void dispatcher_set_local_use(Dispatcher *self, Host *host, const LocalUse *use) {
    replace_part(&host->pool.slots.used, &host->local_slots, use->slots);
    replace_part(&host->pool.memory.used, &host->local_memory_bytes, use->memory_bytes);
    host->distant_slots = MIN(use->distant_slots, use->slots);
    for (Stock *stock = host->stocks; stock < host->stocks + host->stock_count; stock++) {
        int64_t count = 0;
        for (size_t i = 0; i < use->resource_count; i++)
            count += streq(use->resources[i].name, stock->declared.name) ? use->resources[i].count : 0;
        replace_part(&stock->used, &stock->local, count);
    }
    host_mark_changed(self, host);
    follow_room(self, host);
}

static void lose_attempts(Dispatcher *self, Host *host, bool all, usec_t now) {
    list_foreach (FleetJob, job, &host->jobs, of_host) {
        if (all || job->may_retry)
            dispatcher_ended(self, (Binding){job->job->id, job->number}, OUTCOME_LOST, 0, now);
    }
}

void dispatcher_set_reachable(Dispatcher *self, Host *host, bool reachable, usec_t now) {
    if (host->unreachable == !reachable)
        return;
    host->unreachable = !reachable;
    if (!reachable)
        lose_attempts(self, host, false, now);
    follow_room(self, host);
    self->hosts_changed = true;
}

void dispatcher_remove_host(Dispatcher *self, Host *host, usec_t now) {
    lose_attempts(self, host, true, now);
    holders_forget_host(self, host);
    index_remove(&self->hosts_by_name, host);
    list_remove(&self->hosts, &host->of_all);
    list_remove(&self->roomy, &host->roomy);
    list_remove(&self->rotation, &host->rotation);
    list_remove(&self->changed, &host->changed);
    list_remove(&self->brisk, &host->brisk);
    host_free(host);
    self->hosts_changed = true;
}

void host_mark_changed(Dispatcher *self, Host *host) {
    host->is_stale = true;
    host->changed_round = self->core->round;
    list_remove(&self->changed, &host->changed);
    list_append(&self->changed, &host->changed);
}

void host_add_job(Host *host, FleetJob *job) {
    job->host = host;
    list_append(&host->jobs, &job->of_host);
    count_holdings(host, job, 1);
}

void host_remove_job(Dispatcher *self, FleetJob *job) {
    host_count_slots(self, job, false);
    Host *host = TAKE(job->host);
    list_remove(&host->jobs, &job->of_host);
    count_holdings(host, job, -1);
}

void host_count_slots(Dispatcher *self, FleetJob *job, bool counted) {
    Host *host = job->host;
    host->pool.slots.used += (int64_t)(counted - job->counted) * job->job->terms.cpus;
    job->counted = counted;
    host_mark_changed(self, host);
    follow_room(self, host);
}

/* `least` and `most` go by the limits that there are, and `open` has 0 if some host has none. */
static void span(int64_t offer, int64_t *least, int64_t *most, int64_t *open) {
    if (offer == 0) {
        *open = 0;
        return;
    }
    *least = *least > 0 ? MIN(*least, offer) : offer;
    *most = MAX(*most, offer);
    *open = *open != 0 ? offer : 0;
}

static void note_width(void *job, void *widest_cpus) {
    uint32_t *widest = widest_cpus;
    *widest = MAX(*widest, ((const Job *)job)->terms.cpus);
}

/* The number of slots matters to a job only if it is wider, so most changes need not look at every job. */
static void set_slots(Dispatcher *self, uint32_t slots, usec_t now) {
    Core *core = self->core;
    self->scale.slots = self->bounds.slots = slots;
    if (!self->caps_changed && (slots == core->slots || self->widest_cpus <= MIN(slots, core->slots))) {
        core->slots = core->bounds.slots = slots;
        return;
    }
    core_set_bounds(core, &self->bounds, now);
    self->widest_cpus = 0;
    index_visit(&core->jobs, note_width, &self->widest_cpus);
}

void hosts_survey(Dispatcher *self, usec_t now) {
    PoolTerms least = {.speed = INFINITY}, most = {}, open = {.memory_bytes = -1, .bandwidth = -1};
    int64_t slots = 0, frozen_max = 0;
    list_foreach (Host, host, &self->hosts, of_all) {
        const PoolTerms *terms = &host->pool.terms;
        slots += host_is_open(host) ? terms->slots : 0;
        frozen_max += frozen_max_for((uint32_t)terms->slots);
        least.speed = MIN(least.speed, terms->speed);
        most.speed = open.speed = MAX(most.speed, terms->speed);
        span(terms->memory_bytes, &least.memory_bytes, &most.memory_bytes, &open.memory_bytes);
        span(terms->bandwidth, &least.bandwidth, &most.bandwidth, &open.bandwidth);
    }
    self->scale_pools[1].terms = least;
    self->scale_pools[2].terms = most;
    self->scale_pools[3].terms = open;
    self->core->frozen_max = MAX(frozen_max, 1);
    set_slots(self, (uint32_t)CLAMP(slots, 1, INT32_MAX), now);
    self->hosts_changed = self->caps_changed = false;
}

Refusal *job_refusal(const FleetJob *job, const Host *host) {
    for (size_t i = 0; i < job->refusal_count; i++)
        if (job->refusals[i].host == host->serial)
            return &job->refusals[i];
    return NULL;
}

static const ResourceWant *missing_resource(const Host *host, const FleetJob *job) {
    for (size_t i = 0; i < job->want_count; i++) {
        const Stock *stock = host_stock(host, job->wants[i].name);
        if (!stock || stock->declared.count < job->wants[i].count)
            return &job->wants[i];
    }
    return NULL;
}

Misfit host_misfit(const Host *host, const FleetJob *job) {
    if (job->pin && !streq(job->pin, host->name))
        return MISFIT_NO_HOST;
    if (job->job->terms.cpus > host->pool.terms.slots)
        return MISFIT_CPUS;
    if (job->job->terms.memory_bytes > host->pool.memory.capacity)
        return MISFIT_MEMORY;
    if (missing_resource(host, job))
        return MISFIT_RESOURCE;
    const Refusal *refusal = job_refusal(job, host);
    if (refusal && refusal->until == USEC_NEVER)
        return MISFIT_REFUSED;
    return host->unreachable ? MISFIT_UNREACHABLE : host->draining ? MISFIT_DRAINING : MISFIT_NONE;
}

/* The one that is nearest to taking the job; NULL if there is none that it may use. */
static const Host *closest_host(const Dispatcher *self, const FleetJob *job) {
    if (job->pin)
        return dispatcher_find_host(self, job->pin);
    const Host *closest = NULL;
    Misfit furthest = MISFIT_NO_HOST;
    list_foreach (Host, host, &self->hosts, of_all) {
        Misfit misfit = host_misfit(host, job);
        if (misfit == MISFIT_NONE)
            return host;
        if (misfit > furthest) {
            furthest = misfit;
            closest = host;
        }
    }
    return closest;
}

Misfit dispatcher_misfit(const Dispatcher *self, const Job *job) {
    const Host *host = closest_host(self, job->fleet);
    return host ? host_misfit(host, job->fleet) : MISFIT_NO_HOST;
}

char *dispatcher_explain_misfit(const Dispatcher *self, const Job *job) {
    const char *pin = job->fleet->pin;
    const Host *host = closest_host(self, job->fleet);
    if (!host)
        return pin ? string_format("There is no host named %s.", pin) : string_copy("There are no hosts.");
    CLEANUP(freep) char *which = pin ? string_format("host %s has", pin) : NULL;
    switch (host_misfit(host, job->fleet)) {
    case MISFIT_CPUS:
        return string_format("It needs %u CPUs, which is more than %s.", job->terms.cpus,
                             which ?: "any host has");
    case MISFIT_MEMORY:
        return string_format("It needs more memory than %s.", which ?: "any host with enough CPUs has");
    case MISFIT_RESOURCE: {
        const ResourceWant *want = missing_resource(host, job->fleet);
        return string_format("It needs %u %s, which is more than %s.", want->count, want->name,
                             which ?: "any host that otherwise suits it has");
    }
    case MISFIT_REFUSED:
        return string_format("Every host that is large enough for it has refused it, such as %s.",
                             host->name);
    case MISFIT_UNREACHABLE:
        return string_format("Every host that could take it is unreachable, such as %s.", host->name);
    case MISFIT_DRAINING:
        return string_format("Every host that could take it is draining, such as %s.", host->name);
    case MISFIT_NO_HOST:
    case MISFIT_NONE:
        break;
    }
    return NULL;
}
