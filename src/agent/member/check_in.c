#include "agent/member/check_in.h"

#include <systemd/sd-id128.h>

#include "agent/fleet/link.h"
#include "agent/member/attempt_report.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "store/hosted.h"
#include "store/past_attempts.h"

#define KNOWN_KEY "fleet_known"
/* What is known waits this long for a commit to share. */
#define SAVE_USEC USEC_PER_SEC
#define PIECE_ATTEMPTS 500

typedef struct CheckIn {
    sd_id128_t agent; /* tells this one from an agent on a copy of this machine */

    /* These are stored. They outlast the membership, for a host that joins the same fleet again. */
    char *fleet, *host;
    int64_t syncs, last_id;
    json_t *roster; /* the names of the fleet's hosts, or NULL */

    usec_t save_at; /* 0 unless something has changed that matters */
    bool is_written, must_clear;

    /* The report that is being sent. */
    struct {
        bool is_under_way;
        int64_t loss, after_syncs, place;
    } report;
} CheckIn;

static int64_t integer_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void save_soon(CheckIn *self) {
    self->save_at = self->save_at ?: agent_now() + SAVE_USEC;
}

static CheckIn *current(Agent *agent) {
    CheckIn *self = agent->check_in;
    const Membership *membership = fleet_membership(agent);
    if (!membership ||
        (streq(self->fleet ?: "", membership->fleet) && streq(self->host ?: "", membership->host)))
        return self;
    free(self->fleet);
    free(self->host);
    json_decref(self->roster);
    *self = (CheckIn){self->agent, string_copy(membership->fleet), string_copy(membership->host),
                      .must_clear = true};
    save_soon(self);
    return self;
}

void check_in_note_id(Agent *agent, JobId id) {
    CheckIn *self = current(agent);
    if ((int64_t)id <= self->last_id)
        return;
    self->last_id = (int64_t)id;
    save_soon(self);
}

void check_in_keep_attempt(Agent *agent, JobId job, int64_t n) {
    CheckIn *self = current(agent);
    store_add_past_attempt(agent->store, job, n, self->syncs);
    save_soon(self);
}

void check_in_put(Agent *agent, json_t *request) {
    const CheckIn *self = current(agent);
    json_object_set_new(request, "agent", json_string(SD_ID128_TO_STRING(self->agent)));
    json_object_set_new(request, "syncs", json_integer(self->syncs));
    json_object_set_new(request, "last_id", json_integer(self->last_id));
}

typedef struct Piece {
    Agent *agent;
    json_t *attempts;
} Piece;

/* NULL while it runs. One that was dropped has been killed. */
static json_t *past_report(JobId job, int64_t n, const json_t *note) {
    json_t *report = json_copy(json_object_get(note, "report"));
    if (!report && json_is_true(json_object_get(note, "dropped")))
        report = report_lost(&(Attempt){job, n},
                             "it was ended on its host, and the fleet's database has lost the reason");
    /* The database restores an attempt that is over under the next n. */
    if (report)
        json_object_set_new(report, "n", json_integer(n + 1));
    return report;
}

static void add_attempt(JobId job, int64_t n, const char *text, void *userdata) {
    const Piece *piece = userdata;
    json_auto_t *note = json_loads(text, 0, NULL), *report = past_report(job, n, note);
    json_auto_t *reports = report ? must(json_pack("[O]", report)) : NULL;
    json_array_append_new(piece->attempts,
                          json_pack("{s:I,s:I,s:O*,s:O*,s:O*,s:O*,s:o*}", "job", (json_int_t)job, "n",
                                    (json_int_t)n, "number", json_object_get(note, "number"), "may_retry",
                                    json_object_get(note, "may_retry"), "is", json_object_get(report, "is"),
                                    "outcome", json_object_get(report, "outcome"), "report",
                                    reports ? reports_seal_own(piece->agent, reports) : NULL));
}

static void send_piece(Agent *agent, bool is_first);

static void on_piece_sent(void *userdata, int r, json_t *reply, const Error *error) {
    Agent *agent = userdata;
    CheckIn *self = agent->check_in;
    if (r < 0 && r != -ENOTCONN && r != -ECONNRESET)
        log_warning("cannot tell the fleet what this host has run: %s", error->message);
    if (r >= 0 && fleet_membership(agent) && self->report.is_under_way && self->report.place >= 0)
        send_piece(agent, false);
    else
        self->report.is_under_way = false;
}

/* The unacknowledged attempts go first, so that one which is acknowledged meanwhile is not missed. A report
 * that fails begins again when a sync next asks for it. */
