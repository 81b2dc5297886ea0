#include "agent/context/presence.h"

#include <systemd/sd-login.h>

#include "agent/context/subject_facts.h"
#include "agent/fleet/stamps.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "format/spec.h"

#define LOGIND "org.freedesktop.login1"
#define LOGIND_PATH "/org/freedesktop/login1"
#define CHANGE_MATCH "type='signal',sender='" LOGIND "',path_namespace='" LOGIND_PATH "'"
#define START_MATCH "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='" LOGIND "'"

/* Of several sessions, the highest counts. */
typedef enum Level {
    LEVEL_LOGGED_OUT,
    LEVEL_LOCKED,
    LEVEL_IDLE,
    LEVEL_ACTIVE,
} Level;

static const char *const level_names[] = {"logged-out", "locked", "idle", "active"};

typedef struct Person {
    uid_t uid;
    Level level;
} Person;

/* A signal only starts a survey, so a forged one does no harm. A survey asks about one session at a time,
 * because the broker limits open calls. */
typedef struct Presence {
    Agent *agent;
    sd_bus *bus;
    sd_login_monitor *monitor;
    sd_event_source *monitoring;
    sd_bus_slot *call;        /* set during a survey */
    sd_bus_message *sessions; /* those yet to be asked about */
    uid_t asked_uid;
    bool again;
    Person *people;
    size_t count;
} Presence;

/* The texts belong to logind's reply. */
typedef struct Session {
    const char *class, *state, *type;
    int active, idle, locked;
} Session;

static int presence_restore(Agent *agent, Error *error) {
    agent->presence->agent = agent;
    return 0;
}

static Person *person_obtain(Presence *presence, uid_t uid) {
    for (size_t i = 0; i < presence->count; i++)
        if (presence->people[i].uid == uid)
            return &presence->people[i];
    GROW(presence->people, presence->count);
    presence->people[presence->count] = (Person){uid, LEVEL_LOGGED_OUT};
    return &presence->people[presence->count++];
}

/* In a fleet the most active session of all hosts counts, so a host lowers only what it has itself reported.
 */
static bool is_told(Agent *agent, const Person *person) {
    const Subject *subject = core_find_subject(agent->core, person->uid, SPEC_OWN_SUBJECT);
    const SubjectFacts *subject_facts = subject ? subject->known : NULL;
    const Fact *fact = subject_facts ? facts_find(&subject_facts->facts, PRESENCE_KEY) : NULL;
    for (Level level = person->level; fact && level <= LEVEL_ACTIVE; level++)
        if (streq(fact->value, level_names[level]))
            return level == person->level ||
                   stamp_is_foreign(agent, person->uid, SPEC_OWN_SUBJECT, PRESENCE_KEY);
    return false;
}

/* One who is idle is expected back, which makes env.presence=active near. */
static void tell(Agent *agent, const Person *person) {
    usec_t now = clock_usec(CLOCK_REALTIME);
    Fact facts[] = {{PRESENCE_KEY, (char *)level_names[person->level], now, USEC_NEVER},
                    {PRESENCE_KEY ".next", person->level == LEVEL_IDLE ? "active" : "", now, USEC_NEVER}};
    if (is_told(agent, person))
        return;
    stamps_note(agent, person->uid, SPEC_OWN_SUBJECT, &(Facts){facts, COUNT_OF(facts)});
    context_update(agent, person->uid, SPEC_OWN_SUBJECT, &(Facts){facts, COUNT_OF(facts)});
}

static int read_property(sd_bus_message *reply, Session *session) {
    const struct {
        const char *key, *type;
        void *field;
    } fields[] = {{"Class", "s", &session->class},   {"State", "s", &session->state},
                  {"Type", "s", &session->type},     {"Active", "b", &session->active},
                  {"IdleHint", "b", &session->idle}, {"LockedHint", "b", &session->locked}};
    const char *key;
    int r = sd_bus_message_read(reply, "s", &key);
    if (r < 0)
        return r;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (streq(key, fields[i].key))
            return sd_bus_message_read(reply, "v", fields[i].type, fields[i].field);
    return sd_bus_message_skip(reply, "v");
}

/* A session that has gone meanwhile gives an error, and so counts for nothing. */
static Level read_level(sd_bus_message *reply) {
    Session session = {"", "", ""};
    int r = sd_bus_message_enter_container(reply, 'a', "{sv}");
    while (r >= 0 && (r = sd_bus_message_enter_container(reply, 'e', "sv")) > 0)
        if ((r = read_property(reply, &session)) >= 0)
            r = sd_bus_message_exit_container(reply);
    if (r < 0 || strncmp(session.class, "user", strlen("user")) != 0 || streq(session.state, "closing"))
        return LEVEL_LOGGED_OUT;
    if (session.locked)
        return LEVEL_LOCKED;
    /* logind works out a terminal's idleness when asked, and would not say when it ends. */
    return !session.active || (session.idle && !streq(session.type, "tty")) ? LEVEL_IDLE : LEVEL_ACTIVE;
}

