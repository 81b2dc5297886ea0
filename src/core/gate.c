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
               ?: memcmp(a->claims.gates, b->claims.gates, sizeof(a->claims.gates));
}

void line_free(void *item) {
    Line *line = item;
    heap_clear(&line->jobs);
    free(line);
}

static Line *line_find(Core *core, const Job *job, const Claims *needs) {
    return index_find(&core->lines, &(Line){.owner = job->account, .claims = *needs});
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

void line_join(Core *core, Job *job, Gate *gate) {
    Claims needs = job_needs(core, job);
    Line *line = job->line ?: line_find(core, job, &needs);
    if (!line) {
        line = NEW(Line);
        *line = (Line){job->account, needs, .jobs = HEAP_INIT(Job, line_place, priority_goes_before)};
        index_add(&core->lines, line);
    }
    job->line = line;
    job->round = core->round;
    heap_put(&line->jobs, job);
    if (line->gate != gate)
        line_move(core, line, gate);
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
    if (served)
        line_move(core, line, line->gate);
    gate_stir(core, line->gate);
}

int64_t gate_lack(const Gate *gate, int64_t amount) {
    return gate->used + MIN(amount, gate->capacity) - gate->capacity;
}

/* Room is saved up for a larger request that has waited longest, or smaller ones would starve it. But not
 * against a nearer job: the policy may never give a slot to one whose result is merely possible. */
static bool is_kept_from(Core *core, const Gate *gate, const Job *job, int64_t amount) {
    const Line *front = list_first(&gate->lines, Line, of_gate);
    const Job *waiting = front ? heap_top(&front->jobs) : NULL;
    if (!waiting || front == job->line || (waiting->window && waiting->class < job->class))
        return false;
    Claims claims = job_claims(core, waiting);
    int64_t kept = claims_on(&claims, gate);
    return kept > amount && gate->used + kept + amount > gate->capacity;
}

Gate *job_barrier(Core *core, const Job *job, const Claims *needs) {
    const Line *line = needs->count > 0 ? line_find(core, job, needs) : NULL;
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

bool job_may_borrow(Core *core, const Job *job) {
    Claims needs = job_needs(core, job);
    for (size_t i = 0; i < needs.count; i++) {
        const Gate *gate = needs.gates[i];
        if (gate->seats || gate->lines.count > 0 || gate_lack(gate, needs.amounts[i]) > 0)
            return false;
    }
    return !job->line && job_pool(core, job);
}

/* At a full gate of slots, the head gets one try in a dispatch at displacing a holder. */
static bool has_chance(Core *core, const Gate *gate, const Job *head) {
    Claims claims = job_claims(core, head);
    int64_t amount = claims_on(&claims, gate);
    if (gate_lack(gate, amount) > 0)
        return gate->seats && head->round != core->round;
    return !is_kept_from(core, gate, head, amount);
}

void gates_wake(Core *core, usec_t now) {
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
