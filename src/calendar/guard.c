#include <signal.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "calendar/calendar.h"

int guard_run(int (*work)(void *userdata), void *userdata, Error *error) {
    signal(SIGCHLD, SIG_DFL);
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = CALENDAR_CPU_SEC}, NULL);
        int status = work(userdata);
        _exit(fflush(stdout) == 0 ? status : EXIT_FAILURE);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return error_errno(error, -errno, "cannot start its reader");
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    if (WTERMSIG(status) == SIGPIPE)
        return EXIT_FAILURE;
    if (WTERMSIG(status) == SIGPROF)
        return error_set(error, ETIME,
                         "gave up after %d s of CPU time; look for an RRULE that repeats very often",
                         CALENDAR_CPU_SEC);
    return error_set(error, EIO, "its reader was killed: %s", strsignal(WTERMSIG(status)));
}
