/* Real sockets, held by real processes in a real cgroup, under a clock that the test moves. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "../host/testing.h"
#include "base/memory.h"
#include "host/cgroupfs.h"
#include "keeper/cgroup_root.h"
#include "keeper/sleepers.h"

#define PATIENCE_USEC USEC_PER_MINUTE
#define GROUP "server"
#define ATTEMPT ((AttemptId){1, 1})
#define UNIT sleep_target_of_key(7)
#define PORT 8080

typedef struct Address {
    union {
        struct sockaddr_storage room;
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
    socklen_t size;
} Address;

static CgroupRoot root;
static char *folder;
static int state_fd, group_fd = -1, first_test_fd;
static Loop loop;
static Sleepers sleepers;
static usec_t skipped_usec;
static SleepReport last;
static size_t report_count;
static pid_t servers[4];
static size_t server_count;

static usec_t read_clock(void) {
    return USEC_PER_HOUR + skipped_usec;
}

static void on_report(Sleepers *all, AttemptId target, const SleepReport *report) {
    last = *report;
    report_count++;
}

#define RUN_UNTIL(condition)                                                                                 \
    for (usec_t deadline = clock_usec(CLOCK_MONOTONIC) + PATIENCE_USEC; !(condition);) {                     \
        assert_true(clock_usec(CLOCK_MONOTONIC) < deadline);                                                 \
        loop_run_once(&loop, USEC_PER_MSEC);                                                                 \
    }

static void leap(usec_t usec) {
    skipped_usec += usec;
    while (loop_run_once(&loop, 0) > 0)
        continue;
}

/* Each test has a network of its own, where every port and abstract name is free. */
static int enter_new_network(void) {
    if (unshare(CLONE_NEWNET) < 0)
        return -1;
    CLEANUP(closep) int fd = socket(AF_INET, SOCK_DGRAM, 0);
    return ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
}

