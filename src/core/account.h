/* Accounts divide one user's slots among its customers. Jobs that name none are in the user's own.
 *
 * This is start-time fair queueing: of jobs that are otherwise level, the next is that of the account which
 * has had least slot time for its weight. An event costs the logarithm of the number of accounts. */
#pragma once

#include "base/time.h"
#include "core/limit.h"

#define ACCOUNT_WEIGHT_MAX 10000

typedef struct Job Job;
typedef struct User User;

typedef struct AccountTerms {
    int64_t weight;
    int64_t running_max; /* of started jobs, frozen ones too; NO_LIMIT for no bound */
} AccountTerms;

#define ACCOUNT_TERMS_USUAL ((AccountTerms){1, NO_LIMIT})

/* A named one exists while it has jobs, or terms other than the usual. */
typedef struct Account {
    User *user;
    char *name; /* NULL for the user's own */
    int64_t weight;
    Limit running;
    size_t jobs[3];   /* queued, running and frozen */
    size_t hosted[3]; /* those of them that are a fleet's */
    size_t holders;   /* the jobs that point to it, ended ones included */
    uint32_t slots;
    double used;      /* slots × microseconds ÷ weight */
    double seat_usec; /* for how long its jobs have lately kept their slots */
    double standing;  /* `used`, once its present jobs have had that long */
    List parts;       /* of queues */
    Link of_user, seated;
} Account;

/* One user's. */
typedef struct Accounts {
    Account own;
    List named, seated;
    size_t busy;  /* those with unfinished jobs */
    double level; /* of `used`: nobody is owed anything from before it */
    usec_t at;
} Accounts;

static inline bool account_terms_are_usual(AccountTerms terms) {
    return terms.weight == 1 && terms.running_max == NO_LIMIT;
}

static inline AccountTerms account_terms(const Account *account) {
    return (AccountTerms){account->weight, account->running.capacity};
}
