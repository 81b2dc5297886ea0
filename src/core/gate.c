#include "base/memory.h"
#include "core/internal.h"
#include "core/orders/priority.h"

/* The lines of one gate whose heads the order chooses among. The others move up as these are served. */
#define LINES_WOKEN_MAX 16

static void claim(Claims *claims, Gate *gate, int64_t amount) {
    if (amount == 0)
        return;
    claims->gates[claims->count] = gate;
    claims->amounts[claims->count++] = amount;
}

Claims job_claims(Core *core, const Job *job) {
    Claims claims = {};
    claim(&claims, &job->user->memory, job->terms.memory_bytes);
    claim(&claims, &core->memory, job->terms.memory_bytes);
    claim(&claims, &job->user->plain_slots, job->window ? 0 : job->terms.cpus);
    claim(&claims, &job->user->slots, job->terms.cpus);
    claim(&claims, &job->account->running, 1);
    for (size_t i = 0; job->holdings && i < job->holdings->count; i++)
        claim(&claims, &job->holdings->items[i].resource->gate, job->holdings->items[i].count);
    Pool *pool = job_pool(core, job);
    if (pool) {
        claim(&claims, &pool->memory, job->terms.memory_bytes);
        claim(&claims, &pool->slots, job->terms.cpus);
    }
    return claims;
}

Claims job_needs(Core *core, const Job *job) {
    Claims all = job_claims(core, job), needs = {};
    for (size_t i = 0; i < all.count; i++)
        if (all.gates[i]->capacity != GATE_OPEN && (all.gates[i]->seats || !job_is_started(job)))
            claim(&needs, all.gates[i], all.amounts[i]);
    return needs;
}

void gate_stir(Core *core, Gate *gate) {
    if (gate->lines.count > 0)
        list_append(&core->stirred_gates, &gate->stirred);
}

void gates_count(Core *core, const Job *job, bool seats, int sign) {
    Claims claims = job_claims(core, job);
    for (size_t i = 0; i < claims.count; i++) {
        if (claims.gates[i]->seats != seats)
            continue;
        claims.gates[i]->used += sign * claims.amounts[i];
        if (sign <= 0)
            gate_stir(core, claims.gates[i]);
    }
}

int line_compare(const void *first, const void *second) {
    const Line *a = first, *b = second;
    return COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner)
               ?: COMPARE(a->sort, b->sort)
               ?: memcmp(a->claims.gates, b->claims.gates, sizeof(a->claims.gates));
}

void line_free(void *item) {
    Line *line = item;
    heap_clear(&line->jobs);
    free(line);
}

static int waits_apart(Core *core, const Job *job) {
    return core->order->type->waits_apart ? core->order->type->waits_apart(core->order, job) : 0;
}

static int sort_of(Core *core, const Job *job) {
    return 2 * waits_apart(core, job) + (job->progress.pool == 0 && job->terms.memory_bytes > 0);
}

static Line *line_find(Core *core, const Job *job, const Claims *needs) {
    if (core->lines.count == 0)
        return NULL;
    return index_find(&core->lines, &(Line){job->account, sort_of(core, job), *needs});
}

static void line_move(Core *core, Line *line, Gate *gate) {
    if (line->gate) {
        list_remove(&line->gate->lines, &line->of_gate);
        gate_stir(core, line->gate);
    }
    line->gate = gate;
    if (gate)
        list_append(&gate->lines, &line->of_gate);
}

void line_join(Core *core, Job *job, Gate *gate, usec_t now) {
    Claims needs = job_needs(core, job);
    Line *line = line_find(core, job, &needs);
    /* Its account may have gained or lost a cap since it joined. */
    if (job->line != line)
        line_leave(core, job, false);
    if (!line) {
        line = NEW(Line);
        *line = (Line){job->account, sort_of(core, job), needs,
                       .jobs = HEAP_INIT(Job, line_place, priority_goes_before)};
        line->refused_at = USEC_NEVER;
        index_add(&core->lines, line);
    }
    bool is_new = !job->line;
    if (!is_new)
        line->refused_at = MIN(line->refused_at, now);
    job->line = line;
    job->round = core->round;
    heap_put(&line->jobs, job);
    if (line->gate != gate)
        line_move(core, line, gate);
    else if (is_new && heap_top(&line->jobs) == job)
        gate_stir(core, gate); /* room was saved up for the head that it has replaced */
}

void line_leave(Core *core, Job *job, bool served) {
    Line *line = TAKE(job->line);
    if (!line)
        return;
    heap_remove(&line->jobs, job);
    if (line->jobs.count == 0) {
        line_move(core, line, NULL);
        index_remove(&core->lines, line);
        line_free(line);
        return;
    }
    if (served) {
        line->refused_at = USEC_NEVER;
        line_move(core, line, line->gate);
    }
    gate_stir(core, line->gate);
}

int64_t gate_lack(const Gate *gate, int64_t amount) {
    return amount > 0 ? gate->used + MIN(amount, gate->capacity) - gate->capacity : 0;
}

/* A job without a pool may wait at the gate of any. */
static bool is_placing(const Gate *gate, const Job *job) {
    return job->progress.pool == 0 && (gate->why == WHY_POOL_SLOTS || gate->why == WHY_POOL_MEMORY);
}

