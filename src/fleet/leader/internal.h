/* What the leader's own files share. */
#pragma once

#include "core/retired.h"
#include "fleet/leader/leader.h"
#include "format/ids.h"

#define extensions_foreach(extension, hook)                                                                  \
    for (const Extension *const *place = leader_extensions, *(extension); ((extension) = *place); place++)   \
        if ((extension)->hook)

/* A host's name, for as long as the leader lasts. */
typedef struct Member {
    char name[HOST_NAME_LENGTH_MAX + 1];
    Host *host; /* NULL unless the dispatcher has it */
    json_t *terms;
    bool is_draining, is_unreachable;
    bool is_set_aside; /* the dispatcher knows that it is unreachable */
    bool is_back;      /* it has renewed its lease since */
    usec_t removed_at; /* when its last attempts are lost; USEC_NEVER while it is in the fleet */
    int64_t fetched;
    List jobs;
    json_t *items; /* of its next orders */
    Link link, ordered;
} Member;

/* What a job's row in `states` has, as far as a change must be noticed. */
typedef struct Recorded {
    uint64_t words; /* a hash of its keyword and reason */
    uint32_t n, attempt;
    JobState state;
    Proximity proximity, need;
    Stop stop;
    bool is_paused, is_bound;
} Recorded;

/* What the leader keeps beside each job of the core. */
typedef struct Entry {
    Job *job;
    Seal seal;
    int64_t bytes;        /* that its host fetches with an order that has the seal */
    uint64_t window_hash; /* of its subject and conditions */
    Member *submitted_on, *member;
    int64_t order_number; /* that started its latest binding; 0 until that is written */
    json_t *report;       /* the last that counted, of that binding */
    json_t *result;       /* the last that ended an attempt, until that is recorded */
    char *hand_back;      /* a sentence on the last host that could not start it just then */
    json_t *refusals;     /* hosts' words, by their names */
    char *failure;        /* why the dispatcher has given it up */
    size_t questions;     /* about its earlier jobs */
    Recorded recorded;
    bool is_new, is_stale; /* it is yet to be in the news; its row must be written, whatever it has */
    bool is_recorded_end;
    bool is_abandoned; /* it may still be running on a host that was removed */
    uint64_t ticket;
    Link of_all, of_member, urgent, backlog, ended;
} Entry;

typedef struct Users {
    Index by_name;
    struct NumberedUser **by_number;
    size_t count;
    json_t *limits;
} Users;

typedef enum Stage {
    STAGE_BEGINNING,
    STAGE_LOADING,
    STAGE_CATCHING_UP, /* with the inbox, before it decides anything */
    STAGE_LEADING,
    STAGE_OVER,
} Stage;

typedef struct Election {
    int64_t epoch, order_number;
    usec_t lease_usec;
} Election;

struct Leader {
    Session *session;
    Election election;
    void (*ended)(void *userdata, int r, const Error *error);
    void *userdata;

    /* leader.c */
    Database *database;
    sd_event_source *step, *timer;
    Stage stage;
    bool is_busy, has_read, has_loaded;
    bool wants_read, wants_round;
    bool has_changed; /* something, since it last decided */
    bool is_behind;   /* the inbox has more than it has read */
    usec_t elected_at, renew_at, expire_at, due_at;
    usec_t changes_at; /* when time alone next changes something */
    char *held;
    void **states;

    Dispatcher *dispatcher;
    Core *core;
    Users users;
    Index members_by_name;
    List members, ordered;
    size_t usable_hosts;
    usec_t hosts_due_at;
    List messages;
    List arrivals;
    JobId loaded_through; /* by the rebuild */
    List questions;
    List entries, urgent, backlog, ended_entries;
    Retired retired;
    uint64_t ticket;
    size_t sweep_left;
    usec_t sweep_at, models_at;
};

static inline Entry *job_entry(const Job *job) {
    return fleet_job_userdata(job);
}

/* A member that is missing, or is no integer within the bounds, counts as the nearest one to 0. */
static inline int64_t json_clamped(const json_t *object, const char *key, int64_t max) {
    return CLAMP((int64_t)json_integer_value(json_object_get(object, key)), 0, max);
}

static inline const char *json_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* Takes the item. It makes the list if the object has none of that name. */
static inline void json_add_to(json_t *object, const char *list, json_t *item) {
    if (!json_object_get(object, list))
        json_object_set_new(object, list, must(json_array()));
    json_array_append_new(json_object_get(object, list), must(item));
}

/* Far beyond any real time, and safe to add to another. */
#define TIME_MAX_USEC (YEAR_10000_SEC * USEC_PER_SEC)

/* leader.c */

/* `ended` is called once, from a callback in which the leader must not be freed. */
Leader *leader_new(Session *session, Election election,
                   void (*ended)(void *userdata, int r, const Error *error), void *userdata);
Leader *leader_free(Leader *leader);
/* Gives the row up, if the database answers quickly. It blocks. */
void leader_resign(Leader *leader);

/* users.c */

int users_compare(const void *first, const void *second);
void users_set_limits(Leader *leader, json_t *limits);
void users_clear(Users *users);

/* members.c */

