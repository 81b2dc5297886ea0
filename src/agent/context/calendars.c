#include "agent/context/calendars.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "agent/helpers/helper.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/text.h"

#define QUERIES_MAX 1024
#define CHUNK_BYTES 65536
#define CHUNKS_PER_SECOND_MAX 200
#define RETRY_FIRST_USEC (250 * USEC_PER_MSEC)
#define RETRY_LONGEST_USEC USEC_PER_MINUTE
#define EVERY_QUERY (-1)
#define UNASKED (-2)

typedef struct Calendars {
    List sources;
} Calendars;

/* One file as one identity sees it. Its helper is told all the queries at the start, so a new follower takes
 * a new helper, and never gets an answer from before it asked. */
typedef struct Source {
    Agent *agent;
    Identity identity;
    char *file, *zone;
    List followers;
    Helper *helper;
    sd_event_source *reader, *timer;
    char *buffer;
    size_t size;
    int query_count;
    bool answered, delivering;
    usec_t retry_usec;
    Link link;
} Source;

struct Follower {
    Source *source;
    char *text, *id;
    int query;
    FollowerCallback *changed; /* NULL once it has left during a delivery */
    void *userdata;
    Link link;
};

static void hang_up(Source *source) {
    helper_abandon(TAKE(source->helper));
    source->reader = sd_event_source_disable_unref(source->reader);
    free(TAKE(source->buffer));
    source->size = 0;
}

static void follower_free(Follower *follower) {
    list_remove(&follower->source->followers, &follower->link);
    free(follower->text);
    free(follower->id);
    free(follower);
}

static void source_collect(Source *source) {
    if (source->followers.count > 0)
        return;
    hang_up(source);
    list_remove(&source->agent->calendars->sources, &source->link);
    sd_event_source_disable_unref(source->timer);
    free(source->identity.groups);
    free(source->file);
    free(source->zone);
    free(source);
}

static void start_in(Source *source, usec_t delay_usec) {
    sd_event_source_set_time_relative(source->timer, (uint64_t)delay_usec);
    sd_event_source_set_enabled(source->timer, SD_EVENT_ONESHOT);
}

static void retry(Source *source) {
    hang_up(source);
    source->retry_usec = CLAMP(2 * source->retry_usec, RETRY_FIRST_USEC, RETRY_LONGEST_USEC);
    start_in(source, source->retry_usec);
}

/* The caller collects the source afterwards. */
static void deliver(Source *source, int query, const Occurrences *occurrences, const char *problem) {
    source->delivering = true;
    list_foreach (Follower, follower, &source->followers, link) {
        if (follower->changed && (query == EVERY_QUERY ? follower->query >= 0 : follower->query == query))
            follower->changed(follower->userdata, occurrences, problem);
    }
    source->delivering = false;
    list_foreach (Follower, follower, &source->followers, link) {
        if (!follower->changed)
            follower_free(follower);
    }
}

static void deliver_problem(Source *source, int query, const char *cause) {
    Error error;
    error_format(&error, "%.200s: %s", source->file, cause);
    CLEANUP(freep) char *problem = text_printable(error.message);
    deliver(source, query, &(Occurrences){}, problem);
}

/* Newcomers wait for the helper's first answers, or a stream of them would keep it from ever giving any. */
static void admit_newcomers(Source *source) {
    const Follower *last = list_item(source->followers.last, Follower, link);
    if (last && last->query == UNASKED && (source->helper ? source->answered : source->retry_usec == 0))
        start_in(source, 0);
}

static int take_line(Source *source, const char *line, size_t size) {
    json_auto_t *report = NULL;
    json_t *list = NULL;
    const char *problem = NULL;
    json_int_t query = 0;
    CLEANUP(occurrences_clear) Occurrences occurrences = {};
    if (json_parse_object(line, size, &report, &(Error){}) < 0 ||
        json_unpack(report, "{sIs?ss?o}", "query", &query, "problem", &problem, "occurrences", &list) < 0 ||
        query < EVERY_QUERY || query >= source->query_count ||
        (!problem && occurrences_from_report(list, &occurrences) < 0))
        return -EBADMSG;
    if (problem)
        deliver_problem(source, (int)query, problem);
    else
        deliver(source, (int)query, &occurrences, NULL);
    source->answered |= query == EVERY_QUERY || query == source->query_count - 1;
    source->retry_usec = 0;
    return 0;
}

/* Returns how much it has read. */
static ssize_t take_chunk(Source *source, int fd) {
    source->buffer = must(realloc(source->buffer, source->size + CHUNK_BYTES));
    ssize_t got = read(fd, source->buffer + source->size, CHUNK_BYTES);
    if (got < 0)
        return -errno;
    char *line = source->buffer, *end = line + source->size + got;
    for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1)
        if (take_line(source, line, (size_t)(newline - line)) < 0)
            return -EBADMSG;
    source->size = (size_t)(end - line);
    memmove(source->buffer, line, source->size);
    return source->size > REPORT_BYTES_MAX ? -EBADMSG : got;
}

static int on_report(sd_event_source *event, int fd, uint32_t events, void *userdata) {
    Source *source = userdata;
    ssize_t r = take_chunk(source, fd);
    if (r == 0) /* the keeper will say how it ended */
        sd_event_source_set_enabled(event, SD_EVENT_OFF);
    else if (r < 0 && r != -EAGAIN)
        retry(source);
    else
        admit_newcomers(source);
    source_collect(source);
    return 0;
}

