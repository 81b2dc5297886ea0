#include "fleet/database.h"

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/list.h"
#include "base/log.h"

#define RETRY_MIN_USEC (50 * USEC_PER_MSEC)
#define RETRY_MAX_USEC USEC_PER_SEC

typedef struct Query {
    Link link;
    char *function, *argument;
    Answered answered;
    GotRows got;
    void *userdata;
} Query;

/* libpq looks names up, and passes over a silent server, only where it may block. So a thread connects. It
 * owns this, and sends the outcome over a socket whose other end may have been closed by then. */
typedef struct Dialling {
    char *url, *authority, *purpose;
    int fd;
} Dialling;

typedef struct Dialled {
    PGconn *connection;
    Error error;
} Dialled;

struct Database {
    sd_event *event;
    const Membership *membership;
    const DatabaseTerms *terms;
    void *userdata;
    PGconn *connection;
    sd_event_source *io;    /* of the connection, or of the thread that makes one */
    sd_event_source *timer; /* to dial, to give up on an answer, or to hang up */
    usec_t retry_usec;
    Error failure;
    List queries;
    bool is_busy, is_warned; /* the first query has been sent; and has drawn a warning */
    bool is_dropped, is_closed;
    PGresult *result;
};

static void set_timer(Database *self, usec_t after_usec) {
    sd_event_source_set_time_relative(self->timer, (uint64_t)after_usec);
    sd_event_source_set_enabled(self->timer, SD_EVENT_ONESHOT);
}

static void query_end(Query *query, int r, const PGresult *result, const Error *failure) {
    Error error = *failure;
    json_auto_t *reply = NULL;
    if (r >= 0 && !query->got) {
        if (PQntuples(result) == 1 && PQnfields(result) == 1)
            reply = json_loads(PQgetvalue(result, 0, 0), 0, NULL);
        if (!json_is_object(reply))
            r = error_set(&error, EIO, "the fleet's database gave no object for %s", query->function);
    }
    if (query->got)
        query->got(query->userdata, r, r < 0 ? NULL : result, &error);
    else if (query->answered)
        query->answered(query->userdata, r, r < 0 ? NULL : reply, &error);
    else if (r < 0 && r != -ENOTCONN && r != -ECONNRESET)
        log_warning("%s: %s", query->function, error.message);
    free(query->function);
    free(query->argument);
    free(query);
}

static Query *take_first(Database *self) {
    Query *query = list_first(&self->queries, Query, link);
    list_remove(&self->queries, &query->link);
    return query;
}

static void hang_up(Database *self) {
    self->io = sd_event_source_disable_unref(self->io);
    PQclear(TAKE(self->result));
    PQfinish(TAKE(self->connection));
}

/* A callback may add queries, which wait for the next connection. */
static void fail_queries(Database *self) {
    bool was_sent = self->is_busy;
    self->is_busy = false;
    for (size_t count = self->queries.count; count > 0; count--, was_sent = false)
        query_end(take_first(self), was_sent ? -ECONNRESET : -ENOTCONN, NULL, &self->failure);
}