static int make_tree(void **state) {
    folder = string_format("%s/nigh-sleepers.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    state_fd = open(must(mkdtemp(folder)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (geteuid() == 0 && cgroup_root_create(&root, state_fd, 0, &(Error){}) < 0)
        cgroup_root_remove(&root, NULL);
    return 0;
}

static int remove_tree(void **state) {
    cgroup_root_remove(&root, NULL);
    close(state_fd);
    CLEANUP(freep) char *path = folder;
    return rmdir(path);
}

static int begin(void **state) {
    if (!root.tree || enter_new_network() < 0)
        return 0;
    mkdirat(tree_fd(root.tree, HIERARCHY_V2), GROUP, 0755);
    group_fd = openat(tree_fd(root.tree, HIERARCHY_V2), GROUP, O_RDONLY | O_DIRECTORY);
    sleepers = (Sleepers){&loop, on_report};
    int r = loop_open(&loop, read_clock);
    first_test_fd = MAX(group_fd, loop.epoll_fd) + 1;
    return r;
}

static int end(void **state) {
    if (group_fd < 0)
        return 0;
    sleepers_close(&sleepers);
    while (server_count > 0)
        if (kill(servers[--server_count], SIGKILL) == 0)
            waitpid(servers[server_count], NULL, 0);
    RUN_UNTIL(cgroupfs_remove(tree_fd(root.tree, HIERARCHY_V2), GROUP) == 0)
    loop_close(&loop);
    closep(&group_fd);
    closefrom(first_test_fd);
    unlinkat(state_fd, "socket", 0);
    return 0;
}

/* An IP address, a path, or @ and an abstract name. */
static Address address(const char *text, uint16_t port) {
    Address result = {.size = sizeof(struct sockaddr_in6)};
    if (inet_pton(AF_INET, text, &result.ipv4.sin_addr) > 0) {
        result.any.sa_family = AF_INET;
    } else if (inet_pton(AF_INET6, text, &result.ipv6.sin6_addr) > 0) {
        result.any.sa_family = AF_INET6;
    } else {
        result.any.sa_family = AF_UNIX;
        memcpy(result.local.sun_path, text, strlen(text) + 1);
        result.local.sun_path[0] = *text == '@' ? '\0' : '/';
        result.size = offsetof(struct sockaddr_un, sun_path) + strlen(text);
        return result;
    }
    result.ipv4.sin_port = htons(port);
    return result;
}

static int listener(Address at, int type) {
    if (group_fd < 0)
        skip(); /* It needs root, and a writable cgroup. */
    int fd = socket(at.any.sa_family, type, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
    assert_int_equal(bind(fd, &at.any, at.size), 0);
    assert_true(type == SOCK_DGRAM || listen(fd, 64) == 0);
    return fd;
}

static int client(Address to, int type) {
    int fd = socket(to.any.sa_family, type, 0);
    assert_true(connect(fd, &to.any, to.size) == 0 || errno == EINPROGRESS);
    return fd;
}

#define WEB address("127.0.0.1", PORT)
#define BROKER address("127.0.0.1", PORT + 1)
#define FDS(...) ((const int[]){__VA_ARGS__, -1})

static int ready_fd; /* in a server */

static void say_ready(void) {
    close(ready_fd);
}

static void rest(int fd) {
    say_ready();
}

/* A process in the cgroup, or in one below it, with no socket but these. It calls the function with the
 * first, and then does nothing. */
static pid_t serve_in(const char *group, const int *fds, void (*function)(int fd)) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    if (pid == 0) {
        cgroupfs_write(group_fd, group, "cgroup.procs", "0");
        ready_fd = ends[1];
        for (int fd = 0; fd < 256; fd++) {
            const int *kept = fds;
            while (*kept >= 0 && *kept != fd)
                kept++;
            if (*kept < 0 && fd != ready_fd)
                close(fd);
        }
        function(fds[0]);
        for (;;)
            pause();
    }
    servers[server_count++] = pid;
    close(ends[1]);
    assert_int_equal(read(ends[0], &(char){0}, 1), 0);
    close(ends[0]);
    return pid;
}

static pid_t serve(const int *fds) {
    return serve_in(".", fds, rest);
}

static bool is_frozen(void) {
    int64_t frozen = -1;
    assert_int_equal(cgroupfs_read_number(group_fd, ".", "cgroup.freeze", NULL, &frozen), 0);
    return frozen;
}

static SocketCensus count(void) {
    size_t before = report_count;
    sleepers_count(&sleepers, ATTEMPT, dup(group_fd));
    RUN_UNTIL(report_count > before)
    assert_int_equal(last.news, SLEEP_COUNTED);
    return last.census;
}

/* Up to its answer, or to the wait for its sockets to be quiet. */
static void begin_doze(AttemptId target, usec_t quiet_usec) {
    sleepers_doze(&sleepers, target, dup(group_fd), quiet_usec);
    RUN_UNTIL(sleepers.takers.count == 0)
}

static SleepObstacle finish_doze(AttemptId target, usec_t quiet_usec) {
    skipped_usec += quiet_usec;
    RUN_UNTIL(sleepers.all.count == 0 || sleepers_is_asleep(&sleepers, target))
    assert_int_equal(last.news, last.census.obstacle == OBSTACLE_NONE ? SLEEP_ASLEEP : SLEEP_REFUSED);
    return last.census.obstacle;
}

static void assert_sleeps(AttemptId target) {
    begin_doze(target, USEC_PER_SEC);
    assert_int_equal(finish_doze(target, USEC_PER_SEC), OBSTACLE_NONE);
    leap(USEC_PER_DAY);
    assert_true(is_frozen() && sleepers_is_undisturbed(&sleepers, target));
}

static void assert_refuses(SleepObstacle obstacle, const char *reason) {
    begin_doze(ATTEMPT, USEC_PER_SEC);
    assert_int_equal(finish_doze(ATTEMPT, USEC_PER_SEC), obstacle);
    assert_false(is_frozen());
    CLEANUP(freep) char *text = census_obstacle_text(&last.census);
    assert_string_equal(strstr(text, reason) ? reason : text, reason);
}

static void assert_wakes(WakeCause cause) {
    RUN_UNTIL(!is_frozen())
    leap(USEC_PER_SEC);
    assert_true(last.news == SLEEP_WOKE && sleepers.all.count == 0);
    assert_int_equal(last.cause, cause);
}

static void await_event(int fd, short event) {
    assert_int_equal(poll(&(struct pollfd){fd, event}, 1, PATIENCE_USEC / USEC_PER_MSEC), 1);
}

static void every_kind_of_listener_wakes_it(void **state) {
    CLEANUP(freep) char *path = string_format("%s/socket", folder);
    const struct {
        const char *host, *text;
        int type;
    } kinds[] = {
        {"127.0.0.1", "127.0.0.1:8080", SOCK_STREAM},
        {"::1", "[::1]:8080", SOCK_STREAM},
        {"127.0.0.1", "udp 127.0.0.1:8080", SOCK_DGRAM},
        {"::1", "udp [::1]:8080", SOCK_DGRAM},
        {path, path, SOCK_STREAM},
        {"@stream\n", "@stream?", SOCK_STREAM},
        {"@packets", "@packets", SOCK_SEQPACKET},
        {"@datagrams", "@datagrams", SOCK_DGRAM},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Address at = address(kinds[i].host, PORT);
        pid_t pid = serve(FDS(listener(at, kinds[i].type)));
        assert_sleeps(ATTEMPT);
        assert_string_equal(last.census.listening, kinds[i].text);
        assert_int_equal(write(client(at, kinds[i].type), "?", 1), 1);
        assert_wakes(WAKE_REQUEST);
        assert_refuses(OBSTACLE_UNREAD, kinds[i].text);
        kill(pid, SIGKILL);
        waitpid(servers[--server_count], NULL, 0);
    }
}

static void workers_are_found_at_any_depth_and_in_any_network(void **state) {
    int shared = listener(WEB, SOCK_STREAM);
    serve(FDS(shared));
    serve(FDS(shared, listener(WEB, SOCK_STREAM)));
    assert_int_equal(mkdirat(group_fd, "a", 0755) + mkdirat(group_fd, "a/b", 0755), 0);
    int home_fd = open("/proc/self/ns/net", O_RDONLY);
    assert_int_equal(enter_new_network(), 0);
    serve_in("a/b", FDS(listener(address("::", PORT + 1), SOCK_STREAM)), rest);
    int inner = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(setns(home_fd, CLONE_NEWNET), 0);

    assert_sleeps(ATTEMPT);
    assert_int_equal(last.census.listeners, 3);
    assert_string_equal(last.census.listening, "127.0.0.1:8080, [::]:8081");
    Address to = BROKER;
    assert_int_equal(connect(inner, &to.any, to.size), 0);
    assert_wakes(WAKE_REQUEST);
}

static void only_connections_from_others_keep_it_awake(void **state) {
    int web = listener(address("::", PORT), SOCK_STREAM), local = listener(address("@own", 0), SOCK_STREAM);
    listener(BROKER, SOCK_STREAM);
    listener(address("@other", 0), SOCK_STREAM);
    int own = client(WEB, SOCK_STREAM), pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    serve(FDS(web, local, accept(web, NULL, NULL), pair[0], client(BROKER, SOCK_STREAM)));
    serve(FDS(own, pair[1], client(address("@other", 0), SOCK_STREAM)));
    assert_sleeps(ATTEMPT);
    assert_true(last.census.inbound == 0 && last.census.outbound == 2 && last.census.internal == 1);
    sleepers_rouse(&sleepers, ATTEMPT);
    assert_wakes(WAKE_ASKED);

    client(address("@own", 0), SOCK_STREAM);
    serve(FDS(accept(local, NULL, NULL)));
    CLEANUP(freep) char *reason = string_format("a connection from process %d is open", getpid());
    assert_refuses(OBSTACLE_CONNECTION, reason);
    shutdown(client(WEB, SOCK_STREAM), SHUT_WR);
    serve(FDS(accept(web, NULL, NULL)));
    assert_refuses(OBSTACLE_CONNECTION, "2 connections are open, one of them from 127.0.0.1:");
}

static void call_itself(int fd) {
    client(address("@own", 0), SOCK_STREAM);
    if (accept(fd, NULL, NULL) >= 0)
        say_ready();
}

static void its_own_unix_connection_does_not_keep_it_awake(void **state) {
    serve_in(".", FDS(listener(address("@own", 0), SOCK_STREAM)), call_itself);
    assert_sleeps(ATTEMPT);
    assert_true(last.census.outbound == 0 && last.census.internal == 1);
}

static void an_outbound_connection_wakes_it_and_may_then_be_left_closed(void **state) {
    int broker = listener(BROKER, SOCK_STREAM), outbound = client(BROKER, SOCK_STREAM);
    int far_end = accept(broker, NULL, NULL);
    serve(FDS(outbound));
    assert_sleeps(ATTEMPT);
    assert_int_equal(write(far_end, "!", 1), 1);
    assert_wakes(WAKE_DATA);
    assert_refuses(OBSTACLE_UNREAD, "it has yet to read what came from 127.0.0.1:8081");

    close(far_end);
    await_event(outbound, POLLRDHUP);
    begin_doze(ATTEMPT, 0);
    leap(USEC_PER_MSEC);
    assert_false(is_frozen());
    assert_int_equal(finish_doze(ATTEMPT, USEC_PER_SEC), OBSTACLE_NONE);
}

static void unsent_data_and_an_unanswered_connect_keep_it_awake(void **state) {
    int broker = listener(BROKER, SOCK_STREAM);
    assert_int_equal(listen(broker, 0), 0);
    int first = client(BROKER, SOCK_STREAM);
    await_event(broker, POLLIN);
    pid_t pid = serve(FDS(client(BROKER, SOCK_STREAM | SOCK_NONBLOCK)));
    assert_refuses(OBSTACLE_SENDING, "it is sending to 127.0.0.1:8081");
    kill(pid, SIGKILL);
    waitpid(servers[--server_count], NULL, 0);

    static const char block[65536];
    while (send(first, block, sizeof(block), MSG_DONTWAIT) > 0)
        continue;
    serve(FDS(first));
    assert_refuses(OBSTACLE_SENDING, "it is sending to 127.0.0.1:8081");
}

static void a_handshake_that_ends_after_the_freeze_wakes_it(void **state) {
    int web = listener(WEB, SOCK_STREAM);
    assert_int_equal(setsockopt(web, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){600}, sizeof(int)), 0);
    serve(FDS(web));
    int half_done = client(WEB, SOCK_STREAM);
    assert_sleeps(ATTEMPT);
    assert_int_equal(write(half_done, "?", 1), 1);
    assert_wakes(WAKE_REQUEST);
}