static void on_ended(void *userdata, const AttemptEnd *end) {
    Source *source = userdata;
    source->helper = NULL;
    if (end->ending == ENDING_NO_PROGRAM || end->ending == ENDING_NO_IDENTITY) {
        CLEANUP(freep) char *cause = string_format("cannot run nigh-calendar: %s", strerror(end->code));
        deliver_problem(source, EVERY_QUERY, cause);
    } else if (end->ending == ENDING_EXITED && !source->answered) {
        take_chunk(source, sd_event_source_get_io_fd(source->reader));
    }
    retry(source);
    source_collect(source);
}

/* Followers that ask the same share a query. Those past the limit get the number QUERIES_MAX. */
static json_t *number_queries(Source *source) {
    json_t *queries = must(json_array());
    json_auto_t *numbers = must(json_object());
    list_foreach (Follower, follower, &source->followers, link) {
        CLEANUP(freep) char *key = string_format("%s %s", follower->id ?: "", follower->text);
        const json_t *known = json_object_get(numbers, key);
        follower->query = (int)(known ? (size_t)json_integer_value(known) : json_array_size(queries));
        if (known || follower->query == QUERIES_MAX)
            continue;
        json_object_set_new(numbers, key, json_integer(follower->query));
        json_array_append_new(queries, json_pack("{ssss?}", "text", follower->text, "id", follower->id));
    }
    source->query_count = (int)json_array_size(queries);
    return queries;
}

/* In a file and not as arguments, which other users can see. */
static int write_request(Source *source) {
    json_auto_t *request = must(json_pack("{so}", "queries", number_queries(source)));
    json_put_bytes(request, "file", source->file);
    CLEANUP(closep) int fd = memfd_create("calendar", MFD_CLOEXEC);
    CLEANUP(freep) char *text = json_print(request);
    if (fd < 0 || pwrite(fd, text, strlen(text), 0) < 0)
        return -errno;
    return take_fd(&fd);
}

static int start_helper(Source *source) {
    int ends[2];
    CLEANUP(closep) int request_fd = write_request(source);
    if (request_fd < 0)
        return request_fd;
    CLEANUP(closep) int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null_fd < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    CLEANUP(closep) int read_fd = ends[0], write_fd = ends[1];
    fcntl(read_fd, F_SETFL, O_NONBLOCK);
    int r = sd_event_add_io(source->agent->event, &source->reader, read_fd, EPOLLIN, on_report, source);
    if (r < 0)
        return r;
    sd_event_source_set_io_fd_own(source->reader, true);
    take_fd(&read_fd);
    sd_event_source_set_ratelimit(source->reader, USEC_PER_SEC, CHUNKS_PER_SECOND_MAX);

    CLEANUP(freep)
    char *program = path_beside_program("nigh-calendar"), *zone = string_format("TZ=%s", source->zone);
    Origin origin = {{&zone, *source->zone ? 1 : 0}, "/", 077};
    source->answered = false;
    return helper_start(source->agent,
                        &(HelperRequest){.identity = &source->identity,
                                         .origin = &origin,
                                         .argv = {(char *[]){program, "--follow", NULL}, 2},
                                         .stdio = (int[]){request_fd, write_fd, null_fd},
                                         .done = on_ended,
                                         .userdata = source},
                        &source->helper);
}

static int on_timer(sd_event_source *event, uint64_t now, void *userdata) {
    Source *source = userdata;
    hang_up(source);
    int r = start_helper(source);
    if (r < 0)
        retry(source);
    if (r == -EDQUOT)
        deliver_problem(source, EVERY_QUERY, "you have too many calendars and notifications under way");
    else if (r < 0 && r != -ENOTCONN)
        log_errno(r, "user %u: cannot start a calendar's reader", source->identity.uid);
    deliver_problem(source, QUERIES_MAX, "too many different events of it are followed");
    source_collect(source);
    return 0;
}

static bool is_same_identity(const Identity *a, const Identity *b) {
    return a->uid == b->uid && a->gid == b->gid && a->group_count == b->group_count &&
           (a->group_count == 0 || memcmp(a->groups, b->groups, a->group_count * sizeof(gid_t)) == 0);
}

static Source *source_obtain(Agent *agent, const FollowRequest *request) {
    const Identity *identity = request->identity;
    const char *zone = request->zone ?: "";
    list_foreach (Source, source, &agent->calendars->sources, link) {
        if (is_same_identity(&source->identity, identity) && streq(source->file, request->file) &&
            streq(source->zone, zone))
            return source;
    }
    Source *source = NEW(Source);
    *source = (Source){agent, *identity, string_copy(request->file), string_copy(zone)};
    source->identity.groups = NEW_ARRAY(gid_t, identity->group_count);
    for (size_t i = 0; i < identity->group_count; i++)
        source->identity.groups[i] = identity->groups[i];
    sd_event_add_time(agent->event, &source->timer, CLOCK_MONOTONIC, UINT64_MAX, USEC_PER_MSEC, on_timer,
                      source);
    must(source->timer);
    list_append(&agent->calendars->sources, &source->link);
    return source;
}

char *calendar_zone(const Strv *environment) {
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], "TZ=", 3) == 0)
            return must(strndup(environment->items[i] + 3, NAME_MAX));
    return NULL;
}

Follower *calendar_follow(Agent *agent, const FollowRequest *request) {
    Follower *follower = NEW(Follower);
    *follower = (Follower){source_obtain(agent, request),
                           text_lossy(request->text ?: ""),
                           string_copy(request->id),
                           UNASKED,
                           request->changed,
                           request->userdata};
    list_append(&follower->source->followers, &follower->link);
    admit_newcomers(follower->source);
    return follower;
}

void calendar_unfollow(Follower *follower) {
    if (!follower)
        return;
    Source *source = follower->source;
    follower->changed = NULL;
    if (source->delivering)
        return;
    follower_free(follower);
    source_collect(source);
}

const Module calendars_module = {.state = {offsetof(Agent, calendars), sizeof(Calendars)}};
