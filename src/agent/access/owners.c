#include "agent/access/owners.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "agent/access/tokens.h"
#include "agent/helpers/helper.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "base/paths.h"
#include "store/owners.h"

/* A change of the local files is seen at once. This is for directory servers. */
#define FRESH_USEC (30 * USEC_PER_SEC)
#define RETRY_USEC USEC_PER_SEC
#define LOOKUP_USEC (20 * USEC_PER_SEC)
/* How long an answer stands in for lookups that fail. */
#define USABLE_USEC (5 * USEC_PER_MINUTE)

typedef struct Owners {
    List all;
} Owners;

/* Tells one version of /etc/passwd and /etc/group from the next. */
typedef struct Stamp {
    int64_t values[8];
} Stamp;

typedef struct Owner {
    Agent *agent;
    uid_t uid;
    usec_t known_until, usable_until;
    Stamp stamp;
    char *account;   /* NULL if there is none */
    Identity listed; /* the account's groups */
    Helper *helper;
    FILE *answer;
    List calls;
    size_t needs; /* see owner_set_needed() */
    Link link;
} Owner;

static void owners_free(Agent *agent) {
    const Owners *owners = agent->owners;
    list_foreach (Owner, owner, &owners->all, link) {
        fclosep(&owner->answer);
        free(owner->account);
        free(owner->listed.groups);
        free(owner);
    }
}

static bool is_exempt(uid_t uid) {
    return uid == 0 || uid == geteuid();
}

static Owner *owner_find(const Agent *agent, uid_t uid) {
    list_foreach (Owner, owner, &agent->owners->all, link) {
        if (owner->uid == uid)
            return owner;
    }
    return NULL;
}

static Owner *owner_obtain(Agent *agent, uid_t uid) {
    Owner *owner = owner_find(agent, uid);
    if (owner)
        return owner;
    owner = NEW(Owner);
    *owner = (Owner){agent, uid};
    list_append(&agent->owners->all, &owner->link);
    return owner;
}

static Stamp take_stamp(void) {
    Stamp stamp;
    int64_t *next = stamp.values;
    for (const char *const *path = STRINGS("/etc/passwd", "/etc/group"); *path; path++) {
        struct stat status = {};
        stat(*path, &status);
        *next++ = (int64_t)status.st_ino;
        *next++ = status.st_size;
        *next++ = status.st_ctim.tv_sec;
        *next++ = status.st_ctim.tv_nsec;
    }
    return stamp;
}

static bool has_group(const Identity *identity, gid_t gid) {
    for (size_t i = 0; i < identity->group_count; i++)
        if (identity->groups[i] == gid)
            return true;
    return identity->gid == gid;
}

static bool is_same(const Identity *a, const Identity *b) {
    return a->gid == b->gid && a->group_count == b->group_count &&
           (a->group_count == 0 || memcmp(a->groups, b->groups, a->group_count * sizeof(gid_t)) == 0);
}

/* Returns whether the groups have changed. */
static bool read_answer(Owner *owner) {
    CLEANUP(freep) char *name = NULL, *groups = NULL;
    Identity listed = {owner->uid, (gid_t)-1};
    rewind(owner->answer);
    if (getline(&name, &(size_t){0}, owner->answer) > 0 && getline(&groups, &(size_t){0}, owner->answer) > 0)
        for (char *next = groups; *next && *next != '\n';) {
            GROW(listed.groups, listed.group_count);
            listed.groups[listed.group_count++] = (gid_t)strtoul(next, &next, 10);
            listed.gid = listed.groups[0];
            next += *next != '\0';
        }
    free(owner->account);
    owner->account = listed.group_count > 0 ? must(strndup(name, strcspn(name, "\n"))) : NULL;
    bool changed = owner->account ? !is_same(&listed, &owner->listed) : owner->listed.group_count > 0;
    free(owner->listed.groups);
    owner->listed = listed;
    return changed;
}

static void remember(const Owner *owner) {
    Store *store = owner->agent->store;
    CLEANUP(freep) char *earlier = store_owner_account(store, owner->uid);
    if (earlier && !streq(earlier, owner->account)) {
        log_warning("user %u was %s and is now %s, so their tokens are revoked", owner->uid, earlier,
                    owner->account);
        tokens_revoke_all(owner->agent, owner->uid);
    }
    if (!earlier || !streq(earlier, owner->account))
        store_put_owner(store, owner->uid, owner->account);
    /* The next answer would repeat the above, but may already lack one of these. */
    store_redo_begin(store);
    for (size_t i = 0; i < owner->listed.group_count; i++)
        if (!store_was_member(store, owner->uid, owner->listed.groups[i]))
            store_put_member(store, owner->uid, owner->listed.groups[i]);
    store_redo_end(store);
}

