/* The leader's calls, and which comes next. */
#include "base/log.h"
#include "fleet/leader/internal.h"
#include "format/units.h"

#define RENEWALS_PER_LEASE 4
#define EXPIRY_INTERVAL_USEC (250 * USEC_PER_MSEC)
#define MODELS_INTERVAL_USEC (5 * USEC_PER_SEC)
#define RESIGN_PATIENCE_USEC USEC_PER_SEC
#define MESSAGES_PER_READ 256
#define JOBS_PER_PAGE 5000
/* Of their specs. The lease is renewed only between pages. */
#define PAGE_BYTES (8 << 20)

static usec_t now_usec(void) {
    return clock_usec(CLOCK_MONOTONIC);
}

static void proceed(Leader *leader) {
    if (leader->stage != STAGE_OVER)
        sd_event_source_set_enabled(leader->step, SD_EVENT_ONESHOT);
}

static void give_up(Leader *leader, int r, const Error *error) {
    if (leader->stage == STAGE_OVER)
        return;
    leader->stage = STAGE_OVER;
    leader->ended(leader->userdata, r, error);
}

/* False if the leader is over. */
static bool end_call(Leader *leader, int r, const Error *error) {
    leader->is_busy = false;
    if (r < 0)
        give_up(leader, r, error);
    proceed(leader);
    return leader->stage != STAGE_OVER;
}

static json_t *begin_call(Leader *leader, json_t *request) {
    leader->is_busy = true;
    json_object_set_new(must(request), "epoch", json_integer(leader->election.epoch));
    return request;
}

/* The database's clock is taken to agree with this host's. */
static usec_t follow_clock(Leader *leader) {
    usec_t now = now_usec();
    leader->core->wall_offset_usec = clock_usec(CLOCK_REALTIME) - now;
    return now;
}

static void on_written(void *userdata, int r, json_t *reply, const Error *error) {
    Leader *leader = userdata;
    if (end_call(leader, r, error))
        records_committed(leader, now_usec());
}

static void write_round(Leader *leader, json_t *round, usec_t now) {
    leader->renew_at = now + leader->election.lease_usec / RENEWALS_PER_LEASE;
    if (leader->stage == STAGE_LEADING && now >= leader->expire_at) {
        leader->expire_at = now + EXPIRY_INTERVAL_USEC;
        json_object_set_new(round, "expire", json_true());
    }
    database_call(leader->database, "leader_round", begin_call(leader, round), on_written, leader);
}

static void on_begun(void *userdata, int r, json_t *tables, const Error *failure) {
    Leader *leader = userdata;
    if (!end_call(leader, r, failure))
        return;
    Error error = {};
    if ((r = members_read(leader, json_object_get(tables, "hosts"), now_usec(), &error)) < 0) {
        give_up(leader, r, &error);
        return;
    }
    usec_t now = follow_clock(leader);
    models_restore(leader, json_object_get(tables, "models"));
    extensions_foreach (extension, restore)
        extension->restore(leader, tables, now);
    leader->stage = STAGE_LOADING;
}

static void on_page(void *userdata, int r, const PGresult *rows, const Error *error);

static void load_page(Leader *leader) {
    json_t *request = json_pack("{s:[[I,I,i]], s:i}", "ranges", (json_int_t)leader->loaded_through + 1,
                                (json_int_t)JOB_ID_MAX, JOBS_PER_PAGE, "most_bytes", PAGE_BYTES);
    database_call_rows(leader->database, "leader_jobs", begin_call(leader, request), on_page, leader);
}

static bool is_full_page(const PGresult *rows) {
    int64_t bytes = 0;
    for (int i = 0; i < PQntuples(rows); i++)
        bytes += PQgetlength(rows, i, COLUMN_SPEC);
    return PQntuples(rows) == JOBS_PER_PAGE || bytes >= PAGE_BYTES;
}

/* Pages need no common snapshot: nobody else changes these rows, and jobs that are added come by the inbox.
 */
static void on_page(void *userdata, int r, const PGresult *rows, const Error *error) {
    Leader *leader = userdata;
    if (!end_call(leader, r, error))
        return;
    usec_t now = follow_clock(leader);
    int count = PQntuples(rows);
    if (count > 0)
        leader->loaded_through = job_row(rows, count - 1).id;
    bool has_more = is_full_page(rows);
    /* The server finds the next while these are read. */
    if (has_more && now < leader->renew_at)
        load_page(leader);
    for (int i = 0; i < count; i++) {
        JobRow row = job_row(rows, i);
        entry_admit(leader, &row, NULL, now);
    }
    if (!has_more)
        leader->stage = STAGE_CATCHING_UP;
}

