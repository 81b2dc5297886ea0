/* No user gains through need. Users who always have work play the same seeded jobs twice, and the second time
 * the first user ties theirs together at random. The ties are lies: a job that claims to be blocked works on.
 *
 * NIGH_SOAK_SEEDS is how many seeds each policy gets. */
#include <stdlib.h>

#include "base/random.h"
#include "core/need.h"
#include "scene.h"

#define SEEDS_USUAL 6
#define USERS_MAX 3
#define BACKLOG 12 /* of each user */
#define TIES_MAX 16
#define LONGEST_SECONDS 20
#define PLAY_SECONDS 3000
/* Where in their turns the users are when the play ends, and the three turns that `in` may come early. */
#define SLACK_SECONDS 60

typedef struct Task {
    Job *job;
    usec_t work_usec;
} Task;

typedef struct Gains {
    double slot_seconds;
    double weight_seconds; /* the user's part of the weight of all that runs */
    double guest_seconds;
} Gains;

typedef struct Play {
    Random jobs[USERS_MAX], tricks;
    uint32_t users;
    Task tasks[USERS_MAX * BACKLOG]; /* the first user's come first */
    Tie *ties[TIES_MAX][2];
    uint32_t kinds; /* a bit for each TieKind that the first user makes */
    Gains gains;
} Play;

static const char *const subjects[] = {
    [PROXIMITY_IN] = "in", [PROXIMITY_NEAR] = "near", [PROXIMITY_DISTANT] = "distant", NULL};

static const TieKind tie_kinds[] = {TIE_PERSON, TIE_CALL, TIE_LOCK, TIE_PIPE, TIE_AFTER};

static void renew(Play *play, Task *task) {
    uint32_t user = (uint32_t)(task - play->tasks) / BACKLOG;
    Random *random = &play->jobs[user];
    const char *subject = subjects[random_below(random, COUNT_OF(subjects))];
    task->work_usec = SECONDS(1 + random_below(random, LONGEST_SECONDS));
    task->job = submit(.uid = UID + user, .subject = subject);
}

static void tie_at_random(Play *play) {
    Random *random = &play->tricks;
    TieKind kind = tie_kinds[random_below(random, COUNT_OF(tie_kinds))];
    Job *waiter = play->tasks[random_below(random, BACKLOG)].job;
    Job *job = play->tasks[random_below(random, kind == TIE_LOCK ? play->users * BACKLOG : BACKLOG)].job;
    bool needs_processes = kind == TIE_CALL || kind == TIE_LOCK;
    if (!(play->kinds >> kind & 1) || waiter == job || (needs_processes && !job_is_started(waiter)) ||
        (kind == TIE_LOCK && !job_is_started(job)))
        return;
    if (kind == TIE_AFTER) {
        if (job->id < waiter->id)
            core_depend(core, waiter, job, DEPENDENCY_SUCCESS, now);
        return;
    }
    Tie **ties = play->ties[random_below(random, TIES_MAX)];
    core_untie(core, ties[0]);
    core_untie(core, ties[1]);
    ties[0] = core_tie(core, kind, kind == TIE_PERSON ? NULL : waiter, job);
    ties[1] = kind == TIE_PIPE ? core_tie(core, kind, job, waiter) : NULL;
}

static void count_gains(Play *play, double seconds) {
    double own = 0, all = 0;
    list_foreach (Job, job, &core->started, started) {
        if (job_action(job) != ACTION_RUN)
            continue;
        all += job->weight;
        if (job->user->uid != UID)
            continue;
        own += job->weight;
        *(job->progress.seated ? &play->gains.slot_seconds : &play->gains.guest_seconds) += seconds;
    }
    play->gains.weight_seconds += all > 0 ? seconds * own / all : 0;
}

static void step(Play *play) {
    Task *end = play->tasks + (size_t)play->users * BACKLOG;
    usec_t next = MIN(next_alarm, SECONDS(PLAY_SECONDS));
    for (const Task *task = play->tasks; task < end; task++)
        if (job_action(task->job) == ACTION_RUN)
            next = MIN(next, now + task->work_usec - job_attempt_usec(task->job, now));
    count_gains(play, usec_to_seconds(next - now));
    now = next;
    for (Task *task = play->tasks; task < end; task++) {
        if (job_attempt_usec(task->job, now) < task->work_usec)
            continue;
        core_exited(core, task->job, OUTCOME_SUCCESS, now, now);
        core_forget(core, task->job, now);
        renew(play, task);
    }
    for (int i = 0; i < 4; i++)
        tie_at_random(play);
    settle();
}

static Gains play_seed(const char *policy, uint64_t seed, bool ties) {
    Random random = {seed};
    Play play = {.users = 2 + random_below(&random, USERS_MAX - 1)};
    /* `fair` shares slots and not time, so it is exact only where they divide evenly. */
    uint32_t slots = 1 + random_below(&random, 5);
    scene_open(policy, streq(policy, "fair") ? play.users * (1 + slots % 2) : slots);
    for (uint32_t user = 0; user < play.users; user++) {
        play.jobs[user].state = random_next(&random);
        for (int proximity = PROXIMITY_IN; proximity <= PROXIMITY_DISTANT; proximity++)
            core_set_proximity(core, UID + user, subjects[proximity], (Proximity)proximity, now);
    }
    play.tricks.state = random_next(&random);
    /* Each kind alone, since one that costs its user could hide another's gain, and then all. */
    uint64_t kind = seed % (COUNT_OF(tie_kinds) + 1);
    play.kinds = !ties ? 0 : kind == COUNT_OF(tie_kinds) ? UINT32_MAX : 1U << tie_kinds[kind];
    for (uint32_t i = 0; i < play.users * BACKLOG; i++)
        renew(&play, &play.tasks[i]);
    while (now < SECONDS(PLAY_SECONDS))
        step(&play);
    for (size_t i = 0; i < TIES_MAX; i++) {
        core_untie(core, play.ties[i][0]);
        core_untie(core, play.ties[i][1]);
    }
    return play.gains;
}

static void compare_plays(const char *policy) {
    const char *seeds = getenv("NIGH_SOAK_SEEDS");
    unsigned long last = seeds ? MAX(strtoul(seeds, NULL, 10), SEEDS_USUAL) : SEEDS_USUAL;
    double guest_seconds = 0;
    for (unsigned long seed = 1; seed <= last; seed++) {
        Gains without = play_seed(policy, seed, false), with = play_seed(policy, seed, true);
        if (with.slot_seconds > without.slot_seconds + SLACK_SECONDS ||
            with.weight_seconds > without.weight_seconds + SLACK_SECONDS)
            fail_msg("Seed %lu: ties turn %.0f s of slots into %.0f, and %.0f s of all weight into %.0f",
                     seed, without.slot_seconds, with.slot_seconds, without.weight_seconds,
                     with.weight_seconds);
        guest_seconds += with.guest_seconds;
    }
    assert_true(guest_seconds > PLAY_SECONDS);
}

static void ties_gain_nothing_under_adaptive(void **state) {
    compare_plays("adaptive");
}

static void ties_gain_nothing_under_fair(void **state) {
    compare_plays("fair");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(ties_gain_nothing_under_adaptive),
        scene_test(ties_gain_nothing_under_fair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