/* A name that is too long is cut. */
Member *member_obtain(Leader *leader, const char *name);
/* One that is not in the fleet is in the dispatcher too until members_settle(). */
Host *member_host(Leader *leader, Member *member);
/* The first call makes the dispatcher, and fails if this host has no policy that can be read. */
int members_read(Leader *leader, json_t *hosts, usec_t now, Error *error);
void member_set_local_use(Leader *leader, const Member *member, const json_t *use);
/* Takes from hosts that are gone or cut off the jobs that they lose. Returns when it is next due. */
usec_t members_settle(Leader *leader, usec_t now);
void members_write(Leader *leader, json_t *round);
void members_clear(Leader *leader);

/* inbox.c */

void inbox_add(Leader *leader, int64_t id, const char *host, const char *kind, const char *body);
json_t *inbox_known(const Leader *leader);
void inbox_take(Leader *leader, usec_t now);
/* With `is_recorded`, all that has changed since the last round is in this one. */
void inbox_write(Leader *leader, json_t *round, bool is_recorded);
void inbox_clear(Leader *leader);

/* arrivals.c */

/* The message may be NULL. */
void arrivals_add(Leader *leader, JobId first, JobId last, Message *message);
/* Takes the ids. */
void arrivals_add_revised(Leader *leader, JobIds *ids, Message *message);
bool arrivals_overlap(const Leader *leader, JobId first, JobId last);
/* The ranges to load next, and the rows that came for them. */
json_t *arrivals_ask(Leader *leader);
void arrivals_take(Leader *leader, const PGresult *rows, usec_t now);
void arrivals_clear(Leader *leader);

/* entries.c */

/* The columns of nigh.leader_jobs(). */
typedef enum Column {
    COLUMN_RANGE,
    COLUMN_ID,
    COLUMN_USER,
    COLUMN_SPEC,
    COLUMN_SEAL,
    COLUMN_SUBMITTED_AT,
    COLUMN_SUBMITTED_ON,
    COLUMN_CAP,
    COLUMN_PAUSED,
    COLUMN_WHY,
    COLUMN_REASON,
    COLUMN_PROXIMITY,
    COLUMN_NEED,
    COLUMN_PROGRESS,
    COLUMN_ORIGIN_BYTES,
    COLUMN_COUNT,
} Column;

/* NULL in the database is empty here. */
typedef struct JobRow {
    JobId id;
    const char *columns[COLUMN_COUNT];
} JobRow;

JobRow job_row(const PGresult *rows, int index);
/* The first does nothing if the core has the job, and the second unless it has. */
void entry_admit(Leader *leader, const JobRow *row, Message *message, usec_t now);
void entry_revise(Leader *leader, const JobRow *row, const Message *message, usec_t now);
/* Ends it as failed, and takes the reason. */
void entry_fail(Leader *leader, Entry *entry, char *reason, usec_t now);
void entry_forget(Leader *leader, Entry *entry, usec_t now);
void entry_free(Entry *entry);

/* dependencies.c */

void dependencies_tie(Leader *leader, Entry *entry, const Spec *spec, Message *message, usec_t now);
/* The ids to ask the database about, or NULL if there are none now; and its answers. */
json_t *dependencies_ask(const Leader *leader);
void dependencies_take(Leader *leader, const json_t *answers, usec_t now);
/* Drops the questions of jobs that have ended. */
void dependencies_drop_ended(Leader *leader);
void dependencies_clear(Leader *leader);

/* reports.c */

bool reports_take(Leader *leader, Message *message, usec_t now);
/* Ends its attempt, of which its host can say nothing more. The cause follows that host's name. */
void entry_lose(Leader *leader, Entry *entry, const char *cause, usec_t now);
/* Fails the job if every host that could take it has refused it for good. */
void entry_judge_refusals(Leader *leader, Entry *entry, usec_t now);

/* steering.c */

extern const MessageKind steering_kinds[];
void steering_restore_awaited(Leader *leader, const json_t *ids);

/* orders.c */

/* Takes the dispatcher's directives. */
void orders_collect(Leader *leader, json_t *round, usec_t now);
void orders_write(Leader *leader, json_t *round);

/* records.c */

extern const char *const stop_names[];
uint64_t hash_text(uint64_t hash, const char *text);
uint64_t hash_words(const char *keyword, const char *reason);
/* Its row may be out of date. */
void entry_touch(Leader *leader, Entry *entry);
/* If few jobs have changed, their rows pass the backlog. Returns whether they do. */
bool records_hurry(Leader *leader);
/* Finds, a few at a time, the rows whose reasons have changed without notice. Returns when it is next due. */
usec_t records_sweep(Leader *leader, usec_t now);
void records_write(Leader *leader, json_t *round, usec_t now);
void records_committed(Leader *leader, usec_t now);

/* reasons.c */

typedef struct Reason {
    const char *keyword; /* NULL, as is the text, for a job that only waits its turn */
    char *text;
    JobId other;
} Reason;

void reason_clear(Reason *reason);
Reason entry_reason(const Leader *leader, const Entry *entry);

/* explain.c */

int leader_explain(const Leader *leader, const json_t *request, json_t **ret, Error *error);

/* models.c */

void models_restore(Leader *leader, const json_t *rows);
void models_write(Leader *leader, json_t *round);
