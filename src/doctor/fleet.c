#include "doctor/fleet.h"

#include <systemd/sd-daemon.h>

#include "doctor/checks.h"

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static bool flag_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static void check_link(json_t *checks, const json_t *fleet) {
    bool is_linked = flag_at(fleet, "linked");
    CLEANUP(freep)
    char *detail = string_format("this host is %s, and nigh-fleet %s", text_at(fleet, "host"),
                                 is_linked ? "runs" : "does not run");
    checks_add(checks, "fleet", is_linked, detail,
               sd_booted() > 0
                   ? "sudo systemctl enable --now nigh-fleet; `journalctl -u nigh-fleet` says why it waits"
                   : "run nigh-fleet, which is in the same folder as nighd");
}

static void check_database(json_t *checks, const json_t *fleet) {
    const char *database = text_at(fleet, "database") ?: "it", *held = text_at(fleet, "held");
    const char *failure = text_at(fleet, "error");
    CLEANUP(freep)
    char *detail = failure ? string_format("%s cannot be used", database)
                   : held  ? string_format("%s answers, but the fleet is held", database)
                           : string_format("%s answers, with PostgreSQL %s", database,
                                          text_at(fleet, "server_version") ?: "");
    checks_add(checks, "database", !failure && !held, detail,
               failure ?: "`nigh fleet status` says why, and which hosts it waits for");
}

/* A connection that has been made is one of these. */
static void check_tls(json_t *checks, const json_t *fleet) {
    checks_add(checks, "tls", true,
               flag_at(fleet, "verified") ? "the server's certificate and name are verified"
                                          : "none is needed, as the database is on this machine",
               NULL);
}

static void check_standby(json_t *checks, const json_t *replication) {
    const json_t *synchronous = json_object_get(replication, "synchronous");
    bool has_standby = json_integer_value(json_object_get(replication, "standbys")) > 0;
    const char *detail = "a synchronous standby has every commit", *fix = NULL;
    if (!has_standby && !flag_at(replication, "waits_for_standby")) {
        detail = "the database has none that PostgreSQL shows";
        fix = "jobs run without it; to survive the server's loss, add a synchronous standby";
    } else if (!flag_at(replication, "waits_for_standby")) {
        detail = "commits do not wait for the standby, so a failover can lose jobs";
        fix = "name it in the server's synchronous_standby_names";
    } else if (!has_standby || (json_is_integer(synchronous) && json_integer_value(synchronous) == 0)) {
        detail = "commits wait for a synchronous standby, and none is connected";
        fix = "start it, or take it out of the server's synchronous_standby_names";
    } else if (!json_is_integer(synchronous)) {
        detail = "commits wait for a standby, and one is connected; only pg_monitor may see more";
    }
    checks_add(checks, "standby", !fix, detail, fix);
    if (!flag_at(replication, "fsync"))
        checks_add(checks, "fsync", false,
                   "the database does not sync its commits, so a power cut can ruin it",
                   "set fsync = on in the server's postgresql.conf");
}

static void check_settings(json_t *checks, const json_t *fleet) {
    CLEANUP(strv_clear) Strv names = {};
    json_get_strv(fleet, "other_settings", &names, &(Error){});
    CLEANUP(freep) char *list = strv_join(&names, ", ");
    CLEANUP(freep) char *problem = string_format("the policy or the users' limits differ on %s", list ?: "");
    checks_add(checks, "hosts", !list, list ? problem : "all have the same policy and users' limits",
               "give all hosts the same, since the fleet follows those of whichever host dispatches");
}

static void check_sharing(json_t *checks, const json_t *fleet) {
    CLEANUP(strv_clear) Strv paths = {};
    json_get_strv(fleet, "shared_directories", &paths, &(Error){});
    CLEANUP(freep) char *list = strv_join(&paths, ", ");
    CLEANUP(freep) char *detail = string_format("jobs from %s go to the fleet", list ?: "");
    checks_add(checks, "shared", list,
               list ? detail : "no directory is shared, so only jobs with --host leave or come",
               "set shared-directories in nighd.conf, and run `nigh reload`");
}

void check_fleet(json_t *checks, const json_t *fleet) {
    if (!text_at(fleet, "host"))
        return;
    check_link(checks, fleet);
    check_sharing(checks, fleet);
    if (!flag_at(fleet, "linked"))
        return;
    check_database(checks, fleet);
    if (text_at(fleet, "error"))
        return;
    check_tls(checks, fleet);
    check_standby(checks, json_object_get(fleet, "replication"));
    check_settings(checks, fleet);
}
