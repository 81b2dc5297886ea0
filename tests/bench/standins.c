/* Hosts that run no processes. Each has a thread, a role and a connection, and syncs as an agent does.
 * Usage: standins MEMBERSHIP-FILE MEAN-RUN-MSEC URL...
 * The file is any real host's, for the fleet's id and key. The hosts are stand-in-0 and so on.
 * It prints "ready" when all have synced, and then a line for each sync that brings jobs: the time in
 * microseconds since 1970, their number, and the microseconds since the host reported an end, or 0. */
#include <libpq-fe.h>
#include <poll.h>
#include <pthread.h>
#include <stdnoreturn.h>

#include "base/random.h"
#include "fleet/session.h"
#include "format/sealed_reports.h"

#define SLOTS 4
#define ATTEMPTS_MAX 64
#define RENEWALS_PER_LEASE 6

typedef struct Attempt {
    json_int_t job, n;
    usec_t began_at, ends_at;
} Attempt;

typedef struct StandIn {
    const char *url;
    char name[32];
    PGconn *connection;
    Random generator;
    Attempt attempts[ATTEMPTS_MAX];
    size_t attempt_count;
    json_t *reports;
    json_int_t seen;
    usec_t renews_at, freed_at;
} StandIn;

static Membership membership;
static SealKey orders_key;
static usec_t mean_run_usec;
static pthread_barrier_t all_synced;

static noreturn void give_up(const char *cause) {
    fprintf(stderr, "standins: %s\n", cause);
    _exit(EXIT_FAILURE);
}

/* Takes the request. */
static json_t *call(const StandIn *self, const char *statement, json_t *request) {
    CLEANUP(freep) char *text = json_print(request);
    json_decref(request);
    PGresult *result =
        PQexecParams(self->connection, statement, 1, NULL, (const char *[]){text}, NULL, NULL, 0);
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        give_up(PQerrorMessage(self->connection));
    json_t *reply = json_loads(PQgetvalue(result, 0, 0), 0, NULL);
    PQclear(result);
    return reply;
}

static json_int_t integer_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void start(StandIn *self, json_int_t job, json_int_t n, usec_t now) {
    if (self->attempt_count == ATTEMPTS_MAX)
        give_up("a host was sent far more jobs than it has slots");
    usec_t run_usec = 2 * mean_run_usec * random_below(&self->generator, 1000) / 1000;
    self->attempts[self->attempt_count++] = (Attempt){job, n, now, now + run_usec};
    if (run_usec > 0)
        json_array_append_new(self->reports,
                              json_pack("{s:I, s:I, s:s, s:b, s:s, s:I}", "job", job, "n", n, "is", "running",
                                        "has_slots", true, "why", "has-slot", "started_at", (json_int_t)now));
}

static void end_due_attempts(StandIn *self, usec_t now) {
    for (size_t i = self->attempt_count; i-- > 0;) {
        Attempt attempt = self->attempts[i];
        if (attempt.ends_at > now)
            continue;
        json_array_append_new(self->reports,
                              json_pack("{s:I, s:I, s:s, s:s, s:s, s:I, s:I, s:{}}", "job", attempt.job, "n",
                                        attempt.n, "is", "ended", "outcome", "success", "why", "exited",
                                        "run_usec", (json_int_t)(now - attempt.began_at), "ended_at",
                                        (json_int_t)now, "facts"));
        self->attempts[i] = self->attempts[--self->attempt_count];
        self->freed_at = self->freed_at ?: now;
    }
}

/* Returns how many jobs it has started. */
static size_t obey(StandIn *self, const json_t *order, usec_t now) {
    json_auto_t *body = json_loads(json_string_value(json_object_get(order, "body")), 0, NULL);
    size_t index, count = 0;
    json_t *item;
    json_array_foreach (json_object_get(body, "items"), index, item) {
        if (!streq(json_string_value(json_object_get(item, "do")), "start"))
            continue;
        start(self, integer_of(item, "job"), integer_of(item, "n"), now);
        count++;
    }
    self->seen = integer_of(order, "number");
    return count;
}

