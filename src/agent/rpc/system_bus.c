#include "agent/rpc/system_bus.h"

#include "agent/rpc/methods.h"
#include "agent/state/descriptors.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "base/log.h"
#include "base/paths.h"

#define BROKER_PATH "/org/freedesktop/DBus"
#define NAME_GONE_MATCH "type='signal',sender='" BROKER "',member='NameOwnerChanged',arg2=''"
#define PRIMARY_OWNER 1 /* RequestName's answer */

#define RETRY_MIN_USEC (100 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (5 * USEC_PER_SEC)

struct SystemBus {
    Agent *agent;
    sd_bus *bus; /* NULL between attempts */
    sd_bus_vtable *vtable;
    sd_event_source *retry;
    usec_t retry_usec; /* 0 unless the last attempt failed */
    Index callers;
};

typedef struct Caller {
    SystemBus *system;
    char *name;
    Client *client; /* NULL until the broker has said who it is; its calls are held meanwhile */
    sd_bus_slot *inquiry;
    sd_bus_message *held[OPEN_CALLS_MAX];
    size_t held_count;
} Caller;

/* What they point to belongs to the broker's reply. */
typedef struct Credentials {
    uint32_t uid, pid;
    int pidfd;
    const void *groups;
    size_t groups_bytes;
} Credentials;

static int caller_compare(const void *a, const void *b) {
    return strcmp(((const Caller *)a)->name, ((const Caller *)b)->name);
}

static void caller_free(void *item) {
    Caller *caller = item;
    client_free(caller->client);
    sd_bus_slot_unref(caller->inquiry);
    for (size_t i = 0; i < caller->held_count; i++)
        sd_bus_message_unref(caller->held[i]);
    free(caller->name);
    free(caller);
}

static void caller_gone(void *item) {
    Caller *caller = item;
    if (caller->client) {
        MODULES_CALL(caller->system->agent, client_gone, caller->client);
    }
    caller_free(caller);
}

static int read_credential(sd_bus_message *reply, Credentials *credentials) {
    const char *key;
    int r = sd_bus_message_read(reply, "s", &key);
    if (r < 0)
        return r;
    if (streq(key, "UnixUserID"))
        return sd_bus_message_read(reply, "v", "u", &credentials->uid);
    if (streq(key, "ProcessID"))
        return sd_bus_message_read(reply, "v", "u", &credentials->pid);
    if (streq(key, "ProcessFD"))
        return sd_bus_message_read(reply, "v", "h", &credentials->pidfd);
    if (!streq(key, "UnixGroupIDs"))
        return sd_bus_message_skip(reply, "v");
    if ((r = sd_bus_message_enter_container(reply, 'v', "au")) < 0 ||
        (r = sd_bus_message_read_array(reply, 'u', &credentials->groups, &credentials->groups_bytes)) < 0)
        return r;
    return sd_bus_message_exit_container(reply);
}

static int read_credentials(sd_bus_message *reply, Credentials *credentials) {
    if (sd_bus_message_is_method_error(reply, NULL))
        return -sd_bus_message_get_errno(reply);
    if (!message_is_from_broker(reply))
        return -EBADMSG;
    int r = sd_bus_message_enter_container(reply, 'a', "{sv}");
    while (r >= 0 && (r = sd_bus_message_enter_container(reply, 'e', "sv")) > 0)
        if ((r = read_credential(reply, credentials)) >= 0)
            r = sd_bus_message_exit_container(reply);
    if (r < 0)
        return r;
    return credentials->uid == EVERY_USER || credentials->pid == 0 || !credentials->groups ? -ENODATA : 0;
}

/* The broker does not say which group is the primary one. /proc does, but of whatever has the PID by now,
 * so it may only choose among them. */
static int choose_primary_group(pid_t pid, Identity *identity) {
    CLEANUP(sd_bus_creds_unrefp) sd_bus_creds *process = NULL;
    int r = sd_bus_creds_new_from_pid(&process, pid, SD_BUS_CREDS_EGID);
    if (r < 0 || (r = sd_bus_creds_get_egid(process, &identity->gid)) < 0)
        return r;
    for (size_t i = 0; i < identity->group_count; i++)
        if (identity->groups[i] == identity->gid)
            return 0;
    return -ESTALE;
}

