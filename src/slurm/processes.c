#include "slurm/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/time.h"

#define LAST_WORDS_USEC (500 * USEC_PER_MSEC)
#define KILLING_USEC (5 * USEC_PER_SEC) /* one that has become another user cannot be killed */
#define STAT_BYTES_MAX 4096

typedef struct Process {
    pid_t pid, parent;
} Process;

void descendants_adopt(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static size_t list_processes(Process **ret) {
    Process *processes = NULL;
    size_t count = 0;
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        CLEANUP(freep) char *path = string_format("%d/stat", pid), *text = NULL;
        size_t size;
        if (pid <= 0 || file_read(dirfd(proc), path, STAT_BYTES_MAX, &text, &size) < 0)
            continue;
        const char *name_end = strrchr(text, ')');
        if (!name_end || strlen(name_end) < strlen(") S 1"))
            continue;
        GROW(processes, count);
        processes[count++] = (Process){pid, (pid_t)strtol(name_end + strlen(") S "), NULL, 10)};
    }
    if (proc)
        closedir(proc);
    *ret = processes;
    return count;
}

void descendants_signal(int signal) {
    CLEANUP(freep) Process *processes = NULL;
    size_t count = list_processes(&processes), found = 0;
    /* Those that are found move to the front, where each has its turn as the parent. */
    for (size_t turn = 0; turn <= found; turn++) {
        pid_t parent = turn == 0 ? getpid() : processes[turn - 1].pid;
        for (size_t i = found; i < count; i++) {
            Process process = processes[i];
            if (process.parent != parent)
                continue;
            processes[i] = processes[found];
            processes[found++] = process;
            kill(process.pid, signal);
        }
    }
}

void descendants_end(void) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    usec_t began = clock_usec(CLOCK_MONOTONIC);
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        usec_t waited = clock_usec(CLOCK_MONOTONIC) - began;
        if (pid > 0)
            continue;
        if (waited > KILLING_USEC)
            return;
        if (waited > LAST_WORDS_USEC)
            descendants_signal(SIGKILL);
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 50 * USEC_PER_MSEC * 1000});
    }
}

void exit_like(int status) {
    if (WIFSIGNALED(status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(status));
        prctl(PR_SET_DUMPABLE, 0);
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
        raise(WTERMSIG(status));
    }
    exit(WEXITSTATUS(status));
}
