/* Simulated annealing, guided by the prices that prove the lower bound.
 *
 * The makespan is a poor guide, since most moves leave it as it is. The energy is instead the sum over
 * machines of price × load + weight × excess², where the excess is the load above a level between the bound
 * and the best makespan. The first term keeps jobs where they are efficient, and the second evens out the
 * loads.
 *
 * The constants were chosen on matrices made by Braun's method, in all its twelve classes. */
#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/random.h"
#include "plan/bound.h"

#define CHOICES 8              /* a job's cheapest machines, the only ones that it is offered */
#define BATCH 8192             /* trials between two looks at the clock */
#define PARTNERS 6             /* the jobs that one trial considers for an exchange */
#define FIRST_TEMPERATURE 0.15 /* in a job's mean charge */
#define LAST_TEMPERATURE 0.006
#define FIRST_STIFFNESS 0.5
#define LAST_STIFFNESS 10
#define LEVEL 0.6    /* of the way from the bound to the best makespan */
#define GAP_MAX 0.02 /* a wider gap does not raise the level further */
#define BLAME 10
#define BLAME_KEPT 0.9 /* from one batch to the next */
#define NOISE 0.02
#define CACHE_LINE 64
#define TREE_STEPS_PER_USEC 10

typedef struct Search {
    const Matrix *matrix;
    const SearchLimits *limits;
    double *prices, bound;
    uint16_t *choices; /* CHOICES for each job, the cheapest first */
    usec_t start, end;
    atomic_bool proven;
} Search;

typedef struct Machine {
    double load, energy, price, weight;
    double blame; /* for having lately been the fullest */
    uint32_t *jobs, count;
} Machine;

typedef struct Annealer {
    Search *search;
    pthread_t thread;
    bool started;
    Random random;
    Machine *machines;
    uint32_t *assignment, *slots; /* each job's machine, and its place in that machine's list */
    uint32_t *best;
    double makespan; /* of the best */
    size_t blocking; /* machines whose load is not below that */
    double level;
    char apart[CACHE_LINE]; /* from the next thread's state */
} Annealer;

static inline double energy_at(const Annealer *annealer, const Machine *machine, double load) {
    double excess = load - annealer->level;
    excess += fabs(excess); /* twice what is above 0, without a branch */
    return machine->price * load + machine->weight * excess * excess;
}

static void add_job(Annealer *annealer, uint32_t job, uint32_t to) {
    Machine *machine = &annealer->machines[to];
    annealer->assignment[job] = to;
    annealer->slots[job] = machine->count;
    machine->jobs[machine->count++] = job;
}

static void move_job(Annealer *annealer, uint32_t job, uint32_t to) {
    Machine *machine = &annealer->machines[annealer->assignment[job]];
    uint32_t last = machine->jobs[--machine->count];
    machine->jobs[annealer->slots[job]] = last;
    annealer->slots[last] = annealer->slots[job];
    add_job(annealer, job, to);
}

static void set_load(Annealer *annealer, Machine *machine, double load) {
    annealer->blocking -= machine->load >= annealer->makespan;
    annealer->blocking += load >= annealer->makespan;
    machine->load = load;
    machine->energy = energy_at(annealer, machine, load);
}

static void keep_best(Annealer *annealer) {
    const Matrix *matrix = annealer->search->matrix;
    memcpy(annealer->best, annealer->assignment, matrix->jobs * sizeof(*annealer->best));
    annealer->makespan = 0;
    for (size_t i = 0; i < matrix->machines; i++)
        annealer->makespan = MAX(annealer->makespan, annealer->machines[i].load);
    for (size_t i = 0; i < matrix->machines; i++)
        annealer->blocking += annealer->machines[i].load >= annealer->makespan;
}

/* Scales the lowest random bits to 0..count - 1. */
static inline uint32_t pick(uint64_t bits, unsigned width, size_t count) {
    return (uint32_t)(((bits & ((UINT64_C(1) << width) - 1)) * count) >> width);
}

/* Metropolis's rule. No 16-bit chance passes a rise of 12 temperatures, which saves most logarithms. */
static inline bool accepts(double rise, double temperature, uint16_t chance) {
    return rise <= 0 || (rise < 12 * temperature && rise < -temperature * log((chance + 1) / 65536.0));
}