static void a_datagram_that_is_read_just_before_the_freeze_prevents_it(void **state) {
    int fd = listener(WEB, SOCK_DGRAM);
    serve(FDS(fd));
    assert_int_equal(count().datagram_at, 0);
    begin_doze(ATTEMPT, USEC_PER_SEC);
    assert_int_equal(write(client(WEB, SOCK_DGRAM), "?", 1), 1);
    assert_int_equal(read(fd, &(char){0}, 1), 1);
    assert_int_equal(finish_doze(ATTEMPT, USEC_PER_SEC), OBSTACLE_TRAFFIC);
    assert_true(!is_frozen() && count().datagram_at > 0);
}

static void accept_one(int fd) {
    say_ready();
    if (write(accept(fd, NULL, NULL), "!", 1) < 0)
        _exit(1);
}

static void a_connection_that_is_accepted_just_before_the_freeze_undoes_it(void **state) {
    serve_in(".", FDS(listener(WEB, SOCK_STREAM)), accept_one);
    begin_doze(ATTEMPT, USEC_PER_SEC);
    await_event(client(WEB, SOCK_STREAM), POLLIN);
    assert_int_equal(finish_doze(ATTEMPT, USEC_PER_SEC), OBSTACLE_CONNECTION);
    assert_false(is_frozen());
}

