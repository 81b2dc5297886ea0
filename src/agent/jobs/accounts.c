/* SetAccount and ListAccounts. An account is its Unix user's own, like a subject. */
#include "store/accounts.h"
#include "agent/fleet/stamps.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "format/spec.h"

/* That a user may have before no more can be given terms. */
#define ACCOUNTS_MAX 100000

static json_t *account_to_json(const Account *account) {
    AccountTerms terms = account_terms(account);
    json_t *object = must(json_object());
    json_put_bytes(object, "name", account->name);
    json_object_update_new(
        object, json_pack("{s:I, s:I, s:o}", "uid", (json_int_t)account->user->uid, "weight",
                          (json_int_t)terms.weight, "running_max",
                          terms.running_max == NO_LIMIT ? json_null() : json_integer(terms.running_max)));
    for (JobState state = JOB_QUEUED; !state_is_ended(state); state++)
        json_object_set_new(object, job_state_names[state],
                            json_integer((json_int_t)(account->jobs[state] - account->hosted[state])));
    return object;
}

/* The call's userdata is the account's name. */
static json_t *answer_set(Call *call) {
    char *name = call->userdata;
    const Account *account = core_find_account(call->agent->core, call->uid, name);
    return account_to_json(account ?: &(Account){&(User){call->uid}, name, 1, {NO_LIMIT}});
}

static int read_terms(const json_t *request, AccountTerms *terms, Error *error) {
    int r = json_get_integer(request, "weight", 1, ACCOUNT_WEIGHT_MAX, &terms->weight, error);
    if (r >= 0)
        r = json_get_integer(request, "running_max", 1, INT32_MAX, &terms->running_max, error);
    if (json_is_null(json_object_get(request, "running_max")))
        terms->running_max = NO_LIMIT;
    return r;
}

static int method_set_account(Call *call, const json_t *request, Error *error) {
    Core *core = call->agent->core;
    CLEANUP(freep) char *name = NULL;
    call->uid = call->client->identity.uid;
    int r = json_get_bytes(request, "name", &name, error);
    if (r < 0)
        return r;
    if (label_check(name ?: "", error) < 0)
        return error_prefix(error, -EINVAL, "name");
    const Account *account = core_find_account(core, call->uid, name);
    AccountTerms terms = account ? account_terms(account) : ACCOUNT_TERMS_USUAL;
    if ((r = read_terms(request, &terms, error)) < 0)
        return r;
    const User *user = core_find_user(core, call->uid);
    if (user && user->accounts.named.count >= ACCOUNTS_MAX && !account_terms_are_usual(terms) &&
        (!account || account_terms_are_usual(account_terms(account))))
        return error_set(error, EDQUOT, "you may have %d accounts; set some back to weight 1 and no cap",
                         ACCOUNTS_MAX);
    store_redo_begin(call->agent->store);
    store_put_account(call->agent->store, call->uid, name, terms);
    store_redo_end(call->agent->store);
    core_set_account(core, call->uid, name, terms, agent_now());
    stamps_note_key(call->agent, call->uid, name, SHARED_ACCOUNT, !account_terms_are_usual(terms));
    call_set_userdata(call, TAKE(name), free);
    return call_reply_when_applied(call, answer_set);
}

typedef struct Listing {
    const Client *client;
    json_t *accounts;
} Listing;

static void list_account(void *item, void *userdata) {
    const Account *account = item;
    const Listing *listing = userdata;
    if (client_may_see(listing->client, account->user->uid))
        json_array_append_new(listing->accounts, account_to_json(account));
}

static int method_list_accounts(Call *call, const json_t *request, Error *error) {
    Listing listing = {call->client, must(json_array())};
    index_visit(&call->agent->core->accounts, list_account, &listing);
    return call_reply(call, json_pack("{s:o}", "accounts", listing.accounts));
}

static void restore_account(uid_t uid, const char *name, AccountTerms terms, void *agent) {
    core_set_account(((Agent *)agent)->core, uid, name, terms, agent_now());
}

static int accounts_restore(Agent *agent, Error *error) {
    return store_visit_accounts(agent->store, restore_account, agent) < 0
               ? store_read_error(agent->store, error)
               : 0;
}

static const Method methods[] = {
    {"SetAccount", method_set_account, STRINGS("name", "weight", "running_max"), .writes = true},
    {"ListAccounts", method_list_accounts, STRINGS(NULL)},
    {},
};

const Module accounts_module = {
    .methods = methods,
    .restore = accounts_restore,
};