/* Offers a job another machine, alone or in exchange for each of a few jobs there. */
static inline void try_job(Annealer *annealer, double temperature) {
    const Search *search = annealer->search;
    const Matrix *matrix = search->matrix;
    uint64_t bits = random_next(&annealer->random);
    uint32_t job = pick(bits, 24, matrix->jobs), from = annealer->assignment[job];
    uint32_t rank = MIN(pick(bits >> 24, 3, CHOICES), pick(bits >> 27, 3, CHOICES));
    uint32_t to = search->choices[(size_t)job * CHOICES + rank];
    if (to == from)
        return;
    Machine *source = &annealer->machines[from], *target = &annealer->machines[to];
    const double *row = matrix_row(matrix, job);
    double left = source->load - row[from], joined = target->load + row[to];
    double least = energy_at(annealer, source, left) + energy_at(annealer, target, joined);
    uint32_t partner = job, count = MIN(PARTNERS, target->count);
    const uint32_t *others = target->jobs + pick(bits >> 30, 18, target->count - count + 1);
    for (uint32_t i = 0; i < count; i++) {
        const double *other = matrix_row(matrix, others[i]);
        double energy =
            energy_at(annealer, source, left + other[from]) + energy_at(annealer, target, joined - other[to]);
        partner = energy < least ? others[i] : partner;
        least = MIN(energy, least);
    }
    double rise = least - source->energy - target->energy;
    if (!accepts(rise, temperature, (uint16_t)(bits >> 48)))
        return;
    move_job(annealer, job, to);
    if (partner != job) {
        move_job(annealer, partner, from);
        left += matrix_row(matrix, partner)[from];
        joined -= matrix_row(matrix, partner)[to];
    }
    set_load(annealer, source, left);
    set_load(annealer, target, joined);
    if (annealer->blocking == 0)
        keep_best(annealer);
}

static double between(double first, double last, double progress) {
    return first * pow(last / first, progress);
}

/* The fullest machine's excess weighs more for a while; otherwise a cheap machine would stay overloaded. */
static void reweigh(Annealer *annealer, double stiffness) {
    size_t count = annealer->search->matrix->machines;
    double bound = annealer->search->bound;
    Machine *end = annealer->machines + count, *fullest = annealer->machines;
    for (Machine *machine = annealer->machines; machine < end; machine++)
        if (machine->load > fullest->load)
            fullest = machine;
    fullest->blame += BLAME;
    annealer->level = bound + LEVEL * MIN(annealer->makespan - bound, GAP_MAX * bound);
    for (Machine *machine = annealer->machines; machine < end; machine++) {
        machine->blame *= BLAME_KEPT;
        machine->weight = stiffness / bound * (machine->price + 1 / (double)count) / 2 * (1 + machine->blame);
        set_load(annealer, machine, machine->load);
    }
}

static void *walk(void *argument) {
    Annealer *annealer = argument;
    Search *search = annealer->search;
    const Matrix *matrix = search->matrix;
    double mean_charge = search->bound / (double)matrix->jobs;
    for (usec_t now; !search->proven && (now = search->limits->now()) < search->end;) {
        double progress = (double)(now - search->start) / (double)(search->end - search->start);
        double temperature = mean_charge * between(FIRST_TEMPERATURE, LAST_TEMPERATURE, progress);
        reweigh(annealer, between(FIRST_STIFFNESS, LAST_STIFFNESS, progress));
        for (unsigned trial = 0; trial < BATCH; trial++)
            try_job(annealer, temperature);
        if (annealer->makespan <= search->bound)
            search->proven = true;
    }
    return NULL;
}

