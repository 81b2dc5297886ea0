/* Random events under every shipped policy: first of all sorts, then a flood of jobs, then none.
 *
 * NIGH_SOAK_SEEDS is how many seeds each policy gets. `test_random_events POLICY SEED` plays one. */
#include <glob.h>
#include <stdio.h>

#include "base/memory.h"
#include "random_events.h"

#define SEEDS_USUAL 20
#define EVENTS 300
/* In lengths of the longest job. */
#define PATIENCE 2000

static Policy *policies;
static size_t policy_count;
static unsigned long first_seed = 1, last_seed = SEEDS_USUAL, seed;

static void name_seed(void) {
    if (seed > 0)
        fprintf(stderr, "Failed with policy %s and seed %lu.\n", policies[world.home].name, seed);
}

/* The sanitizers call these before they end the program. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __asan_on_error(void) __attribute__((alias("name_seed")));
void __ubsan_on_report(void) __attribute__((alias("name_seed")));
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void step(usec_t until) {
    host_leap(MIN(host_next(), until));
    host_flush();
}

static void play_events(void) {
    for (int i = 0; i < EVENTS; i++) {
        event_happen();
        if (one_in(3))
            continue;
        host_flush();
        usec_t until = now + (one_in(3) ? 0 : pick_usec(world.scale_usec / 8));
        for (int steps = 0; steps < 8 && now < until; steps++)
            step(until);
    }
}

/* Need stops at another user's job, which may wait for one that the person keeps from being closed. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than LIVE_MAX */
static bool leads_to_other_user(const Actor *actor) {
    each_actor (earlier) {
        if (comes_after(actor, earlier) && (earlier->user != actor->user || leads_to_other_user(earlier)))
            return true;
    }
    return false;
}

static bool is_in_vain(const Wait *wait) {
    const Actor *target = wait->kind == TIE_PERSON ? actor_find(wait->job) : NULL;
    return target && leads_to_other_user(target);
}

/* Lifts every hold that would last for ever. */
static void calm_down(void) {
    world.forgets_late = false;
    for (size_t i = world.wait_count; i-- > 0;)
        if (is_in_vain(&world.waits[i]))
            wait_end(&world.waits[i]);
    services_remove(true);
    if (!streq(world.policy.name, policies[world.home].name))
        core_set_policy(core, (world.policy = policies[world.home], &world.policy), now);
    core_set_draining(core, world.setup.draining = false, now);
    core_set_pressed(core, world.setup.pressed = false, now);
    each_actor (actor) {
        core_set_paused(core, actor->job, false, now);
        core_set_detached(core, actor->job, actor->detached = false, now);
        if (actor->request.own_window && actor->job->window->proximity == PROXIMITY_OUT)
            host_move_window(actor, PROXIMITY_NEAR);
    }
    host_flush();
}

static void step_calmly(usec_t until) {
    each_actor (actor) {
        if (is_stranded(actor))
            core_cancel(core, actor->job, WHY_CANCELLED, 0, now);
    }
    host_flush();
    step(until);
}

static bool is_adaptive(void) {
    return streq(world.policy.order->name, "adaptive");
}

/* Under `adaptive` only a higher --priority of the same user's plain jobs may keep a plain job waiting for
 * ever. Under the others, any higher class or --priority may. */
static void submit_rival(Actor rival) {
    JobRequest *request = &rival.request;
    request->terms.submitted_at = now;
    request->own_window = false;
    bool has_classes = world.policy.rows[PROXIMITY_NEAR].class > world.policy.rows[PROXIMITY_DISTANT].class;
    request->subject = request->subject || (has_classes && !is_adaptive()) ? "crowd" : NULL;
    bool may_turn_plain = request->terms.cpus > 1 || request->terms.must_finish ||
                          request->terms.memory_bytes > 0 || request->resources.count > 0;
    if (!is_adaptive() || !request->subject || may_turn_plain)
        request->terms.priority = -1;
    host_submit(&rival);
}

static const Actor *first_watched(void) {
    each_actor (actor) {
        if (actor->watched)
            return actor;
    }
    return NULL;
}

static usec_t deadline(void) {
    return now + PATIENCE * MAX(world.scale_usec, is_adaptive() ? SECONDS(16) : SECONDS(1));
}

/* On a host that is never idle, the last resort helps only a waiter that keeps its slots, and only against
 * its own user's jobs. */