static int identify(Client *client, sd_bus_message *reply, Error *error) {
    Credentials credentials = {.uid = EVERY_USER, .pidfd = -1};
    int r = read_credentials(reply, &credentials);
    if (r >= 0) {
        size_t count = credentials.groups_bytes / sizeof(gid_t);
        client->pid = (pid_t)credentials.pid;
        client->identity =
            (Identity){.uid = credentials.uid, .groups = NEW_ARRAY(gid_t, count), .group_count = count};
        if (credentials.groups)
            memcpy(client->identity.groups, credentials.groups, credentials.groups_bytes);
        r = choose_primary_group(client->pid, &client->identity);
    }
    if (r < 0)
        return error_set(error, EPERM,
                         "cannot learn your user and groups from the system bus (%s); use the socket %s",
                         strerror(-r), client->agent->config.socket);
    client_admit(client, credentials.pidfd);
    return 0;
}

static void serve(Caller *caller, sd_bus_message *message) {
    Error error;
    int r = client_check_admitted(caller->client, sd_bus_message_get_member(message), &error);
    if (r < 0)
        request_fail(caller->client, &(Request){message}, r, &error);
    else
        methods_call(caller->client, (Request){message});
}

static bool is_turned_away(const Caller *caller) {
    return caller->client && caller->client->refusal && caller->client->calls.count == 0;
}

/* Its next call is then judged afresh. */
static void forget(Caller *caller) {
    index_remove(&caller->system->callers, caller);
    caller_free(caller);
}

static int on_credentials(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
    Caller *caller = userdata;
    SystemBus *system = caller->system;
    caller->inquiry = sd_bus_slot_unref(caller->inquiry);
    caller->client = client_new(system->agent);
    caller->client->bus = system->bus;
    caller->client->name = caller->name;
    Error error;
    int r = identify(caller->client, reply, &error);
    for (size_t i = 0; i < caller->held_count; i++) {
        if (r < 0)
            request_fail(caller->client, &(Request){caller->held[i]}, r, &error);
        else
            serve(caller, caller->held[i]);
        sd_bus_message_unref(caller->held[i]);
    }
    caller->held_count = 0;
    if (r < 0 || is_turned_away(caller))
        forget(caller);
    return 1;
}

static int caller_obtain(SystemBus *system, const char *name, Caller **ret) {
    Caller *caller = index_find(&system->callers, &(Caller){.name = (char *)name});
    if (!caller) {
        caller = NEW(Caller);
        *caller = (Caller){system, string_copy(name)};
        int r = sd_bus_call_method_async(system->bus, &caller->inquiry, BROKER, BROKER_PATH, BROKER,
                                         "GetConnectionCredentials", on_credentials, caller, "s", name);
        if (r < 0) {
            caller_free(caller);
            return r;
        }
        index_add(&system->callers, caller);
    }
    *ret = caller;
    return 0;
}

static int on_call(sd_bus_message *message, void *system, sd_bus_error *failure) {
    const char *name = sd_bus_message_get_sender(message) ?: "";
    Caller *caller = index_find(&((SystemBus *)system)->callers, &(Caller){.name = (char *)name});
    if (caller && is_turned_away(caller))
        forget(caller);
    int r = caller_obtain(system, name, &caller);
    if (r < 0)
        return r;
    if (caller->client)
        serve(caller, message);
    else if (caller->held_count < OPEN_CALLS_MAX)
        caller->held[caller->held_count++] = sd_bus_message_ref(message);
    else
        return sd_bus_error_setf(failure, API_ERROR_LIMIT, OPEN_CALLS_REFUSAL, OPEN_CALLS_MAX);
    return 1;
}