static void fail(Database *self) {
    self->is_dropped = false;
    hang_up(self);
    sd_event_source_set_enabled(self->timer, SD_EVENT_OFF);
    if (self->terms->linger_usec == 0) {
        self->retry_usec = CLAMP(2 * self->retry_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
        set_timer(self, self->retry_usec);
    }
    fail_queries(self);
    if (self->terms->changed)
        self->terms->changed(self->userdata, &self->failure);
}

static void fail_lost(Database *self, const char *cause) {
    error_format(&self->failure, "lost the connection to the fleet's database: %.*s",
                 (int)strcspn(cause, "\n"), cause);
    fail(self);
}

/* A failure shows when the socket is read. */
static void flush(Database *self) {
    sd_event_source_set_io_events(self->io, EPOLLIN | (PQflush(self->connection) > 0 ? EPOLLOUT : 0));
}

static void send_next(Database *self) {
    if (self->is_busy || self->is_dropped)
        return;
    const Query *query = list_first(&self->queries, Query, link);
    if (!query) {
        if (self->terms->linger_usec > 0)
            set_timer(self, self->terms->linger_usec);
        else
            sd_event_source_set_enabled(self->timer, SD_EVENT_OFF);
        return;
    }
    char *name = must(PQescapeIdentifier(self->connection, query->function, strlen(query->function)));
    CLEANUP(freep) char *text = string_format("SELECT * FROM nigh.%s($1::jsonb)", name);
    PQfreemem(name);
    self->is_busy = true;
    self->is_warned = false;
    int sent =
        PQsendQueryParams(self->connection, text, 1, NULL, (const char *[]){query->argument}, NULL, NULL, 0);
    set_timer(self, sent ? self->terms->patience_usec : 0);
    flush(self);
}

/* A commit whose wait for the standby is cancelled succeeds, with only a warning. */
static void on_notice(void *userdata, const PGresult *notice) {
    Database *self = userdata;
    if (streq(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED) ?: "", "WARNING")) {
        self->is_warned = true;
        log_warning("the fleet's database: %s", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
    }
}

static void end_first(Database *self) {
    CLEANUP(PQclearp) PGresult *result = TAKE(self->result);
    Error error = {};
    int r = PQresultStatus(result) != PGRES_TUPLES_OK ? database_explain(self->connection, result, &error)
            : self->is_warned ? error_set(&error, ECONNRESET, "the fleet's database did not confirm a commit")
                              : 0;
    Query *query = take_first(self);
    self->retry_usec = r < 0 ? self->retry_usec : 0;
    self->is_busy = false;
    send_next(self);
    query_end(query, r, result, &error);
}

static bool is_fatal(const PGresult *result) {
    return PQresultStatus(result) == PGRES_FATAL_ERROR &&
           !streq(PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED) ?: "", "ERROR");
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Database *self = userdata;
    PGconn *connection = self->connection;
    bool is_alive = PQconsumeInput(connection);
    while (is_alive && self->is_busy && !PQisBusy(connection)) {
        PGresult *result = PQgetResult(connection);
        if (!result) {
            end_first(self);
            continue;
        }
        /* The commit can fail after the rows have come. */
        PQclear(self->result);
        self->result = result;
        is_alive = !is_fatal(result);
    }
    if (!is_alive) {
        fail_lost(self, PQerrorMessage(connection));
        return 0;
    }
    for (PGnotify *bell; (bell = PQnotifies(connection)); PQfreemem(bell))
        if (self->terms->rung)
            self->terms->rung(self->userdata, bell->relname);
    flush(self);
    return 0;
}

static int on_dialled(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Database *self = userdata;
    Dialled dialled = {.error = {"cannot start a thread"}};
    (void)!read(fd, &dialled, sizeof(dialled));
    self->io = sd_event_source_disable_unref(self->io);
    if (!dialled.connection) {
        self->failure = dialled.error;
        fail(self);
        return 0;
    }
    self->connection = dialled.connection;
    PQsetnonblocking(self->connection, true);
    PQsetNoticeReceiver(self->connection, on_notice, self);
    sd_event_add_io(self->event, &self->io, PQsocket(self->connection), EPOLLIN, on_ready, self);
    must(self->io);
    send_next(self);
    if (self->terms->changed)
        self->terms->changed(self->userdata, NULL);
    return 0;
}

static void dialling_free(Dialling *dialling) {
    closep(&dialling->fd);
    free(dialling->url);
    free(dialling->authority);
    free(dialling->purpose);
    free(dialling);
}

static void *dial_in_thread(void *userdata) {
    Dialling *dialling = userdata;
    Dialled dialled = {};
    database_connect(dialling->url, dialling->authority, dialling->purpose, &dialled.connection,
                     &dialled.error);
    if (send(dialling->fd, &dialled, sizeof(dialled), MSG_NOSIGNAL) < 0)
        PQfinish(dialled.connection);
    dialling_free(dialling);
    return NULL;
}

