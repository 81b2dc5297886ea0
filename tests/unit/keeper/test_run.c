/* Real processes in real cgroups, under a clock that the test moves. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "../host/testing.h"
#include "host/cgroup_owner.h"
#include "keeper/run.h"

#define GRACE_USEC (10 * USEC_PER_SEC)
#define PATIENCE_USEC USEC_PER_MINUTE
#define BUSY_STRAY "(while :; do echo busy; done) >/dev/null &"

static Keeper keeper;
static char *folder;
static usec_t now;
static bool is_leased;

static usec_t read_clock(void) {
    return now;
}

static int open_keeper(void **state) {
    now = USEC_PER_HOUR;
    is_leased = false;
    folder = string_format("%s/nigh-run.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    int fd = open(must(mkdtemp(folder)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    keeper = (Keeper){.settings.state_dir = folder,
                      .state_fd = fd,
                      .logs_fd = fd,
                      .null_fd = open("/dev/null", O_RDWR | O_CLOEXEC),
                      .log_space = log_space_new(fd)};
    getrlimit(RLIMIT_NOFILE, &keeper.first_file_limit);
    children_prepare();
    if (cgroup_root_create(&keeper.root, fd, 0, &(Error){}) < 0)
        cgroup_root_remove(&keeper.root, NULL);
    return loop_open(&keeper.loop, read_clock);
}

/* Runs the loop until that holds, with the clock going that much further in each pass. */
#define RUN_UNTIL(condition, step_usec)                                                                      \
    for (usec_t deadline = clock_usec(CLOCK_MONOTONIC) + PATIENCE_USEC; !(condition); now += (step_usec)) {  \
        assert_true(clock_usec(CLOCK_MONOTONIC) < deadline);                                                 \
        while (loop_run_once(&keeper.loop, 0) > 0 && !(condition))                                           \
            continue;                                                                                        \
        usleep(2000);                                                                                        \
    }

static int close_keeper(void **state) {
    keeper_quit(&keeper);
    RUN_UNTIL(keeper.unended == 0, USEC_PER_MSEC)
    list_foreach (Run, run, &keeper.runs, link)
        run_free(run);
    fence_close(&keeper.fence);
    cgroup_root_remove(&keeper.root, NULL);
    loop_close(&keeper.loop);
    joblog_remove(keeper.logs_fd, 1);
    unlinkat(keeper.state_fd, "progress", AT_REMOVEDIR);
    close(keeper.state_fd);
    close(keeper.null_fd);
    CLEANUP(freep) char *path = folder;
    return rmdir(path);
}

static Run *spawn(char *script, usec_t timeout_usec, bool tentative) {
    if (!keeper.root.tree)
        skip(); /* It needs a writable cgroup. */
    SpawnRequest request = {
        .id = {1, 1},
        .uid = geteuid(),
        .gid = getegid(),
        .argv = {(char *[]){"/bin/sh", "-c", script, NULL}, 3},
        .directory = "/",
        .weight = 100,
        .tentative = tentative,
        .leased = is_leased,
        .timeout_usec = timeout_usec,
        .stop_grace_usec = GRACE_USEC,
        .log_max_bytes = JOBLOG_MIN_BYTES,
    };
    CLEANUP(packet_clear) Packet packet = {};
    assert_int_equal(spawn_pack(&request, &packet), 0);
    run_spawn(&keeper, &packet);
    return run_find(&keeper, request.id);
}

static bool has_output(void) {
    return joblog_length(keeper.logs_fd, 1) > 0;
}

static void leap(usec_t usec) {
    now += usec;
    while (loop_run_once(&keeper.loop, 0) > 0)
        continue;
}

static void an_end_is_held_until_it_is_released(void **state) {
    Run *run = spawn("echo hello; exit 3", 0, false);
    run_release(run);
    RUN_UNTIL(run->phase == RUN_ENDED, USEC_PER_MSEC)
    assert_true(run->end.ending == ENDING_EXITED && run->end.code == 3 && !run->end.stopped);
    assert_int_equal(joblog_length(keeper.logs_fd, 1), strlen("hello\n"));
    run_release(run);
    assert_null(run_find(&keeper, (AttemptId){1, 1}));
}

static void a_tentative_attempt_that_is_discarded_never_runs(void **state) {
    Run *run = spawn("echo ran", 0, true);
    run_discard_tentative(&keeper);
    RUN_UNTIL(run->phase == RUN_ENDED, USEC_PER_MSEC)
    assert_int_equal(run->end.ending, ENDING_NO_RESOURCES);
    assert_false(has_output());
}

static void a_timeout_leaves_out_the_wait_to_proceed_and_frozen_time(void **state) {
    Run *run = spawn("echo ready; exec sleep 999", USEC_PER_HOUR, true);
    leap(USEC_PER_DAY);
    run_proceed(run);
    RUN_UNTIL(run->has_executed && has_output(), 0)
    leap(40 * USEC_PER_MINUTE);
    cgroup_set_frozen(run->cgroup, true);
    RUN_UNTIL(!run->stopwatch.running, 0)
    leap(USEC_PER_DAY);
    cgroup_set_frozen(run->cgroup, false);
    RUN_UNTIL(run->stopwatch.running, 0)
    leap(19 * USEC_PER_MINUTE);
    assert_false(run->end.timed_out);
    leap(2 * USEC_PER_MINUTE);
    assert_true(run->end.timed_out && run->end.stopped);
}

static void a_stop_kills_only_after_its_grace(void **state) {
    Run *run = spawn("trap '' TERM; echo deaf; exec sleep 999", 0, false);
    RUN_UNTIL(has_output(), 0)
    run_stop(run, GRACE_USEC);
    leap(GRACE_USEC - 1);
    assert_false(child_has_exited(&run->child));
    RUN_UNTIL(run->phase == RUN_ENDED, 100)
    assert_true(run->end.ending == ENDING_SIGNALED && run->end.code == SIGKILL && run->end.stopped);
}