static void a_listener_that_comes_just_before_the_freeze_undoes_it(void **state) {
    serve(FDS(listener(WEB, SOCK_STREAM)));
    begin_doze(ATTEMPT, USEC_PER_SEC);
    serve(FDS(listener(BROKER, SOCK_STREAM)));
    assert_int_equal(finish_doze(ATTEMPT, USEC_PER_SEC), OBSTACLE_TRAFFIC);
    assert_false(is_frozen());
}

static void accept_by_ring(int fd) {
    struct io_uring_params layout = {};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
    if (ring >= 0) {
        char *queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
        struct io_uring_sqe *entry =
            mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
        *entry = (struct io_uring_sqe){.opcode = IORING_OP_ACCEPT, .fd = fd};
        memcpy(queue + layout.sq_off.tail, &(uint32_t){1}, sizeof(uint32_t));
        syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0);
    }
    say_ready();
}

static void a_connection_that_io_uring_accepts_for_it_wakes_it(void **state) {
    int web = listener(WEB, SOCK_STREAM);
    serve_in(".", FDS(web), accept_by_ring);
    assert_sleeps(ATTEMPT);
    client(WEB, SOCK_STREAM);
    /* Some kernels do leave it in the queue. */
    for (int i = 0; i < 100 && poll(&(struct pollfd){web, POLLIN}, 1, 0) > 0; i++)
        usleep(1000);
    RUN_UNTIL(!is_frozen())
}