static void dial(Database *self) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        error_errno(&self->failure, -errno, "cannot reach the fleet's database");
        fail(self);
        return;
    }
    sd_event_add_io(self->event, &self->io, ends[0], EPOLLIN, on_dialled, self);
    sd_event_source_set_io_fd_own(must(self->io), true);
    Dialling *dialling = NEW(Dialling);
    *dialling = (Dialling){string_copy(self->membership->url), string_copy(self->membership->authority),
                           string_copy(self->terms->purpose), ends[1]};
    pthread_t thread;
    if (pthread_create(&thread, NULL, dial_in_thread, dialling) == 0)
        pthread_detach(thread);
    else
        dialling_free(dialling);
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    Database *self = userdata;
    if (self->is_dropped)
        fail(self);
    else if (self->is_busy)
        fail_lost(self, "it does not answer");
    else if (self->connection)
        hang_up(self);
    else if (!self->io)
        dial(self);
    return 0;
}

Database *database_new(sd_event *event, const Membership *membership, const DatabaseTerms *terms,
                       void *userdata) {
    Database *self = NEW(Database);
    *self = (Database){event, membership, terms, userdata,
                       .failure = {"still connecting to the fleet's database"}};
    sd_event_add_time_relative(event, &self->timer, CLOCK_MONOTONIC, 0, 1, on_timer, self);
    sd_event_source_set_enabled(must(self->timer), terms->linger_usec == 0 ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
    return self;
}

/* What the thread has sent already is this side's to close. */
static void stop_dialling(Database *self) {
    int fd = sd_event_source_get_io_fd(self->io);
    Dialled dialled = {};
    shutdown(fd, SHUT_RD);
    if (recv(fd, &dialled, sizeof(dialled), MSG_DONTWAIT) > 0)
        PQfinish(dialled.connection);
}

void database_close(Database *self) {
    if (self->is_closed)
        return;
    self->is_closed = true;
    sd_event_source_set_enabled(self->timer, SD_EVENT_OFF);
    if (self->io && !self->connection)
        stop_dialling(self);
    hang_up(self);
    error_format(&self->failure, "the connection to the fleet's database was closed");
    fail_queries(self);
}

Database *database_free(Database *self) {
    if (!self)
        return NULL;
    database_close(self);
    sd_event_source_disable_unref(self->timer);
    free(self);
    return NULL;
}

void database_drop(Database *self, const Error *error) {
    if (!self->connection)
        return;
    self->failure = *error;
    self->is_dropped = true;
    set_timer(self, 0);
}

const Error *database_failure(const Database *self) {
    return self->connection ? NULL : &self->failure;
}

static void enqueue(Database *self, const char *function, json_t *argument, Query callbacks) {
    if (self->is_closed) {
        json_decref(argument);
        return;
    }
    Query *query = NEW(Query);
    *query = callbacks;
    query->function = string_copy(function);
    query->argument = json_print(argument);
    json_decref(argument);
    list_append(&self->queries, &query->link);
    if (self->connection)
        send_next(self);
    else if (self->terms->linger_usec > 0 && !self->io)
        set_timer(self, 0);
}

void database_call(Database *self, const char *function, json_t *argument, Answered answered,
                   void *userdata) {
    enqueue(self, function, argument, (Query){.answered = answered, .userdata = userdata});
}

void database_call_rows(Database *self, const char *function, json_t *argument, GotRows got, void *userdata) {
    enqueue(self, function, argument, (Query){.got = got, .userdata = userdata});
}

void database_close_with(Database *self, const char *function, json_t *argument, usec_t patience_usec) {
    database_call(self, function, argument, NULL, NULL);
    usec_t deadline = clock_usec(CLOCK_MONOTONIC) + patience_usec;
    for (usec_t left_usec;
         self->connection && self->is_busy && (left_usec = deadline - clock_usec(CLOCK_MONOTONIC)) > 0;) {
        struct pollfd wanted = {PQsocket(self->connection),
                                POLLIN | (PQflush(self->connection) > 0 ? POLLOUT : 0)};
        poll(&wanted, 1, (int)(left_usec / USEC_PER_MSEC) + 1);
        on_ready(self->io, wanted.fd, 0, self);
    }
    database_close(self);
}
