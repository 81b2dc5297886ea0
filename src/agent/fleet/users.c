#include "agent/fleet/users.h"

#include "agent/access/account_lookup.h"
#include "agent/fleet/link.h"
#include "agent/state/module.h"
#include "base/index.h"
#include "base/log.h"

/* A change of the local files is seen at once. These ages of an answer are for directory servers. */
#define FRESH_USEC (10 * USEC_PER_SEC)      /* after it, a use has it renewed in the background */
#define USABLE_USEC (30 * USEC_PER_SEC)     /* after it, a use waits for that */
#define STAND_IN_USEC (5 * USEC_PER_MINUTE) /* unless lookups fail */
#define RETRY_USEC USEC_PER_SEC

#define ENTRIES_MAX ((size_t)4096)
#define LOOKUPS_MAX 8

typedef struct FleetUsers {
    Index index;
    List by_use; /* the least recent first */
    List wanted; /* those that wait for room among the lookups */
    size_t lookup_count;
    AccountsStamp stamp;
    uint64_t version; /* of the local files */
    List calls;
    bool has_news;
} FleetUsers;

typedef struct Entry {
    AccountLookup lookup;
    Agent *agent;
    char *name; /* NULL if it is by uid */
    uid_t uid;
    bool has_answer, has_failed;
    uint64_t version, asked_version;
    usec_t answered_at, retry_at;
    Link of_use, of_wanted;
} Entry;

static int compare_entries(const void *a, const void *b) {
    const Entry *x = a, *y = b;
    return strcmp(x->name ?: "", y->name ?: "") ?: (x->uid > y->uid) - (x->uid < y->uid);
}

static void entry_free(Entry *entry) {
    FleetUsers *self = entry->agent->fleet_users;
    index_remove(&self->index, entry);
    list_remove(&self->by_use, &entry->of_use);
    list_remove(&self->wanted, &entry->of_wanted);
    account_lookup_clear(&entry->lookup);
    free(entry->name);
    free(entry);
}

static const char *host_name(const Agent *agent) {
    const Membership *membership = fleet_membership(agent);
    return membership ? membership->host : "this host";
}

static void note_outcome(Entry *entry, bool has_succeeded) {
    if (!has_succeeded && !entry->has_failed)
        log_warning("cannot look up a user for the fleet: the name service has failed");
    entry->agent->fleet_users->has_news = true;
    entry->has_failed = !has_succeeded;
    entry->retry_at = has_succeeded ? 0 : agent_now() + RETRY_USEC;
    if (!has_succeeded)
        return;
    entry->has_answer = true;
    entry->answered_at = agent_now();
    entry->version = entry->asked_version;
}

static void on_answer(AccountLookup *lookup, bool has_succeeded) {
    Entry *entry = (Entry *)lookup;
    entry->agent->fleet_users->lookup_count--;
    note_outcome(entry, has_succeeded);
}

static void start_lookups(Agent *agent) {
    FleetUsers *self = agent->fleet_users;
    while (self->wanted.count > 0 && self->lookup_count < LOOKUPS_MAX) {
        Entry *entry = list_first(&self->wanted, Entry, of_wanted);
        list_remove(&self->wanted, &entry->of_wanted);
        entry->asked_version = self->version;
        if (account_lookup_start(&entry->lookup, agent, entry->name, entry->uid) >= 0)
            self->lookup_count++;
        else
            note_outcome(entry, false);
    }
}

/* NULL if one pass of the loop has asked for far too many. They are trimmed only between passes. */
static Entry *entry_obtain(Agent *agent, const char *name, uid_t uid) {
    FleetUsers *self = agent->fleet_users;
    self->index.compare = compare_entries;
    Entry *entry = index_find(&self->index, &(Entry){.name = (char *)name, .uid = uid});
    if (!entry && self->index.count >= 2 * ENTRIES_MAX)
        return NULL;
    if (!entry) {
        entry = NEW(Entry);
        *entry = (Entry){{on_answer}, agent, string_copy(name), uid};
        index_add(&self->index, entry);
    }
    list_remove(&self->by_use, &entry->of_use);
    list_append(&self->by_use, &entry->of_use);
    return entry;
}

static int look_up(Agent *agent, const char *name, uid_t uid, const AccountLookup **ret, Error *error) {
    FleetUsers *self = agent->fleet_users;
    Entry *entry = entry_obtain(agent, name, uid);
    if (!entry)
        return error_set(error, EIO, "%s is looking up too many users; try again", host_name(agent));
    self->version += accounts_stamp_renew(&self->stamp);
    usec_t now = agent_now();
    usec_t age = entry->has_answer && entry->version == self->version ? now - entry->answered_at : USEC_NEVER;
    if (age >= FRESH_USEC && !entry->lookup.helper && now >= entry->retry_at) {
        list_append(&self->wanted, &entry->of_wanted);
        start_lookups(agent);
    }
    *ret = &entry->lookup;
    if (age < (entry->has_failed ? STAND_IN_USEC : USABLE_USEC))
        return 1;
    if (entry->lookup.helper || list_contains(&self->wanted, &entry->of_wanted))
        return 0;
    return name ? error_set(error, EIO, "%s cannot look up the user %s; try again", host_name(agent), name)
                : error_set(error, EIO, "%s cannot look up user %u; try again", host_name(agent), uid);
}