/* The first sync takes over the attempts that an earlier run left. */
static void sync_once(StandIn *self, bool is_first) {
    json_t *held = json_array(),
           *request = json_pack("{s:I, s:I, s:o}", "taken", self->seen, "seen", self->seen, "held", held);
    if (json_array_size(self->reports) > 0)
        json_object_set_new(request, "reports", reports_seal(&orders_key, self->name, self->reports));
    json_array_clear(self->reports);
    for (size_t i = 0; i < self->attempt_count; i++)
        json_array_append_new(held, json_pack("[I, I]", self->attempts[i].job, self->attempts[i].n));
    if (is_first)
        json_object_update_new(request, json_pack("{s:b, s:{s:i, s:i, s:f, s:i, s:{}}}", "audit", true,
                                                  "terms", "slots", SLOTS, "memory_bytes", 0, "speed", 1.0,
                                                  "price", 0, "resources"));
    json_auto_t *reply = call(self, "SELECT nigh.sync($1)", request);
    usec_t now = clock_usec(CLOCK_REALTIME);
    self->renews_at = now + integer_of(reply, "lease_usec") / RENEWALS_PER_LEASE;
    size_t index, started = 0;
    json_t *item;
    json_array_foreach (json_object_get(reply, "orders"), index, item) {
        started += obey(self, item, now);
    }
    json_array_foreach (json_object_get(reply, "live"), index, item) {
        start(self, json_integer_value(json_array_get(item, 0)), json_integer_value(json_array_get(item, 1)),
              now);
    }
    if (started == 0)
        return;
    printf("%lld %zu %lld\n", (long long)now, started,
           (long long)(self->freed_at ? now - self->freed_at : 0));
    self->freed_at = 0;
}

static bool was_rung(const StandIn *self) {
    bool is_rung = false;
    if (!PQconsumeInput(self->connection))
        give_up(PQerrorMessage(self->connection));
    for (PGnotify *ring; (ring = PQnotifies(self->connection)); is_rung = true)
        PQfreemem(ring);
    return is_rung;
}

static void await_work(StandIn *self) {
    for (;;) {
        usec_t now = clock_usec(CLOCK_REALTIME), next = self->renews_at;
        end_due_attempts(self, now);
        if (was_rung(self) || json_array_size(self->reports) > 0 || next <= now)
            return;
        for (size_t i = 0; i < self->attempt_count; i++)
            next = MIN(next, self->attempts[i].ends_at);
        poll(&(struct pollfd){PQsocket(self->connection), POLLIN}, 1,
             (int)((next - now) / USEC_PER_MSEC) + 1);
    }
}

static void *stand_in(void *userdata) {
    StandIn *self = userdata;
    self->connection = PQconnectdb(self->url);
    if (PQstatus(self->connection) != CONNECTION_OK)
        give_up(PQerrorMessage(self->connection));
    json_decref(call(self, "SELECT nigh.greet($1)",
                     json_pack("{s:s, s:i, s:s}", "fleet", membership.fleet, "schema", SCHEMA_VERSION,
                               "version", NIGH_VERSION)));
    sync_once(self, true);
    pthread_barrier_wait(&all_synced);
    for (;;) {
        await_work(self);
        sync_once(self, false);
    }
}

int main(int argc, char **argv) {
    if (argc < 4)
        give_up("usage: standins MEMBERSHIP-FILE MEAN-RUN-MSEC URL...");
    json_auto_t *file = json_load_file(argv[1], 0, NULL);
    if (!file || membership_read(file, &membership, &(Error){}) < 0)
        give_up("cannot read the membership");
    orders_key = membership_orders_key(&membership);
    mean_run_usec = strtol(argv[2], NULL, 10) * USEC_PER_MSEC;
    size_t count = (size_t)argc - 3;
    CLEANUP(freep) StandIn *hosts = NEW_ARRAY(StandIn, count);
    setlinebuf(stdout);
    pthread_barrier_init(&all_synced, NULL, (unsigned)count + 1);
    for (size_t i = 0; i < count; i++) {
        hosts[i] = (StandIn){argv[3 + i], .generator = {i + 1}, .reports = json_array()};
        snprintf(hosts[i].name, sizeof(hosts[i].name), "stand-in-%zu", i);
        if (pthread_create(&(pthread_t){0}, NULL, stand_in, &hosts[i]) != 0)
            give_up("cannot start a thread");
    }
    pthread_barrier_wait(&all_synced);
    puts("ready");
    for (;;)
        pause();
}
