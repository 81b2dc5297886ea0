#include "agent/access/owners.h"

#include "agent/access/account_lookup.h"
#include "agent/access/tokens.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "store/owners.h"

/* A change of the local files is seen at once. This is for directory servers. */
#define FRESH_USEC (30 * USEC_PER_SEC)
#define RETRY_USEC USEC_PER_SEC
/* How long an answer stands in for lookups that fail. */
#define USABLE_USEC (5 * USEC_PER_MINUTE)

typedef struct Owners {
    List all;
} Owners;

typedef struct Owner {
    AccountLookup account;
    Agent *agent;
    uid_t uid;
    usec_t known_until, usable_until;
    AccountsStamp stamp;
    List calls;
    size_t needs; /* see owner_set_needed() */
    Link link;
} Owner;

static void owners_free(Agent *agent) {
    const Owners *owners = agent->owners;
    list_foreach (Owner, owner, &owners->all, link) {
        account_lookup_clear(&owner->account);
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
    *owner = (Owner){.agent = agent, .uid = uid};
    list_append(&agent->owners->all, &owner->link);
    return owner;
}

static bool has_group(const Identity *identity, gid_t gid) {
    for (size_t i = 0; i < identity->group_count; i++)
        if (identity->groups[i] == gid)
            return true;
    return identity->gid == gid;
}

static void remember(const Owner *owner) {
    Store *store = owner->agent->store;
    CLEANUP(freep) char *earlier = store_owner_account(store, owner->uid);
    if (earlier && !streq(earlier, owner->account.name)) {
        log_warning("user %u was %s and is now %s, so their tokens are revoked", owner->uid, earlier,
                    owner->account.name);
        tokens_revoke_all(owner->agent, owner->uid);
    }
    if (!earlier || !streq(earlier, owner->account.name))
        store_put_owner(store, owner->uid, owner->account.name);
    /* The next answer would repeat the above, but may already lack one of these. */
    store_redo_begin(store);
    for (size_t i = 0; i < owner->account.identity.group_count; i++)
        if (!store_was_member(store, owner->uid, owner->account.identity.groups[i]))
            store_put_member(store, owner->uid, owner->account.identity.groups[i]);
    store_redo_end(store);
}

static void on_answer(AccountLookup *lookup, bool succeeded) {
    Owner *owner = (Owner *)lookup;
    owner->known_until = agent_now() + (succeeded ? FRESH_USEC : RETRY_USEC);
    if (succeeded)
        owner->usable_until = agent_now() + USABLE_USEC;
    else
        log_warning("cannot look up the account and groups of user %u", owner->uid);
    if (succeeded && owner->account.name)
        remember(owner);
    /* A keeper that has gone reports its helpers from a place where no method may run. */
    if (!owner->agent->keeper) {
        calls_fail(&owner->calls, -EIO, &(Error){"the keeper has gone; try again"});
        return;
    }
    MODULES_CALL(owner->agent, owner_known, owner->uid, succeeded && lookup->has_changed);
    calls_resume(&owner->calls);
}

bool owner_is_known(Agent *agent, uid_t uid) {
    if (is_exempt(uid))
        return true;
    Owner *owner = owner_obtain(agent, uid);
    if (owner->account.helper)
        return false;
    if (accounts_stamp_renew(&owner->stamp))
        owner->known_until = owner->usable_until = 0;
    owner->account.done = on_answer;
    return agent_now() < owner->known_until || account_lookup_start(&owner->account, agent, NULL, uid) < 0;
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
    if (owner->account.name && has_group(&owner->account.identity, gid))
        return false;
    return (present && !has_group(present, gid)) ||
           (owner->account.name && (is_unchecked || store_was_member(owner->agent->store, owner->uid, gid)));
}

int owner_narrow(Agent *agent, Identity *identity, bool is_unchecked, const Identity *present, Error *error) {
    if (is_exempt(identity->uid))
        return 0;
    const Owner *owner = owner_obtain(agent, identity->uid);
    if (owner->account.helper)
        return error_set(error, EAGAIN, "waiting for the account and groups of user %u", owner->uid);
    if (agent_now() >= owner->usable_until)
        return error_set(error, EIO, "cannot look up the account and groups of user %u; try again",
                         owner->uid);
    CLEANUP(freep) char *earlier = owner->account.name ? NULL : store_owner_account(agent->store, owner->uid);
    if (earlier)
        return error_set(error, EPERM, "the account of user %u is gone", owner->uid);
    size_t kept = 0;
    for (size_t i = 0; i < identity->group_count; i++)
        if (!is_lost(owner, identity->groups[i], is_unchecked, present))
            identity->groups[kept++] = identity->groups[i];
    identity->group_count = kept;
    if (is_lost(owner, identity->gid, is_unchecked, present))
        identity->gid = owner->account.name || !present ? owner->account.identity.gid : present->gid;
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
