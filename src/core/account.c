#include "base/memory.h"
#include "core/account_queue.h"
#include "core/internal.h"

#define SEAT_FIRST_USEC (100.0 * USEC_PER_MSEC)
#define SEAT_SMOOTHING 0.25

int account_compare(const void *first, const void *second) {
    const Account *a = first, *b = second;
    return COMPARE(a->user->uid, b->user->uid) ?: strcmp(a->name, b->name);
}

void account_free(void *item) {
    Account *account = item;
    free(account->name);
    free(account);
}

Account account_of_user(User *user) {
    return (Account){user, .weight = 1, .running = {NO_LIMIT, .why = WHY_ACCOUNT},
                     .seat_usec = SEAT_FIRST_USEC};
}

Account *core_find_account(const Core *core, uint32_t uid, const char *name) {
    User *user = core_find_user(core, uid);
    return user ? index_find(&core->accounts, &(Account){user, (char *)name}) : NULL;
}

Account *account_obtain(Core *core, User *user, const char *name) {
    if (!name)
        return &user->accounts.own;
    Account *account = core_find_account(core, user->uid, name);
    if (!account) {
        account = NEW(Account);
        *account = account_of_user(user);
        account->name = string_copy(name);
        index_add(&core->accounts, account);
        list_append(&user->accounts.named, &account->of_user);
    }
    return account;
}

void account_collect(Core *core, Account *account) {
    if (!account->name || account->holders > 0 || !account_terms_are_usual(account_terms(account)))
        return;
    list_remove(&core->dirty_limits, &account->running.dirty);
    list_remove(&account->user->accounts.named, &account->of_user);
    index_remove(&core->accounts, account);
    account_free(account);
}

static void restand(Account *account) {
    account->standing = account->used + account->slots * account->seat_usec / (double)account->weight;
    account_queues_follow(account);
}

/* Slots that no other account could have wanted leave no debt. */
static void accounts_advance(Accounts *accounts, usec_t now) {
    double usec = (double)(now - accounts->at);
    accounts->at = MAX(accounts->at, now);
    if (usec <= 0 || accounts->busy < 2)
        return;
    list_foreach (Account, account, &accounts->seated, seated) {
        account->used += account->slots * usec / (double)account->weight;
        restand(account);
    }
}

void accounts_advance_all(Core *core, usec_t now) {
    if (core->accounts.count == 0)
        return;
    list_foreach (Job, job, &core->started, started) {
        accounts_advance(&job->user->accounts, now);
    }
}

static bool is_busy(const Account *account) {
    return account->jobs[JOB_QUEUED] + account->jobs[JOB_RUNNING] + account->jobs[JOB_FROZEN] > 0;
}

void account_count(const Job *job, JobState from, JobState to, usec_t now) {
    if (job->terms.service)
        return;
    Account *account = job->account;
    Accounts *accounts = &account->user->accounts;
    bool was_busy = is_busy(account);
    if (!state_is_ended(from)) {
        account->jobs[from]--;
        account->hosted[from] -= job->terms.hosted;
    }
    if (!state_is_ended(to)) {
        account->jobs[to]++;
        account->hosted[to] += job->terms.hosted;
    }
    if (is_busy(account) == was_busy)
        return;
    accounts_advance(accounts, now);
    if (was_busy) {
        /* Or a stream of newcomers, each at the level, would starve an account that is above it. */
        accounts->level += MAX(account->used - accounts->level, 0) / (double)accounts->busy--;
        return;
    }
    accounts->busy++;
    account->used = MAX(account->used, accounts->level);
    restand(account);
}

void account_seat(const Job *job, usec_t now) {
    Account *account = job->account;
    Accounts *accounts = &job->user->accounts;
    accounts_advance(accounts, now);
    if (job->progress.seated) {
        account->slots += job->terms.cpus;
        account->used = accounts->level = MAX(account->used, accounts->level);
    } else {
        account->slots -= job->terms.cpus;
        account->seat_usec += SEAT_SMOOTHING * ((double)job_attempt_usec(job, now) - account->seat_usec);
    }
    (account->slots > 0 ? list_append : list_remove)(&accounts->seated, &account->seated);
    restand(account);
}

void core_set_account(Core *core, uint32_t uid, const char *name, AccountTerms terms, usec_t now) {
    Account *account = account_obtain(core, user_obtain(core, uid), name);
    accounts_advance(&account->user->accounts, now);
    account->weight = terms.weight;
    account->running.capacity = terms.running_max;
    limit_mark_dirty(core, &account->running);
    restand(account);
    account_collect(core, account);
}
