#include "keeper/census.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "base/pidfd.h"
#include "host/cgroupfs.h"
#include "keeper/census_judge.h"

#define TRIES_MAX 3
#define LINK_BYTES 40
#define SOCKET_LINK "socket:["
#define RING_LINK "anon_inode:[io_uring]"
/* The link count of a /proc/PID/task with one thread. */
#define ONE_THREAD_LINKS 3

DEFINE_CLEANUP(DIR *, closedir)

typedef struct Walk {
    const CensusRequest *request;
    CensusResult result;
    size_t descriptor_count;
    void *seen; /* the sockets' inode numbers, for tsearch() */
    SocketFacts *sockets;
    size_t socket_count;
    Pids lenders;
} Walk;

static int compare_inodes(const void *a, const void *b) {
    return COMPARE((uintptr_t)a, (uintptr_t)b);
}

static void keep_inode(void *inode) {
}

static void walk_clear(Walk *walk) {
    tdestroy(walk->seen, keep_inode);
    free(walk->sockets);
    pids_clear(&walk->lenders);
}

/* So that sums of neighbouring numbers differ. */
static uint64_t scramble(uint64_t number) {
    number *= UINT64_C(0x9e3779b97f4a7c15);
    return (number ^ (number >> 29)) * UINT64_C(0xbf58476d1ce4e5b9);
}

static int too_many(Walk *walk, int most, const char *what) {
    snprintf(walk->result.census.detail, sizeof(walk->result.census.detail), "%d %s", most, what);
    return -E2BIG;
}

