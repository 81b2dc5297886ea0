#include "keeper/strays.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "host/cgroup_owner.h"
#include "host/cgroupfs.h"

/* Most strays end sooner, and are never sampled. */
#define FIRST_SAMPLE_USEC (100 * USEC_PER_MSEC)
#define SAMPLE_INTERVAL_USEC (500 * USEC_PER_MSEC)
#define IDLE_CPU_USEC (STRAYS_IDLE_USEC / 100)

typedef struct Sample {
    uint64_t sum; /* changes when a process reads, writes, starts or ends */
    bool active;  /* one is on a CPU, or waits for one, for a disk or for a reader */
} Sample;

struct Strays {
    pid_t sampler; /* 0 between samples */
    int sample_fd;
    usec_t sampled_at; /* USEC_NEVER before the first look */
    bool has_sample;
    Sample sample;
    int64_t traffic_bytes;
    usec_t quiet_since;
    int64_t cpu_usec; /* as of then */
};

Strays *strays_new(void) {
    Strays *strays = NEW(Strays);
    *strays = (Strays){.sample_fd = -1, .sampled_at = USEC_NEVER};
    return strays;
}

static void end_sampler(Strays *strays) {
    if (strays->sampler > 0 && kill(strays->sampler, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(strays->sampler, NULL, 0));
    strays->sampler = 0;
    closep(&strays->sample_fd);
}

void strays_free(Strays *strays) {
    if (strays)
        end_sampler(strays);
    free(strays);
}

static bool is_writing_call(long number) {
    return number == SYS_write || number == SYS_writev || number == SYS_sendto || number == SYS_sendmsg ||
           number == SYS_sendfile || number == SYS_splice || number == SYS_tee;
}

static bool thread_is_active(int tasks_fd, const char *thread) {
    char text[256];
    if (cgroupfs_read(tasks_fd, thread, "status", text, sizeof(text)) >= 0 &&
        (strstr(text, "\nState:\tR") || strstr(text, "\nState:\tD")))
        return true;
    if (cgroupfs_read(tasks_fd, thread, "syscall", text, sizeof(text)) >= 0)
        return is_writing_call(strtol(text, NULL, 10));
    /* Yama keeps that file from a keeper that is not root. */
    return cgroupfs_read(tasks_fd, thread, "wchan", text, sizeof(text)) >= 0 && strstr(text, "pipe_write");
}

static bool process_is_active(const char *folder) {
    int tasks_fd = cgroupfs_open(AT_FDCWD, folder, "task", O_RDONLY | O_DIRECTORY);
    if (tasks_fd < 0)
        return false;
    DIR *tasks = must(fdopendir(tasks_fd));
    bool active = false;
    for (const struct dirent *task; !active && (task = readdir(tasks));)
        active = task->d_name[0] != '.' && thread_is_active(tasks_fd, task->d_name);
    closedir(tasks);
    return active;
}

static void sample_members(int folder_fd, const char *group, void *userdata) {
    Sample *sample = userdata;
    CLEANUP(fclosep) FILE *procs = cgroupfs_stream(folder_fd, group, "cgroup.procs");
    for (pid_t pid; cgroupfs_next_pid(procs, &pid);) {
        CLEANUP(freep) char *folder = string_format("/proc/%d", pid);
        char text[512] = "";
        int64_t read_bytes = 0, written_bytes = 0;
        if (cgroupfs_read(AT_FDCWD, folder, "io", text, sizeof(text)) >= 0) {
            cgroupfs_parse_number(text, "rchar:", &read_bytes);
            cgroupfs_parse_number(text, "wchar:", &written_bytes);
        }
        sample->sum += ((uint64_t)pid << 32) + (uint64_t)read_bytes + (uint64_t)written_bytes;
        sample->active = sample->active || process_is_active(folder);
    }
}

/* In a process of its own: reading /proc/PID/io waits for an exec, which a user can make last. */
static int start_sampler(Strays *strays, const Cgroup *cgroup) {
    CLEANUP(closep) int folder_fd = cgroup_open_directory(cgroup, ".");
    int ends[2];
    if (folder_fd < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -EMFILE;
    CLEANUP(closep) int read_fd = ends[0], write_fd = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        dup2(folder_fd, STDIN_FILENO);
        dup2(write_fd, STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        Sample sample = {};
        cgroupfs_walk(STDIN_FILENO, ".", sample_members, &sample);
        _exit(write(STDOUT_FILENO, &sample, sizeof(sample)) < 0);
    }
    strays->sampler = pid;
    strays->sample_fd = take_fd(&read_fd);
    return 0;
}

static StraysVerdict judge(Strays *strays, Cgroup *cgroup, Sample sample) {
    Usage usage = USAGE_EMPTY;
    cgroup_read_usage(cgroup, &usage);
    /* /proc counts neither send() and recv() nor mapped files. */
    int64_t traffic_bytes = usage.io_bytes + usage.net_rx_bytes + usage.net_tx_bytes;
    /* A job with a low weight may want a CPU and get none. One that merely polls is seldom caught twice. */
    bool busy = sample.sum != strays->sample.sum || traffic_bytes != strays->traffic_bytes ||
                (sample.active && strays->sample.active) ||
                usage.cpu_usec - strays->cpu_usec >= IDLE_CPU_USEC;
    bool is_first = !strays->has_sample;
    strays->has_sample = true;
    strays->sample = sample;
    strays->traffic_bytes = traffic_bytes;
    if (!busy && !is_first)
        return strays->sampled_at - strays->quiet_since >= STRAYS_IDLE_USEC ? STRAYS_IDLE : STRAYS_UNDECIDED;
    strays->quiet_since = strays->sampled_at;
    strays->cpu_usec = usage.cpu_usec;
    return is_first ? STRAYS_UNDECIDED : STRAYS_BUSY;
}

/* Strays that cannot be sampled count as busy, so that time limits still end them. */
StraysVerdict strays_look(Strays *strays, Cgroup *cgroup, usec_t clock) {
    if (strays->sampled_at == USEC_NEVER)
        strays->sampled_at = clock + FIRST_SAMPLE_USEC - SAMPLE_INTERVAL_USEC;
    if (strays->sampler > 0) {
        Sample sample;
        ssize_t size = read(strays->sample_fd, &sample, sizeof(sample));
        if (size < 0 && clock - strays->sampled_at < STRAYS_IDLE_USEC)
            return STRAYS_UNDECIDED;
        end_sampler(strays);
        return size == sizeof(sample) ? judge(strays, cgroup, sample) : STRAYS_BUSY;
    }
    if (clock - strays->sampled_at < SAMPLE_INTERVAL_USEC)
        return STRAYS_UNDECIDED;
    strays->sampled_at = clock;
    return start_sampler(strays, cgroup) < 0 ? STRAYS_BUSY : STRAYS_UNDECIDED;
}