static int take_head(Leader *leader, const json_t *head, usec_t now, Error *error) {
    leader->has_changed |= json_object_size(head) > 1 || !leader->held != !json_text(head, "held");
    free(leader->held);
    leader->held = string_copy(json_text(head, "held"));
    steering_restore_awaited(leader, json_object_get(head, "awaited"));
    json_t *hosts = json_object_get(head, "hosts");
    return hosts ? members_read(leader, hosts, now, error) : 0;
}

static void on_read(void *userdata, int r, const PGresult *rows, const Error *failure) {
    Leader *leader = userdata;
    if (!end_call(leader, r, failure))
        return;
    usec_t now = follow_clock(leader);
    Error error = {};
    int count = PQntuples(rows);
    const char *text = count > 0 ? PQgetvalue(rows, 0, 3) : "";
    json_auto_t *head = NULL;
    if ((r = json_parse_object(text, strlen(text), &head, &error)) < 0 ||
        (r = take_head(leader, head, now, &error)) < 0) {
        give_up(leader, r, &error);
        return;
    }
    for (int i = 1; i < count; i++)
        inbox_add(leader, strtoll(PQgetvalue(rows, i, 0), NULL, 10), PQgetvalue(rows, i, 1),
                  PQgetvalue(rows, i, 2), PQgetvalue(rows, i, 3));
    inbox_take(leader, now);
    dependencies_take(leader, json_object_get(head, "earlier"), now);
    leader->has_changed |= count > 1;
    leader->has_read = leader->wants_round = true;
    leader->is_behind = count > MESSAGES_PER_READ;
    leader->wants_read |= leader->is_behind;
    if (leader->stage != STAGE_CATCHING_UP || leader->is_behind)
        return;
    leader->stage = STAGE_LEADING;
    log_info("this host is the fleet's dispatcher: it took %s to load %zu unfinished jobs",
             format_duration(now_usec() - leader->elected_at).text, leader->entries.count);
}

static void read_inbox(Leader *leader, json_t *earlier) {
    json_t *request = must(json_pack("{s:o, s:i, s:o*}", "known", inbox_known(leader), "most",
                                     MESSAGES_PER_READ, "earlier", earlier));
    if (leader->stage == STAGE_CATCHING_UP && !leader->has_read)
        json_object_update_new(request, json_pack("{s:b, s:b}", "hosts", true, "awaited", true));
    leader->wants_read = false;
    database_call_rows(leader->database, "leader_read", begin_call(leader, request), on_read, leader);
}

static void on_arrived(void *userdata, int r, const PGresult *rows, const Error *error) {
    Leader *leader = userdata;
    if (!end_call(leader, r, error))
        return;
    usec_t now = follow_clock(leader);
    arrivals_take(leader, rows, now);
    inbox_take(leader, now);
    leader->has_loaded = leader->has_changed = leader->wants_round = true;
}

static void load_arrivals(Leader *leader) {
    json_t *request = json_pack("{s:o}", "ranges", arrivals_ask(leader));
    database_call_rows(leader->database, "leader_jobs", begin_call(leader, request), on_arrived, leader);
}

static json_t *decide(Leader *leader) {
    usec_t now = follow_clock(leader), due_at = USEC_NEVER;
    json_t *round = must(json_object());
    inbox_take(leader, now);
    /* A host's last reports must come before the loss of its jobs. */
    if (!leader->is_behind)
        due_at = members_settle(leader, now);
    extensions_foreach (extension, advance)
        due_at = MIN(due_at, extension->advance(leader, now));
    if (!leader->held)
        due_at = MIN(due_at, dispatcher_round(leader->dispatcher, now));
    if (leader->has_changed || leader->core->changed_jobs.count > 0 || now >= leader->changes_at)
        leader->sweep_left = leader->entries.count;
    leader->changes_at = due_at;
    bool is_small = records_hurry(leader);
    orders_collect(leader, round, now);
    leader->due_at = MIN(due_at, records_sweep(leader, now));
    records_write(leader, round, now);
    inbox_write(leader, round, is_small);
    if (!leader->is_behind)
        members_write(leader, round);
    extensions_foreach (extension, write)
        extension->write(leader, round, now);
    core_release_subjects(leader->core);
    orders_write(leader, round);
    /* Not in a round that somebody waits for, unless they all are. */
    if (now >= leader->models_at + (json_object_get(round, "orders") ? MODELS_INTERVAL_USEC : 0)) {
        leader->models_at = now + MODELS_INTERVAL_USEC;
        models_write(leader, round);
    }
    leader->has_read = leader->has_loaded = leader->has_changed = leader->wants_round = false;
    if (leader->backlog.count > 0 || leader->core->changed_jobs.count > 0)
        leader->due_at = now;
    return round;
}

