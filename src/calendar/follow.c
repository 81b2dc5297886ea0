/* The agent's errand: reports on a file whenever it changes. */
#include <limits.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include "base/text.h"
#include "calendar/calendar.h"

/* A save is many events, and one reading serves them all. */
#define SETTLE_USEC 100000
/* inotify does not see what another host writes to a network file system. */
#define LOOK_MSEC 30000
#define PASSED_MAX (OCCURRENCES_REPORTED_MAX / 4)
#define ENTRY_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB)
#define FILE_EVENTS (IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF)

typedef struct Following {
    const char *file;
    json_t *queries;
    char target[PATH_MAX]; /* where its links last led */
    struct stat status;    /* when it was last read; all 0 if there was none */
    int inotify_fd, timer_fd, file_watch;
    time_t *stale_at; /* shared with the reader */
} Following;

static void send_line(json_t *line) {
    CLEANUP(freep) char *text = json_print(must(line));
    puts(text);
    json_decref(line);
}

static int send_problem(int query, const Error *error) {
    CLEANUP(freep) char *problem = text_lossy(error->message);
    send_line(json_pack("{siss}", "query", query, "problem", problem));
    return EXIT_SUCCESS;
}

static void move_to(Occurrences *all, Occurrence *occurrence) {
    all->items[all->count++] = *occurrence;
    *occurrence = (Occurrence){};
}

/* Puts before the others the last few with no length that have just passed, since the agent may have been
 * down at their time. */
static void add_passed(const Calendar *calendar, const Query *query, Occurrences *found) {
    CLEANUP(occurrences_clear) Occurrences passed = {}, all = {};
    Query earlier = {query->text, NULL, query->from - OCCURRENCE_LATE_USEC / USEC_PER_SEC, query->from};
    if (calendar_expand(calendar, &earlier, &passed, &(Error){}) < 0)
        return;
    size_t first = passed.count;
    for (size_t count = 0; first > 0 && count < PASSED_MAX; first--)
        count += !occurrence_has_length(&passed.items[first - 1]);
    all.items = NEW_ARRAY(Occurrence, OCCURRENCES_REPORTED_MAX);
    for (size_t i = first; i < passed.count; i++)
        if (!occurrence_has_length(&passed.items[i]))
            move_to(&all, &passed.items[i]);
    for (size_t i = 0; i < found->count && all.count < OCCURRENCES_REPORTED_MAX; i++)
        move_to(&all, &found->items[i]);
    occurrences_clear(found);
    *found = (Occurrences){TAKE(all.items), all.count};
    all.count = 0;
}

static int report(void *userdata) {
    Following *following = userdata;
    CLEANUP(calendar_clear) Calendar calendar = {};
    Error error;
    if (calendar_read(following->file, &calendar, &error) < 0)
        return send_problem(-1, &error);
    for (size_t i = 0; i < json_array_size(following->queries); i++) {
        const json_t *asked = json_array_get(following->queries, i);
        Query query = query_upcoming(json_string_value(json_object_get(asked, "text")),
                                     json_string_value(json_object_get(asked, "id")));
        CLEANUP(occurrences_clear) Occurrences found = {};
        int r = calendar_expand(&calendar, &query, &found, &error);
        if (r >= 0 && !query.id)
            add_passed(&calendar, &query, &found);
        if (r < 0)
            send_problem((int)i, &error);
        else
            send_line(json_pack("{siso}", "query", (int)i, "occurrences", occurrences_to_report(&found)));
        /* So that the reader's death cannot cut a line short. */
        fflush(stdout);
        if (found.count == OCCURRENCES_REPORTED_MAX)
            *following->stale_at = MIN(*following->stale_at,
                                       MAX(found.items[found.count / 2].end / USEC_PER_SEC, query.from + 1));
    }
    return EXIT_SUCCESS;
}

/* Editors replace the file, and programs that synchronize may replace any folder above it. */
static void watch_folders(const Following *following, const char *path) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        CLEANUP(freep) char *folder = must(strndup(path, (size_t)(slash - path) + 1));
        inotify_add_watch(following->inotify_fd, folder, ENTRY_EVENTS);
    }
}

static struct stat status_of(const char *file) {
    struct stat status;
    return stat(file, &status) == 0 ? status : (struct stat){};
}

static bool looks_changed(const Following *following) {
    const struct stat now = status_of(following->file), *then = &following->status;
    return now.st_ino != then->st_ino || now.st_size != then->st_size ||
           now.st_ctim.tv_sec != then->st_ctim.tv_sec || now.st_ctim.tv_nsec != then->st_ctim.tv_nsec;
}

static void watch(Following *following) {
    char target[PATH_MAX];
    watch_folders(following, following->file);
    if (realpath(following->file, target))
        memcpy(following->target, target, sizeof(target));
    watch_folders(following, following->target);
    following->file_watch = inotify_add_watch(following->inotify_fd, following->file, FILE_EVENTS);
    following->status = status_of(following->file);
}

static bool has_part(const char *path, const char *name) {
    CLEANUP(freep) char *whole = string_format("%s/", path), *part = string_format("/%s/", name);
    return strstr(whole, part);
}

/* True if one of them may concern the file. */
static bool drain_events(const Following *following) {
    _Alignas(struct inotify_event) char buffer[4096];
    bool concerns = false;
    for (ssize_t size; (size = read(following->inotify_fd, buffer, sizeof(buffer))) > 0;) {
        for (const char *at = buffer; at < buffer + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            concerns |= event->len == 0 ? event->wd == following->file_watch || (event->mask & IN_Q_OVERFLOW)
                                        : has_part(following->file, event->name) ||
                                              has_part(following->target, event->name);
            at += sizeof(*event) + event->len;
        }
    }
    return concerns;
}

/* False once the agent has gone. */
static bool await_change(const Following *following) {
    timerfd_settime(following->timer_fd, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value.tv_sec = *following->stale_at}, NULL);
    struct pollfd fds[] = {{STDOUT_FILENO}, {following->timer_fd, POLLIN}, {following->inotify_fd, POLLIN}};
    do {
        if ((poll(fds, COUNT_OF(fds), LOOK_MSEC) < 0 && errno != EINTR) || fds[0].revents)
            return false;
    } while (!fds[1].revents && !drain_events(following) && !looks_changed(following));
    usleep(SETTLE_USEC);
    drain_events(following);
    return true;
}

int follow_run(Error *error) {
    json_auto_t *request = json_loadf(stdin, 0, NULL);
    Following following = {};
    if (json_unpack(request, "{ssso}", "file", &following.file, "queries", &following.queries) < 0)
        return error_set(error, EINVAL, "--follow is for the agent");
    following.stale_at =
        mmap(NULL, sizeof(time_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (following.stale_at == MAP_FAILED ||
        (following.timer_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC)) < 0 ||
        (following.inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) < 0) {
        int r = error_errno(error, -errno, "cannot watch it (see fs.inotify.max_user_instances)");
        send_problem(-1, error);
        return r;
    }
    do {
        watch(&following);
        /* Events come over the horizon as the days pass. */
        *following.stale_at = time(NULL) + SEC_PER_DAY;
        if (guard_run(report, &following, error) < 0)
            send_problem(-1, error);
    } while (fflush(stdout) == 0 && await_change(&following));
    return 0;
}