static int64_t wanted_of(Core *core, const Gate *gate, const Job *job) {
    if (is_placing(gate, job))
        return gate->seats ? job->terms.cpus : job->terms.memory_bytes;
    Claims claims = job_claims(core, job);
    return claims_on(&claims, gate);
}

static bool may_overtake(const Job *job, const Job *waiting) {
    return waiting->window && waiting->class < job->class;
}

void lines_overtake(Core *core, const Job *job) {
    Claims needs = core->lines.count > 0 ? job_needs(core, job) : (Claims){};
    for (size_t i = 0; i < needs.count; i++) {
        Line *front = list_first(&needs.gates[i]->lines, Line, of_gate);
        if (front && may_overtake(job, heap_top(&front->jobs)))
            line_move(core, front, front->gate);
    }
}

/* Room is saved up for a larger request that has waited longest, or smaller ones would starve it. But not
 * against a nearer job: the policy may never give a slot to one whose result is merely possible. */
static bool is_kept_from(Core *core, const Gate *gate, const Job *job, int64_t amount) {
    size_t seen = 0;
    list_foreach (Line, line, &gate->lines, of_gate) {
        const Job *waiting = heap_top(&line->jobs);
        if (line == job->line || seen++ == LINES_WOKEN_MAX)
            break;
        /* The order may never choose that one, though it is back there. */
        if (may_overtake(job, waiting) || (waiting->window && waiting->waiting && waits_apart(core, job) > 0))
            continue;
        int64_t kept = wanted_of(core, gate, waiting);
        return amount > 0 && kept > amount && gate->used + kept + amount > gate->capacity;
    }
    return false;
}

Gate *job_barrier(Core *core, const Job *job, const Claims *needs) {
    const Line *line = line_find(core, job, needs);
    if (line && priority_goes_before(heap_top(&line->jobs), job))
        return line->gate;
    for (size_t i = 0; i < needs->count; i++) {
        Gate *gate = needs->gates[i];
        /* Lines could send each other from gate to gate for ever, so each gives way once in a dispatch. */
        if (gate_lack(gate, needs->amounts[i]) > 0
                ? !gate->seats
                : job->round != core->round && is_kept_from(core, gate, job, needs->amounts[i]))
            return gate;
    }
    return NULL;
}

Gate *pool_barrier(Core *core, const Job *job, Pool *pool) {
    int64_t memory_bytes = job->terms.memory_bytes, cpus = job->terms.cpus;
    if (gate_lack(&pool->memory, memory_bytes) > 0 || is_kept_from(core, &pool->memory, job, memory_bytes))
        return &pool->memory;
    return gate_lack(&pool->slots, cpus) <= 0 && is_kept_from(core, &pool->slots, job, cpus) ? &pool->slots
                                                                                             : NULL;
}

bool job_holds_up_others(Core *core, const Job *job) {
    if (!job_is_started(job))
        return false;
    Claims claims = job_claims(core, job);
    for (size_t i = 0; i < claims.count; i++)
        if (!claims.gates[i]->seats && claims.gates[i]->lines.count > 0)
            return true;
    return false;
}

bool job_may_borrow(Core *core, const Job *job) {
    Claims needs = job_needs(core, job);
    for (size_t i = 0; i < needs.count; i++) {
        const Gate *gate = needs.gates[i];
        if (gate->seats || gate->why == WHY_ACCOUNT || gate->lines.count > 0 ||
            gate_lack(gate, needs.amounts[i]) > 0)
            return false;
    }
    return !job->line && job_pool(core, job);
}

static bool has_free_pool(Core *core, const Job *job) {
    uint8_t numbers[POOLS_MAX];
    for (size_t i = job_rank_pools(core, job, numbers); i > 0; i--) {
        Pool *pool = &core->pools[numbers[i - 1] - 1];
        if (gate_lack(&pool->slots, job->terms.cpus) <= 0 && !pool_barrier(core, job, pool))
            return true;
    }
    return false;
}

/* At a full gate of slots, the head gets one try in a dispatch at displacing a holder. */
static bool has_chance(Core *core, const Gate *gate, const Job *head) {
    /* It is woken only to leave the line. */
    if (frozen_holds_back(core, head))
        return true;
    if (is_placing(gate, head))
        return head->round != core->round || has_free_pool(core, head);
    int64_t amount = wanted_of(core, gate, head);
    if (gate_lack(gate, amount) > 0)
        return gate->seats && head->round != core->round;
    return !is_kept_from(core, gate, head, amount);
}

void gates_wake(Core *core, usec_t now) {
    /* A job that waits at one pool takes room in any. */
    for (size_t i = 0; core->pool_count > 1 && i < core->pool_count; i++) {
        gate_stir(core, &core->pools[i].memory);
        gate_stir(core, &core->pools[i].slots);
    }
    for (Gate *gate; (gate = list_first(&core->stirred_gates, Gate, stirred));) {
        list_remove(&core->stirred_gates, &gate->stirred);
        size_t seen = 0;
        list_foreach (Line, line, &gate->lines, of_gate) {
            if (seen++ == LINES_WOKEN_MAX)
                break;
            Job *head = heap_top(&line->jobs);
            if (!head->waiting && has_chance(core, gate, head))
                job_wake(core, head, now);
        }
    }
}