static void the_death_of_one_process_wakes_the_others_and_frees_its_port(void **state) {
    int web = listener(WEB, SOCK_STREAM);
    pid_t worker = serve(FDS(web));
    serve(FDS(-1));
    close(web);
    assert_sleeps(ATTEMPT);
    kill(worker, SIGKILL);
    assert_int_equal(waitid(P_PID, worker, &(siginfo_t){}, WEXITED | WNOWAIT), 0);
    Address at = WEB;
    assert_int_equal(bind(socket(AF_INET, SOCK_STREAM, 0), &at.any, at.size), 0);
    assert_wakes(WAKE_OTHER);
}

static void lock(int fd) {
    if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        say_ready();
}

static void its_locks_outlast_a_census(void **state) {
    int web = listener(WEB, SOCK_STREAM), file = memfd_create("locked", 0);
    pid_t pid = serve_in(".", FDS(file, web), lock);
    assert_sleeps(ATTEMPT);
    struct flock holder = {.l_type = F_WRLCK};
    assert_true(fcntl(file, F_GETLK, &holder) == 0 && holder.l_pid == pid);
}

static void the_freezer_is_left_to_whoever_else_uses_it(void **state) {
    serve(FDS(listener(WEB, SOCK_STREAM)));
    assert_sleeps(ATTEMPT);
    cgroupfs_write(group_fd, ".", "cgroup.freeze", "0");
    RUN_UNTIL(last.news == SLEEP_WOKE)
    assert_wakes(WAKE_OTHER);

    cgroupfs_write(group_fd, ".", "cgroup.freeze", "1");
    begin_doze(UNIT, 0);
    assert_int_equal(finish_doze(UNIT, 0), OBSTACLE_FROZEN);
    sleepers_rouse(&sleepers, UNIT);
    assert_true(is_frozen() && last.cause == WAKE_ASKED);
}

static void ignore(int signal) {
}

static void handle_hangup(int fd) {
    signal(SIGHUP, ignore);
    say_ready();
}

static void a_unit_wakes_for_a_signal_and_when_the_agent_goes(void **state) {
    pid_t pid = serve_in(".", FDS(listener(WEB, SOCK_STREAM)), handle_hangup);
    assert_sleeps(UNIT);
    kill(pid, SIGHUP);
    RUN_UNTIL((leap(USEC_PER_SEC), !is_frozen()))
    assert_wakes(WAKE_OTHER);
    assert_sleeps(UNIT);
    sleepers_drop_requests(&sleepers);
    assert_false(is_frozen());

    assert_sleeps(ATTEMPT);
    sleepers_drop_requests(&sleepers);
    assert_true(is_frozen());
    assert_null(heap_top(&loop.timers));
}

static void open_sockets(int fd) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){2UL * CENSUS_SOCKETS_MAX, 2UL * CENSUS_SOCKETS_MAX});
    for (int i = 0; i < CENSUS_SOCKETS_MAX; i++)
        socket(AF_UNIX, SOCK_DGRAM, 0);
    say_ready();
}

static void one_with_too_many_sockets_stays_awake(void **state) {
    serve_in(".", FDS(listener(WEB, SOCK_STREAM)), open_sockets);
    assert_refuses(OBSTACLE_TOO_MANY, "it has more than the 4096 sockets that nigh examines");
}