static void survey(Presence *presence);

static void end_survey(Presence *presence) {
    presence->call = sd_bus_slot_unref(presence->call);
    presence->sessions = sd_bus_message_unref(presence->sessions);
    if (presence->again)
        survey(presence);
}

static int on_session(sd_bus_message *reply, void *userdata, sd_bus_error *unused);

static int ask_next(Presence *presence) {
    const char *path;
    int r = sd_bus_message_read(presence->sessions, "(susso)", NULL, &presence->asked_uid, NULL, NULL, &path);
    for (size_t i = 0; r == 0 && i < presence->count; i++)
        tell(presence->agent, &presence->people[i]);
    if (r > 0) {
        presence->call = sd_bus_slot_unref(presence->call);
        r = sd_bus_call_method_async(presence->bus, &presence->call, LOGIND, path,
                                     "org.freedesktop.DBus.Properties", "GetAll", on_session, presence, "s",
                                     LOGIND ".Session");
        if (r >= 0)
            return 1;
    }
    if (r < 0)
        log_errno(r, "cannot read logind's sessions");
    end_survey(presence);
    return 1;
}

static int on_session(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
    Presence *presence = userdata;
    if (sd_bus_message_is_method_error(reply, NULL) &&
        !sd_bus_message_is_method_error(reply, SD_BUS_ERROR_UNKNOWN_OBJECT)) {
        end_survey(presence);
        return 1;
    }
    Level level = read_level(reply);
    if (level != LEVEL_LOGGED_OUT) {
        Person *person = person_obtain(presence, presence->asked_uid);
        person->level = MAX(person->level, level);
    }
    return ask_next(presence);
}

/* Without an answer, what is known stands. */
static int on_sessions(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
    Presence *presence = userdata;
    if (sd_bus_message_enter_container(reply, 'a', "(susso)") <= 0) {
        end_survey(presence);
        return 1;
    }
    presence->sessions = sd_bus_message_ref(reply);
    for (size_t i = 0; i < presence->count; i++)
        presence->people[i].level = LEVEL_LOGGED_OUT;
    return ask_next(presence);
}

static void survey(Presence *presence) {
    presence->again = presence->call;
    if (presence->call || !presence->bus)
        return;
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *call = NULL;
    int r = sd_bus_message_new_method_call(presence->bus, &call, LOGIND, LOGIND_PATH, LOGIND ".Manager",
                                           "ListSessions");
    if (r < 0 || (r = sd_bus_message_set_auto_start(call, false)) < 0 ||
        (r = sd_bus_call_async(presence->bus, &presence->call, call, on_sessions, presence, 0)) < 0)
        log_errno(r, "cannot ask logind for its sessions");
}

static int on_signal(sd_bus_message *message, void *presence, sd_bus_error *unused) {
    survey(presence);
    return 0;
}

static int on_monitor(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Presence *presence = userdata;
    sd_login_monitor_flush(presence->monitor);
    survey(presence);
    return 0;
}

static void presence_follow_bus(Agent *agent, sd_bus *bus) {
    Presence *presence = agent->presence;
    presence->bus = bus;
    if (!bus) {
        end_survey(presence);
        return;
    }
    int r = sd_bus_add_match_async(bus, NULL, CHANGE_MATCH, on_signal, NULL, presence);
    if (r >= 0)
        r = sd_bus_add_match_async(bus, NULL, START_MATCH, on_signal, NULL, presence);
    /* A session that leaves processes behind begins to close without a signal. */
    if (r >= 0 && !presence->monitor && sd_login_monitor_new("session", &presence->monitor) >= 0)
        r = sd_event_add_io(agent->event, &presence->monitoring, sd_login_monitor_get_fd(presence->monitor),
                            EPOLLIN, on_monitor, presence);
    if (r < 0)
        log_errno(r, "cannot follow logind");
    survey(presence);
}

static void presence_free(Agent *agent) {
    Presence *presence = agent->presence;
    sd_event_source_disable_unref(presence->monitoring);
    sd_login_monitor_unref(presence->monitor);
    free(presence->people);
}

void presence_want(Agent *agent, const Subject *subject, const char *key) {
    if (!streq(key, PRESENCE_KEY) || !streq(subject->name, SPEC_OWN_SUBJECT))
        return;
    Presence *presence = agent->presence;
    if (!is_told(agent, person_obtain(presence, subject->user->uid)))
        survey(presence);
}

void presence_review(Agent *agent, uid_t uid, const char *subject, const char *key) {
    Presence *presence = agent->presence;
    if (!streq(key, PRESENCE_KEY) || !streq(subject, SPEC_OWN_SUBJECT))
        return;
    for (const Person *person = presence->people; person < presence->people + presence->count; person++)
        if (person->uid == uid && person->level > LEVEL_LOGGED_OUT && !is_told(agent, person))
            survey(presence);
}

const Module presence_module = {
    .state = {offsetof(Agent, presence), sizeof(Presence)},
    .restore = presence_restore,
    .free = presence_free,
    .system_bus_changed = presence_follow_bus,
};