static int on_name_gone(sd_bus_message *message, void *userdata, sd_bus_error *unused) {
    SystemBus *system = userdata;
    Caller probe = {};
    /* Anybody can address such a signal to the agent. */
    if (!message_is_from_broker(message) || sd_bus_message_read(message, "s", &probe.name) <= 0)
        return 0;
    Caller *caller = index_find(&system->callers, &probe);
    if (caller) {
        index_remove(&system->callers, caller);
        caller_gone(caller);
    }
    return 0;
}

static void disconnect(SystemBus *system, void (*drop)(void *caller)) {
    index_clear(&system->callers, drop);
    MODULES_CALL(system->agent, system_bus_changed, NULL);
    if (system->bus)
        sd_bus_detach_event(system->bus);
    system->bus = sd_bus_close_unref(system->bus);
}

static int on_retry(sd_event_source *source, uint64_t now, void *system);

static int retry_later(SystemBus *system, const char *cause) {
    if (system->retry_usec == 0)
        log_warning("not on the system bus, and will keep trying: %s", cause);
    disconnect(system, caller_gone);
    system->retry_usec = CLAMP(2 * system->retry_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
    system->retry = sd_event_source_disable_unref(system->retry);
    int r = sd_event_add_time_relative(system->agent->event, &system->retry, CLOCK_MONOTONIC,
                                       (uint64_t)system->retry_usec, RETRY_MIN_USEC, on_retry, system);
    if (r < 0)
        log_errno(r, "cannot try the system bus again");
    return 1;
}

static int on_name_reply(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
    SystemBus *system = userdata;
    const sd_bus_error *failure = sd_bus_message_get_error(reply);
    uint32_t answer = 0;
    if (failure)
        return retry_later(system, failure->message ?: failure->name);
    if (sd_bus_message_read(reply, "u", &answer) < 0 || answer != PRIMARY_OWNER)
        return retry_later(system, "another agent has the name " API_SERVICE);
    system->retry_usec = 0;
    log_info("serving " API_SERVICE " on the system bus");
    return 1;
}

static int on_message(sd_bus_message *message, void *system, sd_bus_error *unused) {
    return message_is_disconnection(message) ? retry_later(system, "the broker closed the connection") : 0;
}

static void join(SystemBus *system) {
    int r = sd_bus_open_system(&system->bus);
    sd_bus *bus = system->bus;
    /* Who sent a descriptor shows only later, so all callers here count as one user. */
    if (r >= 0 && (r = sd_bus_get_fd(bus)) >= 0)
        descriptors_guard(r, EVERY_USER, NULL);
    if (r < 0 || (r = sd_bus_set_close_on_exit(bus, false)) < 0 ||
        (r = sd_bus_add_filter(bus, NULL, on_message, system)) < 0 ||
        (r = sd_bus_add_object_vtable(bus, NULL, API_PATH, API_INTERFACE, system->vtable, system)) < 0 ||
        (r = sd_bus_add_match_async(bus, NULL, NAME_GONE_MATCH, on_name_gone, NULL, system)) < 0 ||
        (r = sd_bus_request_name_async(bus, NULL, API_SERVICE, 0, on_name_reply, system)) < 0 ||
        (r = sd_bus_attach_event(bus, system->agent->event, SD_EVENT_PRIORITY_NORMAL)) < 0)
        retry_later(system, strerror(-r));
    else
        MODULES_CALL(system->agent, system_bus_changed, bus);
}

static int on_retry(sd_event_source *source, uint64_t now, void *system) {
    join(system);
    return 0;
}

SystemBus *system_bus_open(Agent *agent) {
    const Config *config = &agent->config;
    if (config->system_bus == SYSTEM_BUS_NO ||
        (config->system_bus == SYSTEM_BUS_AUTO && !streq(config->socket, SYSTEM_SOCKET)))
        return NULL;
    SystemBus *system = NEW(SystemBus);
    *system =
        (SystemBus){.agent = agent, .vtable = methods_describe(agent, on_call), .callers = {caller_compare}};
    join(system);
    return system;
}

void system_bus_free(SystemBus *system) {
    if (!system)
        return;
    disconnect(system, caller_free);
    sd_event_source_disable_unref(system->retry);
    free(system->vtable);
    free(system);
}