static void *outlive_first_thread(void *unused) {
    while (access("/proc/self/fd/0", F_OK) == 0)
        usleep(1000);
    say_ready();
    pause();
    return NULL;
}

static void leave_a_thread(int fd) {
    pthread_t thread;
    dup2(fd, 0);
    pthread_create(&thread, NULL, outlive_first_thread, NULL);
    syscall(SYS_exit, 0);
}

static void one_whose_first_thread_has_exited_stays_awake(void **state) {
    serve_in(".", FDS(listener(WEB, SOCK_STREAM)), leave_a_thread);
    assert_refuses(OBSTACLE_ERROR, ", whose first thread has exited");
}

static void a_netlink_socket_lets_it_sleep_and_a_packet_socket_does_not(void **state) {
    int web = listener(WEB, SOCK_STREAM);
    serve(FDS(web, socket(AF_NETLINK, SOCK_RAW, 0)));
    assert_sleeps(ATTEMPT);
    sleepers_rouse(&sleepers, ATTEMPT);
    serve(FDS(socket(AF_PACKET, SOCK_RAW, 0)));
    assert_refuses(OBSTACLE_ERROR, " has a socket that is neither IP nor Unix");
}

static void a_folder_that_is_no_server_is_refused(void **state) {
    listener(WEB, SOCK_STREAM);
    assert_refuses(OBSTACLE_ERROR, "it is not running");
    sleepers_doze(&sleepers, UNIT, dup(state_fd), 0);
    assert_true(last.news == SLEEP_REFUSED && last.census.error == EMEDIUMTYPE);
}

static void a_census_that_takes_too_long_is_given_up(void **state) {
    serve_in(".", FDS(listener(WEB, SOCK_STREAM)), open_sockets);
    sleepers_count(&sleepers, ATTEMPT, dup(group_fd));
    Timer *patience = heap_top(&loop.timers);
    timer_stop(patience);
    patience->handler(patience);
    assert_true(last.news == SLEEP_COUNTED && last.census.obstacle == OBSTACLE_SLOW);
    sleepers_count(&sleepers, ATTEMPT, dup(group_fd));
    RUN_UNTIL(sleepers.takers.count == 0)
    assert_int_equal(last.census.obstacle, OBSTACLE_SLOW);
    assert_int_equal(count().obstacle, OBSTACLE_TOO_MANY);
}

#define SLEEP_TEST(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        SLEEP_TEST(every_kind_of_listener_wakes_it),
        SLEEP_TEST(workers_are_found_at_any_depth_and_in_any_network),
        SLEEP_TEST(only_connections_from_others_keep_it_awake),
        SLEEP_TEST(its_own_unix_connection_does_not_keep_it_awake),
        SLEEP_TEST(an_outbound_connection_wakes_it_and_may_then_be_left_closed),
        SLEEP_TEST(unsent_data_and_an_unanswered_connect_keep_it_awake),
        SLEEP_TEST(a_handshake_that_ends_after_the_freeze_wakes_it),
        SLEEP_TEST(a_datagram_that_is_read_just_before_the_freeze_prevents_it),
        SLEEP_TEST(a_connection_that_is_accepted_just_before_the_freeze_undoes_it),
        SLEEP_TEST(a_listener_that_comes_just_before_the_freeze_undoes_it),
        SLEEP_TEST(a_connection_that_io_uring_accepts_for_it_wakes_it),
        SLEEP_TEST(the_death_of_one_process_wakes_the_others_and_frees_its_port),
        SLEEP_TEST(its_locks_outlast_a_census),
        SLEEP_TEST(the_freezer_is_left_to_whoever_else_uses_it),
        SLEEP_TEST(a_unit_wakes_for_a_signal_and_when_the_agent_goes),
        SLEEP_TEST(one_with_too_many_sockets_stays_awake),
        SLEEP_TEST(one_whose_first_thread_has_exited_stays_awake),
        SLEEP_TEST(a_netlink_socket_lets_it_sleep_and_a_packet_socket_does_not),
        SLEEP_TEST(a_folder_that_is_no_server_is_refused),
        SLEEP_TEST(a_census_that_takes_too_long_is_given_up),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