static void on_answer(void *userdata, const AttemptEnd *end) {
    Owner *owner = userdata;
    bool succeeded = attempt_succeeded(end);
    bool changed = succeeded && read_answer(owner);
    fclose(TAKE(owner->answer));
    owner->helper = NULL;
    owner->known_until = agent_now() + (succeeded ? FRESH_USEC : RETRY_USEC);
    if (succeeded)
        owner->usable_until = agent_now() + USABLE_USEC;
    else
        log_warning("cannot look up the account and groups of user %u", owner->uid);
    if (succeeded && owner->account)
        remember(owner);
    /* A keeper that has gone reports its helpers from a place where no method may run. */
    if (!owner->agent->keeper) {
        calls_fail(&owner->calls, -EIO, &(Error){"the keeper has gone; try again"});
        return;
    }
    MODULES_CALL(owner->agent, owner_known, owner->uid, changed);
    calls_resume(&owner->calls);
}

static int ask(Owner *owner) {
    int fd = memfd_create("groups", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    CLEANUP(fclosep) FILE *answer = must(fdopen(fd, "r"));
    CLEANUP(freep) char *program = path_beside_program("nigh-groups"), *uid = string_format("%u", owner->uid);
    /* The name service's libraries get what they would have got in the agent. */
    Origin origin = {{environ, 0}, "/", 077};
    while (environ[origin.environment.count])
        origin.environment.count++;
    int r = helper_start(owner->agent,
                         &(HelperRequest){.identity = &(Identity){geteuid(), getegid()},
                                          .origin = &origin,
                                          .argv = {(char *[]){program, uid, NULL}, 2},
                                          .stdio = (int[]){STDERR_FILENO, fd, STDERR_FILENO},
                                          .timeout_usec = LOOKUP_USEC,
                                          .done = on_answer,
                                          .userdata = owner,
                                          .is_bounded = true},
                         &owner->helper);
    if (r >= 0)
        owner->answer = TAKE(answer);
    return r;
}

bool owner_is_known(Agent *agent, uid_t uid) {
    if (is_exempt(uid))
        return true;
    Owner *owner = owner_obtain(agent, uid);
    if (owner->helper)
        return false;
    Stamp stamp = take_stamp();
    if (memcmp(&stamp, &owner->stamp, sizeof(stamp)) != 0)
        owner->known_until = owner->usable_until = 0;
    owner->stamp = stamp;
    return agent_now() < owner->known_until || ask(owner) < 0;
}

int owner_await(Call *call, uid_t uid) {
    return call_postpone(call, &owner_obtain(call->agent, uid)->calls);
}

void owner_set_needed(Agent *agent, uid_t uid, bool is_needed) {
    Owner *owner = owner_obtain(agent, uid);
    owner->needs = is_needed ? owner->needs + 1 : owner->needs - 1;
}

bool owner_is_needed(Agent *agent, uid_t uid) {
    const Owner *owner = owner_find(agent, uid);
    return owner && owner->needs > 0;
}

static bool is_lost(const Owner *owner, gid_t gid, bool is_unchecked, const Identity *present) {
    if (owner->account && has_group(&owner->listed, gid))
        return false;
    return (present && !has_group(present, gid)) ||
           (owner->account && (is_unchecked || store_was_member(owner->agent->store, owner->uid, gid)));
}

int owner_narrow(Agent *agent, Identity *identity, bool is_unchecked, const Identity *present, Error *error) {
    if (is_exempt(identity->uid))
        return 0;
    const Owner *owner = owner_obtain(agent, identity->uid);
    if (owner->helper)
        return error_set(error, EAGAIN, "waiting for the account and groups of user %u", owner->uid);
    if (agent_now() >= owner->usable_until)
        return error_set(error, EIO, "cannot look up the account and groups of user %u; try again",
                         owner->uid);
    CLEANUP(freep) char *earlier = owner->account ? NULL : store_owner_account(agent->store, owner->uid);
    if (earlier)
        return error_set(error, EPERM, "the account of user %u is gone", owner->uid);
    size_t kept = 0;
    for (size_t i = 0; i < identity->group_count; i++)
        if (!is_lost(owner, identity->groups[i], is_unchecked, present))
            identity->groups[kept++] = identity->groups[i];
    identity->group_count = kept;
    if (is_lost(owner, identity->gid, is_unchecked, present))
        identity->gid = owner->account || !present ? owner->listed.gid : present->gid;
    if (!clients_admit_identity(agent, identity))
        return error_set(error, EPERM, "user %u has left the group that may use this agent", owner->uid);
    return 0;
}

int owner_check(const Call *call, Error *error) {
    Identity identity = call->client->identity;
    CLEANUP(freep) gid_t *groups = NEW_ARRAY(gid_t, identity.group_count);
    for (size_t i = 0; i < identity.group_count; i++)
        groups[i] = identity.groups[i];
    identity.groups = groups;
    return owner_narrow(call->agent, &identity, false, NULL, error);
}

const Module owners_module = {
    .state = {offsetof(Agent, owners), sizeof(Owners)},
    .free = owners_free,
};