/* Reading, loading and writing take turns, so that none can keep the others waiting. */
static void lead(Leader *leader) {
    json_t *earlier = leader->has_read ? NULL : dependencies_ask(leader);
    if (earlier || (leader->wants_read && !leader->has_read)) {
        read_inbox(leader, earlier);
        return;
    }
    if (leader->arrivals.count > 0 && !leader->has_loaded) {
        load_arrivals(leader);
        return;
    }
    usec_t now = now_usec();
    if (!leader->wants_round && now < MIN(leader->due_at, leader->renew_at)) {
        sd_event_source_set_time(leader->timer, (uint64_t)MIN(leader->due_at, leader->renew_at));
        sd_event_source_set_enabled(leader->timer, SD_EVENT_ONESHOT);
        return;
    }
    json_t *round = decide(leader);
    if (json_object_size(round) > 0 || now >= leader->renew_at) {
        /* An idle leader also looks for what has been changed without a ring. */
        leader->wants_read |= json_object_size(round) == 0;
        write_round(leader, round, now);
        return;
    }
    json_decref(round);
    proceed(leader);
}

static int on_step(sd_event_source *source, void *userdata) {
    Leader *leader = userdata;
    usec_t now = now_usec();
    if (leader->is_busy || leader->stage == STAGE_OVER)
        return 0;
    if (leader->stage == STAGE_LEADING)
        lead(leader);
    else if (leader->stage == STAGE_BEGINNING)
        database_call(leader->database, "leader_begin", begin_call(leader, json_object()), on_begun, leader);
    else if (now >= leader->renew_at)
        write_round(leader, must(json_object()), now);
    else if (leader->stage == STAGE_LOADING)
        load_page(leader);
    else
        read_inbox(leader, dependencies_ask(leader));
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    proceed(userdata);
    return 0;
}

static void on_changed(void *userdata, const Error *error) {
    if (error)
        give_up(userdata, -ECONNRESET, error);
}

static void on_rung(void *userdata, const char *channel) {
    Leader *leader = userdata;
    leader->wants_read = true;
    proceed(leader);
}

static size_t extension_index(const Extension *extension) {
    size_t index = 0;
    while (leader_extensions[index] != extension)
        index++;
    return index;
}

Leader *leader_new(Session *session, Election election,
                   void (*ended)(void *userdata, int r, const Error *error), void *userdata) {
    static const DatabaseTerms terms = {"dispatcher", 0, 20 * USEC_PER_SEC, on_changed, on_rung};
    usec_t now = now_usec();
    Leader *leader = NEW(Leader);
    *leader = (Leader){session,
                       election,
                       ended,
                       userdata,
                       database_new(session->event, &session->membership, &terms, leader),
                       .elected_at = now,
                       .renew_at = now + election.lease_usec / RENEWALS_PER_LEASE,
                       .models_at = now + MODELS_INTERVAL_USEC,
                       .states = NEW_ARRAY(void *, extension_index(NULL)),
                       .users.by_name.compare = users_compare,
                       .members_by_name.compare = index_compare_text};
    /* Orders' numbers go on rising after the database has been put back to an earlier state. */
    leader->election.order_number = MAX(election.order_number, clock_usec(CLOCK_REALTIME));
    extensions_foreach (extension, state_size)
        leader->states[extension_index(extension)] = must(calloc(1, extension->state_size));
    sd_event_add_defer(session->event, &leader->step, on_step, leader);
    sd_event_add_time(session->event, &leader->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer, leader);
    must(leader->step);
    must(leader->timer);
    return leader;
}

void leader_resign(Leader *leader) {
    json_t *round = must(json_pack("{s:b}", "resign", true));
    if (leader->stage == STAGE_LEADING)
        models_write(leader, round);
    leader->stage = STAGE_OVER;
    database_close_with(leader->database, "leader_round", begin_call(leader, round), RESIGN_PATIENCE_USEC);
}

Leader *leader_free(Leader *leader) {
    if (!leader)
        return NULL;
    leader->stage = STAGE_OVER;
    database_free(leader->database);
    sd_event_source_disable_unref(leader->step);
    sd_event_source_disable_unref(leader->timer);
    extensions_foreach (extension, free)
        extension->free(leader);
    for (size_t i = 0; leader_extensions[i]; i++)
        free(leader->states[i]);
    dependencies_clear(leader);
    arrivals_clear(leader);
    inbox_clear(leader);
    dispatcher_free(leader->dispatcher);
    list_foreach (Entry, entry, &leader->entries, of_all) {
        entry_free(entry);
    }
    retired_clear(&leader->retired);
    members_clear(leader);
    users_clear(&leader->users);
    free(leader->states);
    free(leader->held);
    free(leader);
    return NULL;
}

void *leader_state(const Leader *leader, const Extension *extension) {
    return leader->states[extension_index(extension)];
}

Session *leader_session(const Leader *leader) {
    return leader->session;
}

Dispatcher *leader_dispatcher(const Leader *leader) {
    return leader->dispatcher;
}

Core *leader_core(const Leader *leader) {
    return leader->core;
}