static void annealer_open(Annealer *annealer, Search *search, uint64_t seed) {
    const Matrix *matrix = search->matrix;
    *annealer = (Annealer){search,
                           .random = {seed},
                           .machines = NEW_ARRAY(Machine, matrix->machines),
                           .assignment = NEW_ARRAY(uint32_t, matrix->jobs),
                           .slots = NEW_ARRAY(uint32_t, matrix->jobs),
                           .best = NEW_ARRAY(uint32_t, matrix->jobs)};
    for (size_t i = 0; i < matrix->machines; i++)
        annealer->machines[i] =
            (Machine){.price = search->prices[i], .jobs = NEW_ARRAY(uint32_t, matrix->jobs)};
    for (uint32_t job = 0; job < matrix->jobs; job++) {
        uint32_t cheapest = search->choices[(size_t)job * CHOICES];
        add_job(annealer, job, cheapest);
        annealer->machines[cheapest].load += matrix_row(matrix, job)[cheapest];
    }
    keep_best(annealer);
}

static void annealer_close(Annealer *annealer) {
    for (size_t i = 0; i < annealer->search->matrix->machines; i++)
        free(annealer->machines[i].jobs);
    free(annealer->machines);
    free(annealer->assignment);
    free(annealer->slots);
    free(annealer->best);
}

/* Fills a job's choices by insertion. Machines that differ only in speed are about equally cheap for every
 * job, so without some noise all jobs would choose the same few. */
static void rank_machines(const Search *search, size_t job, Random *random, uint16_t *ret) {
    const double *row = matrix_row(search->matrix, job);
    size_t machines = search->matrix->machines;
    assert(machines > 0);
    double charges[CHOICES + 1];
    uint16_t ranked[CHOICES + 1];
    for (size_t machine = 0; machine < machines; machine++) {
        size_t at = MIN(machine, CHOICES);
        double charge = search->prices[machine] * row[machine] * random_between(random, 1, 1 + NOISE);
        for (; at > 0 && charges[at - 1] > charge; at--) {
            charges[at] = charges[at - 1];
            ranked[at] = ranked[at - 1];
        }
        charges[at] = charge;
        ranked[at] = (uint16_t)machine;
    }
    for (size_t rank = 0; rank < CHOICES; rank++)
        ret[rank] = ranked[rank % machines];
}

static void anneal(Search *search, uint32_t *assignment) {
    const Matrix *matrix = search->matrix;
    unsigned count = search->limits->threads;
    CLEANUP(freep)
    uint16_t *choices = search->choices = must(calloc(matrix->jobs, sizeof(uint16_t[CHOICES])));
    CLEANUP(freep) Annealer *annealers = NEW_ARRAY(Annealer, count);
    Random seeds = {search->limits->seed};
    for (size_t job = 0; job < matrix->jobs; job++)
        rank_machines(search, job, &seeds, choices + job * CHOICES);
    search->start = search->limits->now();
    for (unsigned i = 0; i < count; i++) {
        annealer_open(&annealers[i], search, random_next(&seeds));
        annealers[i].started = i > 0 && pthread_create(&annealers[i].thread, NULL, walk, &annealers[i]) == 0;
    }
    walk(&annealers[0]);
    for (Annealer *annealer = annealers; annealer < annealers + count; annealer++) {
        if (annealer->started)
            pthread_join(annealer->thread, NULL);
        if (assign_score(matrix, annealer->best, NULL).makespan <
            assign_score(matrix, assignment, NULL).makespan)
            memcpy(assignment, annealer->best, matrix->jobs * sizeof(*assignment));
        annealer_close(annealer);
    }
}

double assign_search(const Matrix *matrix, const SearchLimits *limits, uint32_t *ret_assignment) {
    usec_t start = limits->now();
    CLEANUP(freep) double *prices = NEW_ARRAY(double, matrix->machines);
    Search search = {matrix, limits, prices, .end = start + limits->duration};
    assign_min_min(matrix, NULL, ret_assignment, NULL);
    search.bound = bound_find(matrix, limits->now, limits->now() + limits->duration / 5, prices);
    bool exhausted = bound_exhaust(matrix, prices, limits->duration * TREE_STEPS_PER_USEC, ret_assignment);
    if (!exhausted && assign_score(matrix, ret_assignment, NULL).makespan > search.bound)
        anneal(&search, ret_assignment);
    double makespan = assign_score(matrix, ret_assignment, NULL).makespan;
    return exhausted ? makespan : MIN(search.bound, makespan);
}
