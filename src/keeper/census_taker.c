#include "keeper/census_taker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "base/memory.h"
#include "base/pidfd.h"

#define PATIENCE_USEC (5 * USEC_PER_SEC)
#define REAP_PATIENCE_MSEC 100

/* Where the process has its descriptors. */
enum {
    CHILD_FOLDER_FD = STDIN_FILENO,
    CHILD_RESULT_FD = STDOUT_FILENO,
    CHILD_EPOLL_FD = STDERR_FILENO + 1,
};

struct CensusTaker {
    List *all;
    Link link;
    AttemptId target;
    CensusHandler *handler; /* NULL once it is cancelled */
    void *userdata;
    int pidfd, result_fd; /* -1 without a process */
    bool is_overdue;
    Watch exit_watch;
    Timer timer;
    CensusResult result;
};

static void taker_free(CensusTaker *taker) {
    watch_stop(&taker->exit_watch);
    timer_stop(&taker->timer);
    if (taker->pidfd >= 0)
        waitid(WAIT_FOR_PIDFD, taker->pidfd, &(siginfo_t){}, WEXITED | WNOHANG);
    closep(&taker->pidfd);
    closep(&taker->result_fd);
    list_remove(taker->all, &taker->link);
    free(taker);
}

void census_taker_cancel(CensusTaker *taker) {
    if (taker && taker->pidfd < 0) {
        taker_free(taker);
    } else if (taker) {
        taker->handler = NULL;
        process_signal(taker->pidfd, SIGKILL);
    }
}

/* A process that is stuck keeps its taker, so that its target gets no other. */
static void deliver(CensusTaker *taker) {
    CensusTaker done = *taker;
    if (taker->exit_watch.loop)
        census_taker_cancel(taker);
    else
        taker_free(taker);
    if (done.handler)
        done.handler(done.userdata, &done.result);
}

static void on_timer(Timer *timer) {
    CensusTaker *taker = CONTAINER_OF(timer, CensusTaker, timer);
    taker->is_overdue = true;
    deliver(taker);
}

static void on_process_exit(Watch *watch, uint32_t events) {
    CensusTaker *taker = CONTAINER_OF(watch, CensusTaker, exit_watch);
    watch_stop(watch);
    if (read(taker->result_fd, &taker->result, sizeof(taker->result)) != sizeof(taker->result))
        taker->result.census = (SocketCensus){OBSTACLE_ERROR, EINTR};
    deliver(taker);
}

static _Noreturn void run_child(CensusRequest request, int result_fd) {
    request.folder_fd = dup2(request.folder_fd, CHILD_FOLDER_FD);
    dup2(result_fd, CHILD_RESULT_FD);
    request.epoll_fd = dup2(request.epoll_fd, CHILD_EPOLL_FD);
    closefrom(CHILD_EPOLL_FD + (request.epoll_fd >= 0));
    CensusResult result = census_take(&request);
    _exit(write(CHILD_RESULT_FD, &result, sizeof(result)) < 0);
}

static int start_process(CensusTaker *taker, Loop *loop, const CensusRequest *request) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    taker->result_fd = ends[0];
    pid_t pid = fork();
    if (pid == 0)
        run_child(*request, ends[1]);
    int r = pid < 0 ? -errno : 0;
    close(ends[1]);
    if (r < 0)
        return r;
    r = taker->pidfd = process_open(pid);
    if (r >= 0)
        r = watch_start(loop, &taker->exit_watch, taker->pidfd, EPOLLIN, on_process_exit);
    if (r >= 0)
        return 0;
    closep(&taker->pidfd);
    kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return r;
}

static bool has_stuck_taker(const List *all, AttemptId target) {
    list_foreach (CensusTaker, taker, all, link)
        if (taker->is_overdue && attempt_id_compare(&taker->target, &target) == 0)
            return true;
    return false;
}

CensusTaker *census_taker_start(Loop *loop, List *all, AttemptId target, const CensusRequest *request,
                                CensusHandler *handler, void *userdata) {
    CensusTaker *taker = NEW(CensusTaker);
    *taker = (CensusTaker){all,
                           .target = target,
                           .handler = handler,
                           .userdata = userdata,
                           .pidfd = -1,
                           .result_fd = -1,
                           .result.census.obstacle = OBSTACLE_SLOW};
    int r = 0;
    if (geteuid() != 0)
        taker->result = census_take(request);
    else if (!has_stuck_taker(all, target))
        r = start_process(taker, loop, request);
    if (r < 0)
        taker->result.census = (SocketCensus){OBSTACLE_ERROR, r == -EAGAIN ? ENOMEM : -r};
    list_append(all, &taker->link);
    timer_start(loop, &taker->timer, loop_now(loop) + (taker->pidfd < 0 ? 0 : PATIENCE_USEC), on_timer);
    return taker;
}

void census_takers_reap(List *all) {
    list_foreach (CensusTaker, taker, all, link) {
        poll(&(struct pollfd){taker->pidfd, POLLIN}, 1, taker->is_overdue ? 0 : REAP_PATIENCE_MSEC);
        taker_free(taker);
    }
}