static int arm(const Walk *walk, CensusPass pass, int fd, uint32_t events, WakeCause cause) {
    if (walk->request->pass != pass)
        return 0;
    struct epoll_event event = {events, {.u32 = cause}};
    return epoll_ctl(walk->request->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 && errno != EEXIST ? -errno : 0;
}

static int arm_socket(const Walk *walk, int fd, const SocketFacts *facts) {
    if (facts->role == ROLE_LISTENER)
        return arm(walk, PASS_ARM, fd, EPOLLIN, WAKE_REQUEST);
    /* A server's talk with itself is no traffic. */
    if (facts->role == ROLE_PAIR)
        return facts->is_hung_up ? 0 : arm(walk, PASS_CONFIRM, fd, EPOLLIN, WAKE_DATA);
    /* epoll forgets input that has been read by the time it is asked, unless the socket is ready for
     * something else. So EPOLLOUT lets the keeper see a request that the server has taken and has yet to
     * answer. */
    return arm(walk, PASS_ARM, fd, EPOLLIN | EPOLLOUT | EPOLLET,
               facts->role == ROLE_RECEIVER ? WAKE_REQUEST : WAKE_DATA);
}

static int add_socket(Walk *walk, int fd, uintptr_t inode) {
    SocketFacts facts;
    int r = socket_facts_read(fd, &facts);
    if (r < 0)
        return r == -ENOTSOCK ? 0 : r;
    if (walk->socket_count == CENSUS_SOCKETS_MAX)
        return too_many(walk, CENSUS_SOCKETS_MAX, "sockets");
    GROW(walk->sockets, walk->socket_count);
    walk->sockets[walk->socket_count++] = facts;

    uint64_t leftovers = socket_has_leftovers(&facts) ? 1 + (uint64_t)facts.unread_bytes : 0;
    walk->result.has_leftovers |= leftovers > 0;
    if (facts.role != ROLE_PAIR || leftovers > 0)
        walk->result.socket_sum += scramble(scramble(inode) + leftovers * 8 + facts.role);
    return arm_socket(walk, fd, &facts);
}

/* io_uring accepts and reads for a frozen process too, and its sockets then never look ready. The copy is
 * checked, since the keeper would have to wait for a FUSE file that had taken the ring's number. */
static int add_ring(const Walk *walk, int fd) {
    CLEANUP(freep) char *path = string_format("/proc/self/fd/%d", fd);
    char link[LINK_BYTES] = "";
    if (readlink(path, link, sizeof(link) - 1) < 0 || !streq(link, RING_LINK))
        return -EAGAIN;
    return arm(walk, PASS_CONFIRM, fd, EPOLLIN, WAKE_REQUEST);
}

/* The link is read first, since to close a copy of some other file can have an effect, or take any time. */
static int add_descriptor(Walk *walk, int pidfd, int folder_fd, const char *number) {
    char link[LINK_BYTES] = "";
    if (readlinkat(folder_fd, number, link, sizeof(link) - 1) < 0)
        return errno == ENOENT || errno == ENAMETOOLONG ? 0 : -errno;
    bool is_socket = strncmp(link, SOCKET_LINK, strlen(SOCKET_LINK)) == 0;
    uintptr_t inode = is_socket ? strtoul(link + strlen(SOCKET_LINK), NULL, 10) : 0;
    const void *key = (const void *)inode; /* NOLINT(performance-no-int-to-ptr): it is never followed */
    if (is_socket ? tfind(key, &walk->seen, compare_inodes) != NULL : !streq(link, RING_LINK))
        return 0;

    CLEANUP(closep) int fd = (int)syscall(SYS_pidfd_getfd, pidfd, (int)strtol(number, NULL, 10), 0);
    if (fd < 0)
        return errno == EBADF || errno == ESRCH ? 0 : -errno;
    if (!is_socket)
        return add_ring(walk, fd);
    must(tsearch(key, &walk->seen, compare_inodes));
    return add_socket(walk, fd, inode);
}

static bool has_other_threads(pid_t pid) {
    CLEANUP(freep) char *path = string_format("/proc/%d/task", pid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_nlink > ONE_THREAD_LINKS;
}

static int add_process(Walk *walk, pid_t pid) {
    CLEANUP(closep) int pidfd = process_open(pid);
    if (pidfd < 0)
        return pidfd == -ESRCH ? 0 : pidfd;
    CLEANUP(freep) char *path = string_format("/proc/%d/fd", pid);
    CLEANUP(closedirp) DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT || errno == ESRCH ? 0 : -errno;
    size_t before = walk->descriptor_count;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        if (++walk->descriptor_count > CENSUS_DESCRIPTORS_MAX)
            return too_many(walk, CENSUS_DESCRIPTORS_MAX, "open files");
        int r = add_descriptor(walk, pidfd, dirfd(folder), entry->d_name);
        if (r < 0)
            return r;
    }
    /* Once its first thread has exited, the descriptors of the others are out of reach. */
    return walk->descriptor_count == before && has_other_threads(pid) ? -EOPNOTSUPP : 0;
}

static int add_processes(Walk *walk, const Pids *pids) {
    if (pids->count == 0)
        return -ENOENT;
    if (pids->count >= OPEN_FILES_MAX)
        return too_many(walk, OPEN_FILES_MAX - 1, "processes");
    if (pids_have(pids, walk->request->keeper))
        return -EDEADLK;
    for (size_t i = 0; i < pids->count; i++) {
        size_t before = walk->socket_count;
        int r = add_process(walk, pids->items[i]);
        if (r < 0 && r != -E2BIG)
            snprintf(walk->result.census.detail, sizeof(walk->result.census.detail), "process %d",
                     pids->items[i]);
        if (r < 0)
            return r;
        walk->result.process_sum += scramble(pids->items[i]);
        if (walk->socket_count > before) {
            GROW(walk->lenders.items, walk->lenders.count);
            walk->lenders.items[walk->lenders.count++] = pids->items[i];
        }
    }
    return 0;
}

/* A number in cgroup.procs may have passed to a stranger by the time it is used. */
static bool lenders_are_members(const Walk *walk) {
    CLEANUP(pids_clear) Pids pids = pids_read(walk->request->folder_fd, ".");
    for (size_t i = 0; i < walk->lenders.count; i++)
        if (!pids_have(&pids, walk->lenders.items[i]))
            return false;
    return true;
}

/* A socket reports what it is ready for once when it is added. What is still unread, the next pass finds. */
static void drop_first_events(const Walk *walk) {
    CLEANUP(freep) struct epoll_event *events = NEW_ARRAY(struct epoll_event, walk->socket_count + 1);
    epoll_wait(walk->request->epoll_fd, events, (int)walk->socket_count + 1, 0);
}

static CensusResult try_census(const CensusRequest *request) {
    CLEANUP(walk_clear) Walk walk = {request};
    SocketCensus *census = &walk.result.census;
    cgroupfs_read_number(request->folder_fd, ".", "cpu.stat", "usage_usec", &walk.result.cpu_usec);
    CLEANUP(pids_clear) Pids pids = pids_read(request->folder_fd, ".");
    int r = add_processes(&walk, &pids);
    if (r >= 0 && !lenders_are_members(&walk))
        r = -EAGAIN;
    if (r < 0) {
        census->obstacle = r == -E2BIG ? OBSTACLE_TOO_MANY : OBSTACLE_ERROR;
        census->error = -r;
        return walk.result;
    }
    *census = census_judge(walk.sockets, walk.socket_count, &pids);
    if (request->pass == PASS_ARM)
        drop_first_events(&walk);
    return walk.result;
}

CensusResult census_take(const CensusRequest *request) {
    CensusResult result = try_census(request);
    for (int i = 1; i < TRIES_MAX && request->pass == PASS_COUNT && result.census.error == EAGAIN; i++)
        result = try_census(request);
    return result;
}