/* It has to fit in JSON, in a seal and in a message. */
static bool can_travel(const char *name) {
    for (const char *next = name; *next; next++)
        if ((unsigned char)*next < ' ' || *next == '\x7f')
            return false;
    json_auto_t *as_utf8 = json_string(name);
    return as_utf8 && *name && strlen(name) <= FLEET_USER_NAME_MAX;
}

int fleet_user_name(Agent *agent, uid_t uid, const char **ret, Error *error) {
    const AccountLookup *account = NULL;
    int r = look_up(agent, NULL, uid, &account, error);
    if (r <= 0)
        return r;
    if (!account->name || !can_travel(account->name))
        return error_set(error, ENOENT, "user %u has no name on %s, and a fleet knows its users by name", uid,
                         host_name(agent));
    if (account->identity.uid != uid)
        return error_set(error, ENOENT, "user %u is called %s on %s, but that name belongs to another uid",
                         uid, account->name, host_name(agent));
    *ret = account->name;
    return 1;
}

int fleet_users_await(Call *call) {
    return call_postpone(call, &call->agent->fleet_users->calls);
}

int fleet_caller_name(Call *call, const char **ret, Error *error) {
    return fleet_user_name(call->agent, call->client->identity.uid, ret, error) ?: fleet_users_await(call);
}

int fleet_user_find(Agent *agent, const char *name, const Identity **ret, Error *error) {
    if (!can_travel(name))
        return error_set(error, ENOENT, "no user can have that name");
    const AccountLookup *account = NULL;
    int r = look_up(agent, name, 0, &account, error);
    if (r <= 0)
        return r;
    /* Some directories ignore letter case, but on another host Ann and ann can be two people. */
    if (!account->name || !streq(account->name, name) || account->identity.uid == EVERY_USER)
        return error_set(error, ENOENT, "there is no user %s on %s", name, host_name(agent));
    *ret = &account->identity;
    return 1;
}

int fleet_check_uid(const Agent *agent, uid_t uid, Error *error) {
    const char *host = host_name(agent);
    if (geteuid() != 0 && uid != geteuid())
        return error_set(error, EPERM, "the agent on %s is personal, and serves only user %u", host,
                         geteuid());
    if (uid == 0 && !agent->config.fleet_root)
        return error_set(error, EPERM, "root's jobs neither leave %s nor come to it without fleet-root = yes",
                         host);
    if (clients_reserve_uid(agent, uid))
        return error_set(error, EPERM, "user %u on %s is an account of nigh's own, and can have no jobs", uid,
                         host);
    return 0;
}

int fleet_user_admit(Agent *agent, const char *name, const Identity **ret, Error *error) {
    const Identity *identity = NULL;
    int r = fleet_user_find(agent, name, &identity, error);
    if (r <= 0)
        return r == -ENOENT ? -EPERM : r;
    if ((r = fleet_check_uid(agent, identity->uid, error)) < 0)
        return r;
    if (!clients_admit_identity(agent, identity))
        return error_set(error, EPERM, "the user %s is not in the group %s on %s", name,
                         agent->config.group ?: DEFAULT_GROUP, host_name(agent));
    *ret = identity;
    return 1;
}

static void users_advance(Agent *agent, usec_t now) {
    FleetUsers *self = agent->fleet_users;
    if (!self->has_news)
        return;
    self->has_news = false;
    start_lookups(agent);
    MODULES_CALL(agent, fleet_users_known, now);
    calls_resume(&self->calls);
    list_foreach (Entry, entry, &self->by_use, of_use) {
        if (self->index.count <= ENTRIES_MAX)
            break;
        if (!entry->lookup.helper)
            entry_free(entry);
    }
}

static usec_t users_proceed(Agent *agent, usec_t now) {
    return agent->fleet_users->has_news ? 0 : USEC_NEVER;
}

static void users_free(Agent *agent) {
    list_foreach (Entry, entry, &agent->fleet_users->by_use, of_use) {
        entry_free(entry);
    }
}

const Module fleet_users_module = {
    .state = {offsetof(Agent, fleet_users), sizeof(FleetUsers)},
    .advance = users_advance,
    .proceed = users_proceed,
    .free = users_free,
};
