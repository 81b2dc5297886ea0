/* The store's format. Step N takes format N to N + 1; a step that has been released never changes. */
#include "store/requests.h"
#include "store/sql.h"

static const char *const steps[STORE_FORMAT] = {
    "PRAGMA application_id = 0x6e696768;"
    "CREATE TABLE numbers (key TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;"

    "CREATE TABLE texts (key TEXT PRIMARY KEY, value BLOB NOT NULL);"

    "CREATE TABLE origins (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, uid INTEGER NOT NULL,"
    "  gid INTEGER NOT NULL, groups BLOB NOT NULL, directory BLOB NOT NULL, origin TEXT NOT NULL);"
    "CREATE INDEX origins_by_hash ON origins (hash);"

    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, origin INTEGER NOT NULL, key BLOB,"
    "  client_pid INTEGER, client_start INTEGER, submitted_at INTEGER NOT NULL,"
    "  near_at INTEGER, in_at INTEGER, closed_at INTEGER, late_at INTEGER,"
    "  state INTEGER NOT NULL CHECK (state BETWEEN 0 AND 6),"
    "  proximity INTEGER NOT NULL CHECK (proximity BETWEEN 0 AND 4),"
    "  why INTEGER, other INTEGER, stop INTEGER, paused INTEGER, seated INTEGER, attempt INTEGER,"
    "  failures INTEGER, since INTEGER, run_usec INTEGER, frozen_usec INTEGER, earlier_run_usec INTEGER,"
    "  started_at INTEGER, ended_at INTEGER, exit_code INTEGER, signal INTEGER, log_bytes INTEGER,"
    "  usage_source INTEGER, cpu_usec INTEGER, wait_usec INTEGER, memory_peak_bytes INTEGER,"
    "  io_bytes INTEGER, net_rx_bytes INTEGER, net_tx_bytes INTEGER, reason BLOB, pool TEXT,"
    "  price INTEGER, planned_by TEXT, indices TEXT,"
    "  charge INTEGER NOT NULL DEFAULT 0, spec TEXT NOT NULL);"
    "CREATE INDEX jobs_by_user ON jobs (uid);"
    "CREATE INDEX jobs_by_origin ON jobs (origin);"
    "CREATE UNIQUE INDEX jobs_by_key ON jobs (uid, key) WHERE key IS NOT NULL;"
    "CREATE INDEX jobs_by_end ON jobs (uid, ended_at) WHERE ended_at IS NOT NULL;"
    "CREATE INDEX logs_by_end ON jobs (uid, ended_at) WHERE log_bytes > 0;"

    "CREATE TABLE notices (job INTEGER PRIMARY KEY, type INTEGER NOT NULL CHECK (type BETWEEN 0 AND 1),"
    "  uid INTEGER NOT NULL, subject BLOB, own INTEGER NOT NULL, due INTEGER NOT NULL);"
    "CREATE INDEX notices_by_subject ON notices (uid, subject, own, due);"
    "CREATE INDEX notices_due ON notices (uid) WHERE due = 1;"
    "CREATE TRIGGER notices_of_job AFTER DELETE ON jobs BEGIN DELETE FROM notices WHERE job = old.id; END;"

    "CREATE TABLE cleanups (turn INTEGER PRIMARY KEY, job INTEGER NOT NULL UNIQUE, uid INTEGER NOT NULL,"
    "  state INTEGER NOT NULL CHECK (state BETWEEN 0 AND 4), keeper INTEGER, started_at INTEGER,"
    "  reason BLOB);"
    "CREATE INDEX cleanups_waiting ON cleanups (uid) WHERE state = 0;"
    "CREATE TRIGGER cleanup_of_job AFTER DELETE ON jobs BEGIN DELETE FROM cleanups WHERE job = old.id; END;"

    "CREATE TABLE history (uid INTEGER, state INTEGER CHECK (state BETWEEN 3 AND 6), jobs INTEGER NOT NULL,"
    "  log_bytes INTEGER NOT NULL, PRIMARY KEY (uid, state)) WITHOUT ROWID;"
    "CREATE TABLE users (uid INTEGER PRIMARY KEY, waited_through INTEGER NOT NULL DEFAULT 0,"
    "  pruned_failure INTEGER NOT NULL DEFAULT 0);"

    "CREATE TABLE models (uid INTEGER NOT NULL, type INTEGER NOT NULL, name BLOB NOT NULL,"
    "  data BLOB NOT NULL, UNIQUE (uid, type, name));"

    "CREATE TABLE adoptions (unit TEXT PRIMARY KEY, uid INTEGER NOT NULL, subject BLOB NOT NULL,"
    "  proximity INTEGER NOT NULL CHECK (proximity BETWEEN 0 AND 4), stop INTEGER NOT NULL,"
    "  earlier_weight INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE facts (uid INTEGER, subject BLOB, key TEXT, value TEXT NOT NULL, at INTEGER NOT NULL,"
    "  expires_at INTEGER, PRIMARY KEY (uid, subject, key)) WITHOUT ROWID;"
    "CREATE TABLE changes (uid INTEGER NOT NULL, subject BLOB NOT NULL, key TEXT NOT NULL, value TEXT,"
    "  at INTEGER NOT NULL);"
    "CREATE INDEX changes_by_subject ON changes (uid, subject);"
    "CREATE INDEX changes_by_time ON changes (at);"

    "CREATE TABLE bills (day INTEGER, uid INTEGER, pool TEXT, account BLOB, attempts INTEGER NOT NULL,"
    "  cpu_usec INTEGER NOT NULL, charge INTEGER NOT NULL, static_charge INTEGER NOT NULL,"
    "  PRIMARY KEY (day, uid, pool, account)) WITHOUT ROWID;"

    "CREATE TABLE accounts (uid INTEGER, name BLOB, weight INTEGER NOT NULL CHECK (weight > 0),"
    "  running_max INTEGER, PRIMARY KEY (uid, name)) WITHOUT ROWID;"

    "CREATE TABLE timelines (job INTEGER NOT NULL UNIQUE, marks BLOB NOT NULL);"

    "CREATE TABLE templates (uid INTEGER, name TEXT, origin INTEGER NOT NULL, definition TEXT NOT NULL,"
    "  PRIMARY KEY (uid, name));"
    "CREATE INDEX templates_by_origin ON templates (origin);"
    "CREATE TABLE triggers (uid INTEGER, name TEXT, template TEXT NOT NULL, definition TEXT NOT NULL,"
    "  jobs INTEGER NOT NULL, last_job INTEGER NOT NULL, fired_at INTEGER NOT NULL, problem BLOB,"
    "  PRIMARY KEY (uid, name));"
    "CREATE TABLE occurrences (uid INTEGER, name TEXT, occurrence BLOB, until INTEGER NOT NULL,"
    "  PRIMARY KEY (uid, name, occurrence)) WITHOUT ROWID;"

    "CREATE TABLE flows (id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, origin INTEGER NOT NULL, name BLOB,"
    "  budget INTEGER, deadline_usec INTEGER, submitted_at INTEGER, ended_at INTEGER NOT NULL,"
    "  planned_usec INTEGER, planned_cost INTEGER, outcome INTEGER CHECK (outcome BETWEEN 0 AND 6),"
    "  reason BLOB);"
    "CREATE INDEX flows_by_user ON flows (uid);"
    "CREATE INDEX flows_by_origin ON flows (origin) WHERE ended_at = 0;"
    "CREATE TABLE steps (flow INTEGER, position INTEGER, stage INTEGER, name BLOB, stage_name BLOB,"
    "  size INTEGER, only TEXT, pool TEXT, planned_start INTEGER, planned_usec INTEGER, planned_cost INTEGER,"
    "  job INTEGER, state INTEGER CHECK (state BETWEEN 0 AND 6), submitted_at INTEGER, ended_at INTEGER,"
    "  run_usec INTEGER, cpu_usec INTEGER, charge INTEGER, PRIMARY KEY (flow, position)) WITHOUT ROWID;"
    "CREATE INDEX steps_by_job ON steps (job);"
    "CREATE TABLE step_lines (flow INTEGER, position INTEGER, line TEXT, PRIMARY KEY (flow, position));"
    "CREATE TRIGGER steps_of_flow AFTER DELETE ON flows BEGIN DELETE FROM steps WHERE flow = old.id; END;"

    "CREATE TABLE tokens (digest BLOB PRIMARY KEY, uid INTEGER NOT NULL, gid INTEGER NOT NULL,"
    "  groups BLOB NOT NULL, name TEXT NOT NULL, terms TEXT NOT NULL, created_at INTEGER NOT NULL,"
    "  expires_at INTEGER, UNIQUE (uid, name));"
    "CREATE TABLE tallies (uid INTEGER, tally INTEGER, amount INTEGER NOT NULL,"
    "  PRIMARY KEY (uid, tally)) WITHOUT ROWID;"

    "CREATE TABLE bindings (job INTEGER, position INTEGER, occurrence TEXT NOT NULL,"
    "  starts_at INTEGER NOT NULL, ends_at INTEGER NOT NULL, PRIMARY KEY (job, position)) WITHOUT ROWID;"
    "CREATE TABLE binding_problems (job INTEGER PRIMARY KEY, problem BLOB NOT NULL);"
    "CREATE TRIGGER unbind AFTER DELETE ON jobs BEGIN DELETE FROM bindings WHERE job = old.id;"
    "  DELETE FROM binding_problems WHERE job = old.id; END;"

    "CREATE TABLE subjects (uid INTEGER, name BLOB,"
    "  proximity INTEGER NOT NULL CHECK (proximity BETWEEN 0 AND 3), since INTEGER NOT NULL,"
    "  PRIMARY KEY (uid, name)) WITHOUT ROWID;",

    /* Format 2 */
    "CREATE TABLE results (job INTEGER PRIMARY KEY, uid INTEGER NOT NULL, attempt INTEGER NOT NULL DEFAULT 0,"
    "  began_at INTEGER, moved INTEGER, shared INTEGER, bytes INTEGER, refusal BLOB, stranded INTEGER);"
    "CREATE TRIGGER result_moved AFTER UPDATE OF spec ON jobs"
    "  WHEN json_extract(old.spec, '$.result', '$.result_base64')"
    "  != json_extract(new.spec, '$.result', '$.result_base64')"
    "  BEGIN UPDATE results SET moved = 1 WHERE job = old.id; END;"
    "CREATE TABLE stranded_results (job INTEGER PRIMARY KEY, uid INTEGER NOT NULL);"
    /* The span in which a user's dropped jobs ran; and that of those whose --result was never compared. */
    "CREATE TABLE forgotten_runs (uid INTEGER, unchecked INTEGER, started_at INTEGER NOT NULL,"
    "  ended_at INTEGER NOT NULL, PRIMARY KEY (uid, unchecked)) WITHOUT ROWID;"
    "CREATE TRIGGER result_of_job AFTER DELETE ON jobs WHEN old.started_at AND old.ended_at BEGIN"
    "  INSERT INTO forgotten_runs VALUES (old.uid,"
    "    json_extract(old.spec, '$.result', '$.result_base64') != '[null,null]'"
    "    AND NOT EXISTS (SELECT 1 FROM results WHERE job = old.id AND began_at), old.started_at, "
    "old.ended_at)"
    "    ON CONFLICT (uid, unchecked) DO UPDATE SET started_at = min(started_at, old.started_at),"
    "    ended_at = max(ended_at, old.ended_at);"
    "  INSERT INTO stranded_results SELECT job, uid FROM results WHERE job = old.id AND stranded;"
    "  DELETE FROM results WHERE job = old.id; END;"

    "CREATE TABLE deliveries (job INTEGER, type INTEGER CHECK (type BETWEEN 0 AND 2), uid INTEGER NOT NULL,"
    "  PRIMARY KEY (job, type)) WITHOUT ROWID;"
    "CREATE TABLE orphan_notices (job INTEGER PRIMARY KEY, uid INTEGER NOT NULL, origin INTEGER NOT NULL,"
    "  submitted_at INTEGER NOT NULL, proximity INTEGER NOT NULL CHECK (proximity BETWEEN 0 AND 4),"
    "  spec TEXT NOT NULL, state INTEGER NOT NULL CHECK (state BETWEEN 0 AND 6), attempt INTEGER,"
    "  exit_code INTEGER, signal INTEGER, reason BLOB);"
    "CREATE INDEX orphans_by_user ON orphan_notices (uid);"
    "CREATE INDEX orphans_by_origin ON orphan_notices (origin);"
    "DROP TRIGGER notices_of_job; DROP TRIGGER unbind;"
    /* The notice of a job's end can stand beside that of its result. */
    "CREATE TABLE old_notices AS SELECT * FROM notices; DROP TABLE notices;"
    "CREATE TABLE notices (job INTEGER, type INTEGER CHECK (type BETWEEN 0 AND 2), uid INTEGER NOT NULL,"
    "  subject BLOB, own INTEGER NOT NULL, due INTEGER NOT NULL, PRIMARY KEY (job, type)) WITHOUT ROWID;"
    "INSERT INTO notices SELECT * FROM old_notices; DROP TABLE old_notices;"
    "CREATE INDEX notices_by_subject ON notices (uid, subject, own, due);"
    "CREATE INDEX notices_due ON notices (uid) WHERE due = 1;"
    "CREATE TRIGGER notices_of_job AFTER DELETE ON jobs BEGIN"
    "  INSERT INTO orphan_notices SELECT old.id, old.uid, old.origin, old.submitted_at, old.proximity,"
    "    old.spec, old.state, old.attempt, old.exit_code, old.signal, old.reason"
    "    WHERE (EXISTS (SELECT 1 FROM notices WHERE job = old.id)"
    "    OR EXISTS (SELECT 1 FROM deliveries WHERE job = old.id))"
    "    AND json_extract(old.spec, '$.notify', '$.notify_base64') != '[null,null]';"
    "  DELETE FROM notices WHERE job = old.id AND NOT EXISTS (SELECT 1 FROM orphan_notices WHERE job = "
    "old.id);"
    "  DELETE FROM bindings WHERE job = old.id AND NOT EXISTS (SELECT 1 FROM orphan_notices WHERE job = "
    "old.id);"
    "  DELETE FROM binding_problems WHERE job = old.id; END;"
    "CREATE TRIGGER unbind AFTER DELETE ON orphan_notices BEGIN DELETE FROM bindings WHERE job = old.job; "
    "END;"

    "CREATE TABLE owners (uid INTEGER PRIMARY KEY, account BLOB NOT NULL);"
    "CREATE TABLE memberships (uid INTEGER, gid INTEGER, PRIMARY KEY (uid, gid)) WITHOUT ROWID;"
    "ALTER TABLE tokens ADD COLUMN unchecked INTEGER NOT NULL DEFAULT 1;"
    "ALTER TABLE templates ADD COLUMN unchecked INTEGER NOT NULL DEFAULT 1;"

    "ALTER TABLE changes ADD COLUMN observed_at INTEGER;"
    "CREATE TABLE graces (job INTEGER PRIMARY KEY, since INTEGER NOT NULL);"
    "CREATE TRIGGER grace_of_job AFTER DELETE ON jobs BEGIN DELETE FROM graces WHERE job = old.id; END;"
    "CREATE TABLE abandoned (job INTEGER PRIMARY KEY, since INTEGER NOT NULL);"
    "ALTER TABLE jobs ADD COLUMN retry_at INTEGER;"
    "ALTER TABLE jobs ADD COLUMN strays INTEGER;"
    "ALTER TABLE jobs ADD COLUMN log_cut_bytes INTEGER;"
    /* Format 1 cannot say how much a log has lost. Its file can. */
    "UPDATE jobs SET log_cut_bytes = -1 WHERE ended_at IS NOT NULL AND log_bytes >= 4096;"

    "CREATE INDEX unstarted_by_end ON jobs (uid, ended_at) WHERE ended_at IS NOT NULL AND attempt = 0;"

    "CREATE TABLE unmet (job INTEGER, earlier INTEGER, PRIMARY KEY (job, earlier)) WITHOUT ROWID;"
    "CREATE INDEX unmet_by_earlier ON unmet (earlier);"
    "CREATE TRIGGER unmet_of_job AFTER DELETE ON jobs BEGIN DELETE FROM unmet WHERE job = old.id;"
    "  DELETE FROM unmet WHERE old.state = 3 AND earlier = old.id; END;"
    /* Format 1 cannot say how one that it has forgotten ended. */
    "INSERT OR IGNORE INTO unmet SELECT later.id, value"
    "  FROM jobs later, json_each(iif(json_valid(later.spec), later.spec, '{}'), '$.after')"
    "  WHERE later.ended_at IS NOT NULL AND later.attempt = 0"
    "  AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = value AND state = 3);"

    "CREATE INDEX changes_by_user ON changes (uid);"
    "CREATE TABLE change_counts (uid INTEGER PRIMARY KEY, count INTEGER NOT NULL);"
    "INSERT INTO change_counts SELECT uid, count(*) FROM changes GROUP BY uid;"
    "CREATE TRIGGER change_added AFTER INSERT ON changes BEGIN"
    "  INSERT INTO change_counts VALUES (new.uid, 1)"
    " ON CONFLICT (uid) DO UPDATE SET count = count + 1; END;"
    "CREATE TRIGGER change_dropped AFTER DELETE ON changes BEGIN"
    "  UPDATE change_counts SET count = count - 1 WHERE uid = old.uid; END;"

    "CREATE TABLE copies (job INTEGER PRIMARY KEY, uid INTEGER NOT NULL, subject BLOB,"
    "  state INTEGER NOT NULL CHECK (state BETWEEN 0 AND 2));"
    "CREATE INDEX copies_by_state ON copies (state, uid);"
    "CREATE TRIGGER copy_of_orphan AFTER DELETE ON orphan_notices BEGIN DELETE FROM copies WHERE job = "
    "old.job; END;"
    /* The job of a calendar's trigger may be for another subject than its context came from. */
    "INSERT INTO copies SELECT id, uid, iif(instr(spec, '\"NIGH_EVENT_START=') OR instr(spec, "
    "'\"for_base64\":'),"
    "  NULL, CAST(json_extract(spec, '$.for') AS BLOB)), 0"
    "  FROM jobs WHERE instr(spec, '\"NIGH_TRIGGER_NAME=') AND json_valid(spec);"

    "ALTER TABLE jobs ADD COLUMN subject INTEGER;"
    "ALTER TABLE jobs ADD COLUMN own_window INTEGER;"
    "CREATE INDEX ended_followers ON jobs (uid, subject, in_at)"
    "  WHERE subject IS NOT NULL AND own_window = 0 AND ended_at IS NOT NULL AND closed_at IS NULL;"
    "CREATE TABLE requests (uid INTEGER, subject INTEGER, closed_at INTEGER,"
    "  unfinished INTEGER NOT NULL DEFAULT 0, in_time INTEGER NOT NULL DEFAULT 0,"
    "  late INTEGER NOT NULL DEFAULT 0, dropped INTEGER NOT NULL DEFAULT 0,"
    "  dropped_unseen INTEGER NOT NULL DEFAULT 0, last_drop INTEGER,"
    "  missed AS (late > 0 OR dropped = 2),"
    "  served AS (NOT missed AND unfinished = 0 AND in_time + dropped > 0),"
    "  PRIMARY KEY (uid, subject, closed_at)) WITHOUT ROWID;"
    "CREATE INDEX requests_settled ON requests (closed_at) WHERE closed_at > 0 AND unfinished = 0;"
    "CREATE INDEX requests_by_drop ON requests (uid, last_drop) WHERE last_drop IS NOT NULL;"
    "CREATE TABLE request_totals (uid INTEGER PRIMARY KEY, served INTEGER NOT NULL, missed INTEGER NOT NULL);"
    "CREATE TRIGGER request_added AFTER INSERT ON requests BEGIN"
    "  INSERT INTO request_totals VALUES (new.uid, new.served, new.missed)"
    "    ON CONFLICT (uid) DO UPDATE SET served = served + new.served, missed = missed + new.missed; END;"
    "CREATE TRIGGER request_judged AFTER UPDATE ON requests"
    "  WHEN new.served != old.served OR new.missed != old.missed BEGIN"
    "  UPDATE request_totals SET served = served + new.served - old.served,"
    "    missed = missed + new.missed - old.missed WHERE uid = new.uid; END;"
    "CREATE TRIGGER request_emptied AFTER UPDATE ON requests"
    "  WHEN new.unfinished + new.in_time + new.late + new.dropped + new.dropped_unseen = 0 BEGIN"
    "  DELETE FROM requests WHERE uid = new.uid AND subject = new.subject AND closed_at = new.closed_at; END;"
    /* Format 1 did not follow ended jobs' windows over a restart, so only the unfinished jobs are counted. */
    "UPDATE jobs SET (subject, own_window) = (" SQL_WINDOW_OF_ROW ")"
    "  WHERE ended_at IS NULL AND json_valid(spec);"
    "INSERT INTO requests (uid, subject, closed_at, unfinished) SELECT uid, subject, coalesce(closed_at, 0),"
    "  count(*) FROM jobs WHERE subject IS NOT NULL AND in_at IS NOT NULL GROUP BY 1, 2, 3;"

    "ALTER TABLE adoptions ADD COLUMN idle_usec INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE adoptions ADD COLUMN health BLOB;"

    "CREATE TABLE arrays (id INTEGER PRIMARY KEY, last INTEGER NOT NULL, uid INTEGER NOT NULL, key BLOB,"
    "  running_max INTEGER NOT NULL, done INTEGER DEFAULT 0, failed INTEGER DEFAULT 0,"
    "  cancelled INTEGER DEFAULT 0, lost INTEGER DEFAULT 0, first_failure INTEGER, dropped INTEGER DEFAULT 0,"
    "  dropped_failures INTEGER DEFAULT 0, started_at INTEGER, ended_at INTEGER DEFAULT 0,"
    "  run_usec INTEGER DEFAULT 0, cpu_usec INTEGER DEFAULT 0);"
    "CREATE UNIQUE INDEX arrays_by_key ON arrays (uid, key) WHERE key IS NOT NULL;"
    /* Apart, since they can be long, and the end of each task rewrites its array's row. */
    "CREATE TABLE array_indices (id INTEGER PRIMARY KEY, indices TEXT NOT NULL);"
    "CREATE TRIGGER array_dropped AFTER DELETE ON arrays BEGIN DELETE FROM array_indices WHERE id = old.id;"
    "  DELETE FROM unmet WHERE old.first_failure IS NULL AND earlier = old.id; END;"

    "CREATE TABLE moves (number INTEGER PRIMARY KEY, uid INTEGER NOT NULL, subject INTEGER NOT NULL,"
    "  own INTEGER NOT NULL, at INTEGER NOT NULL, earlier INTEGER NOT NULL CHECK (earlier BETWEEN 0 AND 4),"
    "  later INTEGER NOT NULL CHECK (later BETWEEN 0 AND 4), first INTEGER, last INTEGER, jobs BLOB);"
    "CREATE INDEX moves_by_subject ON moves (uid, subject, own, at);"
    "CREATE INDEX moves_by_time ON moves (at);"
    "CREATE TABLE erased_moves (uid INTEGER, subject INTEGER, at INTEGER NOT NULL,"
    "  PRIMARY KEY (uid, subject)) WITHOUT ROWID;"
    "CREATE TABLE earlier_windows (job INTEGER NOT NULL, subject INTEGER, own INTEGER, must_finish INTEGER,"
    "  closed_at INTEGER, replaced_at INTEGER NOT NULL, last INTEGER NOT NULL CHECK (last BETWEEN 0 AND 4));"
    "CREATE INDEX earlier_windows_by_job ON earlier_windows (job);"
    "CREATE TRIGGER windows_of_job AFTER DELETE ON jobs BEGIN"
    "  DELETE FROM earlier_windows WHERE job = old.id; END;"
    /* Format 1 did not record moves. */
    "INSERT INTO numbers SELECT 'moves_lost_at', (strftime('%s') + 1) * 1000000 FROM numbers LIMIT 1;"

    "CREATE TABLE reports (job INTEGER PRIMARY KEY, millionths INTEGER NOT NULL, text TEXT NOT NULL,"
    "  at INTEGER NOT NULL);"
    "CREATE TRIGGER report_of_job AFTER DELETE ON jobs BEGIN DELETE FROM reports WHERE job = old.id; END;"
    "CREATE TABLE backlog (number INTEGER PRIMARY KEY, runs BLOB NOT NULL);"

    "CREATE TABLE stamps (uid INTEGER, subject BLOB, key TEXT, stamp INTEGER NOT NULL, author TEXT NOT NULL,"
    "  at INTEGER NOT NULL, over_at INTEGER, serial INTEGER NOT NULL, PRIMARY KEY (uid, subject, key))"
    "  WITHOUT ROWID;"
    "CREATE INDEX stamps_by_serial ON stamps (serial);"
    "CREATE INDEX stamps_over ON stamps (over_at) WHERE over_at IS NOT NULL;"
    "CREATE TABLE forgotten_stamps (uid INTEGER PRIMARY KEY, stamp INTEGER NOT NULL);"

    "CREATE TABLE stages (first INTEGER PRIMARY KEY, last INTEGER NOT NULL);"

    "ALTER TABLE history ADD COLUMN fleets_jobs INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD COLUMN seal TEXT;"
    "CREATE TABLE fleet_attempts (job INTEGER, n INTEGER, state TEXT NOT NULL, PRIMARY KEY (job, n))"
    "  WITHOUT ROWID;"

    "INSERT INTO numbers SELECT 'old_pages', 1 FROM numbers LIMIT 1;",
};

int schema_apply(Store *store, int64_t format) {
    for (; format < STORE_FORMAT; format++) {
        CLEANUP(freep)
        char *script = string_format("BEGIN IMMEDIATE; %s PRAGMA user_version = %d; COMMIT", steps[format],
                                     (int)format + 1);
        if (sqlite3_exec(store->db, script, NULL, NULL, NULL) != SQLITE_OK)
            return sql_fail(store);
    }
    return 0;
}