static void a_stop_or_a_timeout_after_the_exit_changes_nothing(void **state) {
    Run *run = spawn("true", USEC_PER_SEC, false);
    siginfo_t exit;
    assert_int_equal(waitid(P_PID, run->child.pid, &exit, WEXITED | WNOWAIT), 0);
    now += USEC_PER_HOUR;
    run_stop(run, GRACE_USEC);
    RUN_UNTIL(run->phase == RUN_ENDED, USEC_PER_MSEC)
    assert_true(attempt_succeeded(&run->end));
}

static void idle_strays_are_ended_and_counted(void **state) {
    Run *run = spawn("sleep 999 & sleep 999 &", 0, false);
    RUN_UNTIL(run->phase == RUN_LINGERING, 0)
    usec_t exited_at = now;
    RUN_UNTIL(run->phase == RUN_ENDED, 50 * USEC_PER_MSEC)
    assert_true(attempt_succeeded(&run->end));
    assert_int_equal(run->end.strays, 2);
    assert_true(run->end.ended_at - exited_at >= STRAYS_IDLE_USEC);
}

static void busy_strays_fail_it_after_ten_minutes(void **state) {
    Run *run = spawn(BUSY_STRAY, 0, false);
    RUN_UNTIL(run->phase == RUN_LINGERING, 0)
    usec_t exited_at = now;
    leap(STRAYS_BUSY_USEC - 10 * USEC_PER_SEC);
    RUN_UNTIL(run->phase == RUN_ENDED, 100 * USEC_PER_MSEC)
    assert_true(run->end.strays_were_busy && !run->end.timed_out && !attempt_succeeded(&run->end));
    assert_true(run->end.ended_at - exited_at >= STRAYS_BUSY_USEC);
}

static void a_stop_ends_busy_strays_as_stopped(void **state) {
    Run *run = spawn(BUSY_STRAY, 0, false);
    RUN_UNTIL(run->phase == RUN_LINGERING, 0)
    run_stop(run, GRACE_USEC);
    RUN_UNTIL(run->phase == RUN_ENDED, 100 * USEC_PER_MSEC)
    assert_true(run->end.stopped);
}

static void a_census_reaches_an_attempt_only_from_its_exec_to_its_stop(void **state) {
    Run *run = spawn("echo ready; exec sleep 999", 0, true);
    assert_int_equal(run_open_folder(&keeper, run->id), -EINPROGRESS);
    run_proceed(run);
    RUN_UNTIL(has_output(), 0)
    assert_int_equal(close(run_open_folder(&keeper, run->id)), 0);
    run_stop(run, GRACE_USEC);
    assert_int_equal(run_open_folder(&keeper, run->id), -ENOENT);
}

static void move_fence_by(usec_t usec) {
    fence_move(&keeper, clock_usec(CLOCK_BOOTTIME) + usec);
}

static void a_leased_attempt_is_held_frozen_at_the_fence_and_dies_without_running(void **state) {
    is_leased = true;
    move_fence_by(USEC_PER_HOUR);
    Run *run = spawn("trap 'exit 0' TERM; echo ready; sleep 999 & wait", 0, false);
    RUN_UNTIL(has_output(), 0)
    move_fence_by(USEC_PER_MSEC);
    RUN_UNTIL(cgroup_is_frozen(run->cgroup) > 0, 0)

    cgroup_set_frozen(run->cgroup, false);
    RUN_UNTIL(cgroup_is_frozen(run->cgroup) > 0, USEC_PER_SEC)
    keeper_set_attended(&keeper, false);
    leap(1);
    assert_int_equal(cgroup_is_frozen(run->cgroup), 1);

    run_stop(run, GRACE_USEC);
    RUN_UNTIL(run->phase == RUN_ENDED, 100)
    assert_true(run->end.ending == ENDING_SIGNALED && run->end.code == SIGKILL);
}

static void a_leased_attempt_does_not_start_past_the_fence(void **state) {
    is_leased = true;
    Run *run = spawn("echo ran", 0, false);
    assert_true(run->phase == RUN_ENDED && run->end.code == START_IS_FENCED);
    run_release(run);

    move_fence_by(USEC_PER_HOUR);
    run = spawn("echo ran", 0, true);
    move_fence_by(0);
    run_proceed(run);
    RUN_UNTIL(run->phase == RUN_ENDED, USEC_PER_MSEC)
    assert_int_equal(run->end.ending, ENDING_NO_RESOURCES);
    assert_false(has_output());
}

#define RUN_TEST(test) cmocka_unit_test_setup_teardown(test, open_keeper, close_keeper)

int main(void) {
    const struct CMUnitTest tests[] = {
        RUN_TEST(an_end_is_held_until_it_is_released),
        RUN_TEST(a_tentative_attempt_that_is_discarded_never_runs),
        RUN_TEST(a_timeout_leaves_out_the_wait_to_proceed_and_frozen_time),
        RUN_TEST(a_stop_kills_only_after_its_grace),
        RUN_TEST(a_stop_or_a_timeout_after_the_exit_changes_nothing),
        RUN_TEST(idle_strays_are_ended_and_counted),
        RUN_TEST(busy_strays_fail_it_after_ten_minutes),
        RUN_TEST(a_stop_ends_busy_strays_as_stopped),
        RUN_TEST(a_census_reaches_an_attempt_only_from_its_exec_to_its_stop),
        RUN_TEST(a_leased_attempt_is_held_frozen_at_the_fence_and_dies_without_running),
        RUN_TEST(a_leased_attempt_does_not_start_past_the_fence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