static void end_unseen_waits(void) {
    for (size_t i = world.wait_count; i-- > 0;) {
        const Actor *waiter = actor_find(world.waits[i].waiter), *holder = actor_find(world.waits[i].job);
        if (world.waits[i].hidden && waiter && holder &&
            (waiter->user != holder->user || waiter->action == ACTION_FREEZE))
            wait_end(&world.waits[i]);
    }
}

static void play_flood(void) {
    for (uint32_t user = 0; user < USERS; user++)
        core_set_proximity(core, UID + user, "crowd", is_adaptive() ? PROXIMITY_IN : PROXIMITY_DISTANT, now);
    each_actor (actor)
        actor->watched = !actor->job->window && !is_service(actor) && actor->job->blockers == 0;
    size_t crowd = world.count + 12;
    /* Jobs that are all alike leave fewer gaps. */
    Actor model = actor_draw();
    bool alike = !one_in(3);
    JobId oldest = 0;
    for (usec_t until = now; first_watched(); step_calmly(until)) {
        if (first_watched()->request.id != oldest)
            until = deadline();
        oldest = first_watched()->request.id;
        if (now == until)
            complain(first_watched(), "it starves");
        end_unseen_waits();
        while (world.count < crowd) {
            Actor rival = actor_draw();
            rival.request = alike ? model.request : rival.request;
            rival.user = alike ? model.user : rival.user;
            rival.account = alike ? model.account : rival.account;
            submit_rival(rival);
        }
    }
}

static void play_out(void) {
    services_remove(false);
    for (usec_t until = deadline(); world.count > 0; step_calmly(until))
        if (now == until)
            complain(world.actors, "it never ends");
    require(core->jobs.count == 0 && core->arrays.count == 0 && core->wait_queues.count == 0 &&
                core->alarms.count == 0,
            NULL);
    require(core->frozen.jobs == 0 && core->frozen_users == 0 && core->early.count == 0, NULL);
}

static void close_world(void) {
    waits_untell();
    core_free(TAKE(core));
    free(TAKE(world.ends));
}

static void play(void **state) {
    size_t home = (size_t)((const Policy *)*state - policies);
    for (seed = first_seed; seed <= last_seed; seed++) {
        world = (World){{seed}, .policies = policies, policy_count, home, policies[home]};
        for (const char *letter = world.policy.name; *letter; letter++)
            world.random.state = random_next(&world.random) + (uint64_t)*letter;
        /* Jobs should last for some turns, which are far shorter under the token orders. */
        world.scale_usec = (world.policy.order->uses_demand ? SECONDS(0.5) : SECONDS(4)) << 2 * pick(3);
        world.features = pick(UINT32_MAX);
        for (size_t i = 0; i < (size_t)USERS * ACCOUNTS; i++)
            world.setup.accounts[i / ACCOUNTS][i % ACCOUNTS] = ACCOUNT_TERMS_USUAL;
        now = 0;
        world.wall_offset_usec = 20000 * USEC_PER_DAY;
        setup_draw();
        host_start();
        play_events();
        calm_down();
        if (one_in(2))
            play_flood();
        play_out();
        close_world();
    }
    seed = 0;
}

static int finish_policy(void **state) {
    name_seed();
    close_world();
    return 0;
}

int main(int argc, char **argv) {
    const char *seeds = getenv("NIGH_SOAK_SEEDS");
    if (argc == 3)
        first_seed = last_seed = strtoul(argv[2], NULL, 10);
    else if (seeds)
        last_seed = strtoul(seeds, NULL, 10);
    glob_t files;
    if (last_seed == 0 || argc > 3 || glob("policies/*.conf", 0, NULL, &files) != 0) {
        fprintf(stderr,
                "Usage, from the top of the tree: [NIGH_SOAK_SEEDS=N] test_random_events [POLICY [SEED]]\n");
        return 2;
    }
    policy_count = files.gl_pathc;
    policies = NEW_ARRAY(Policy, policy_count);
    CLEANUP(freep) struct CMUnitTest *tests = NEW_ARRAY(struct CMUnitTest, policy_count);
    size_t count = 0;
    for (size_t i = 0; i < policy_count; i++) {
        char *name = strchr(files.gl_pathv[i], '/') + 1;
        *strrchr(name, '.') = '\0';
        policies[i] = shipped_policy(name);
        if (argc == 1 || streq(argv[1], name))
            tests[count++] = (struct CMUnitTest){name, play, NULL, finish_policy, &policies[i]};
    }
    int failed = count == 0 || _cmocka_run_group_tests("chance", tests, count, NULL, NULL) != 0;
    globfree(&files);
    free(policies);
    return failed;
}
