/* task-spooler knows no proximity, but a job can be removed or killed once its window has closed. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "queue.h"

#define START_PATIENCE_MSEC 2000

/* Returns whether it succeeded. It has a session of its own, where Ctrl-C cannot stop it half way. */
static bool run(char *const argv[], int out) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, out >= 0 ? out : STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes); /* with an empty signal mask */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    int status, r = posix_spawnp(&pid, argv[0], &files, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return r == 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static void tsp_open(sd_event *loop) {
    /* Its server and its waiting clients leave their parents, and become ours to wait for. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!run((char *[]){"tsp", NULL}, -1))
        play_fail("tsp", "cannot start its server");
}

/* Not with -n, which would keep it from printing the job's id. The output files go to TMPDIR. */
static void add(PlayedJob *job) {
    int ends[2] = {-1, -1};
    char *argv[] = {"tsp", job->argv[0], job->argv[1], job->argv[2], job->argv[3], NULL};
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0 || !run(argv, ends[1]) ||
        read(ends[0], job->ticket, sizeof job->ticket - 1) <= 0)
        play_fail("tsp", "cannot add a job");
    job->ticket[strcspn(job->ticket, "\n")] = '\0';
    closep(&ends[0]);
    closep(&ends[1]);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

static void tsp_submit(PlayedJob *jobs, size_t count) {
    for (size_t i = 0; i < count; i++)
        add(&jobs[i]);
}

static void cancel(PlayedJob *job) {
    if (*job->ticket && !job->entry->finished && !run((char *[]){"tsp", "-r", job->ticket, NULL}, -1)) {
        /* -k signals whatever process id the server has noted, so it is only for a job that is running. */
        for (int i = 0; i < START_PATIENCE_MSEC && !job->entry->started; i++)
            usleep(USEC_PER_MSEC);
        if (job->entry->started && !job->entry->finished)
            run((char *[]){"tsp", "-k", job->ticket, NULL}, -1);
    }
    *job->ticket = '\0';
}

/* The last first, here and below, so that ending one starts no other. */
static void tsp_set_proximity(PlayedJob *last, const char *proximity) {
    if (streq(proximity, "closed"))
        for (PlayedJob *job = last; job; job = job->earlier)
            cancel(job);
}

static void tsp_close(PlayedJob *jobs, size_t count) {
    while (count > 0)
        cancel(&jobs[--count]);
    run((char *[]){"tsp", "-K", NULL}, -1);
    while (wait(NULL) > 0)
        continue;
}

const Queue tsp_queue = {"tsp", tsp_open, tsp_submit, tsp_set_proximity, tsp_close};