static void send_piece(Agent *agent, bool is_first) {
    CheckIn *self = agent->check_in;
    json_auto_t *attempts = must(json_array());
    int count =
        is_first ? store_visit_attempt_notes(agent->store, add_attempt, &(Piece){agent, attempts}) : 0;
    if (count >= 0)
        count = store_visit_past_attempts(agent->store, self->report.after_syncs, &self->report.place,
                                          PIECE_ATTEMPTS, add_attempt, &(Piece){agent, attempts});
    self->report.is_under_way = false;
    if (count < 0)
        return;
    bool is_last = count < PIECE_ATTEMPTS;
    bool is_whole = store_past_attempts_start(agent->store) <= self->report.after_syncs;
    self->report.place = is_last ? -1 : self->report.place;
    json_t *piece =
        must(json_pack("{s:I,s:O,s:b,s:b,s:O*}", "loss", (json_int_t)self->report.loss, "attempts", attempts,
                       "is_last", is_last, "is_whole", is_whole, "roster", self->roster));
    self->report.is_under_way =
        fleet_request(agent, "report_past", piece, on_piece_sent, agent, &(Error){}) >= 0;
}

int check_in_take(Agent *agent, const json_t *reply, Error *error) {
    CheckIn *self = current(agent);
    const json_t *loss = json_object_get(reply, "loss");
    if (!loss) {
        self->syncs = MAX(self->syncs, integer_of(reply, "syncs"));
        json_t *roster = json_object_get(reply, "roster");
        if (json_is_array(roster) && !json_equal(roster, self->roster)) {
            json_decref(self->roster);
            self->roster = json_incref(roster);
            save_soon(self);
        }
        return 0;
    }
    if (json_is_true(json_object_get(reply, "is_awaited")) && !self->report.is_under_way &&
        !self->must_clear && !transaction_failure(agent)) {
        self->report.loss = json_integer_value(loss);
        self->report.after_syncs = integer_of(reply, "syncs");
        self->report.place = 0;
        send_piece(agent, true);
    }
    return error_set(error, EAGAIN, "its database has lost commits, and it is held; see `nigh fleet status`");
}

static int check_in_restore(Agent *agent, Error *error) {
    CheckIn *self = agent->check_in;
    int r = sd_id128_randomize(&self->agent);
    if (r < 0)
        return error_errno(error, r, "cannot get random bytes");
    CLEANUP(freep) char *text = store_get_text(agent->store, KNOWN_KEY);
    json_auto_t *known = text ? json_loads(text, 0, NULL) : NULL;
    self->fleet = string_copy(json_string_value(json_object_get(known, "fleet")));
    self->host = string_copy(json_string_value(json_object_get(known, "host")));
    self->syncs = integer_of(known, "syncs");
    self->last_id = integer_of(known, "last_id");
    self->roster = json_incref(json_object_get(known, "roster"));
    return 0;
}

static void check_in_free(Agent *agent) {
    CheckIn *self = agent->check_in;
    free(self->fleet);
    free(self->host);
    json_decref(self->roster);
}

static void check_in_write(Agent *agent, usec_t now) {
    CheckIn *self = agent->check_in;
    self->is_written = self->save_at > 0 && (self->save_at <= now || self->must_clear);
    if (!self->is_written)
        return;
    (self->must_clear ? store_clear_past_attempts : store_trim_past_attempts)(agent->store);
    json_auto_t *known = must(json_pack("{s:s*,s:s*,s:I,s:I,s:O*}", "fleet", self->fleet, "host", self->host,
                                        "syncs", (json_int_t)self->syncs, "last_id",
                                        (json_int_t)self->last_id, "roster", self->roster));
    CLEANUP(freep) char *text = json_print(known);
    store_set_text(agent->store, KNOWN_KEY, text);
}

static void check_in_committed(Agent *agent, const Commit *commit, usec_t now) {
    CheckIn *self = agent->check_in;
    if (!self->is_written || !commit->succeeded)
        return;
    self->is_written = self->must_clear = false;
    self->save_at = 0;
}

static usec_t check_in_settle(Agent *agent, usec_t now) {
    usec_t save_at = agent->check_in->save_at;
    return save_at > 0 ? MAX(save_at, transaction_retry_at(agent)) : USEC_NEVER;
}

const Module check_in_module = {
    .state = {offsetof(Agent, check_in), sizeof(CheckIn)},
    .restore = check_in_restore,
    .free = check_in_free,
    .write = check_in_write,
    .committed = check_in_committed,
    .settle = check_in_settle,
};
