/* Asks the name service about an account, through the helper nigh-groups. */
#pragma once

#include "agent/helpers/helper.h"

/* Tells one version of /etc/passwd and /etc/group from the next. */
typedef struct AccountsStamp {
    int64_t values[8];
} AccountsStamp;

/* Brings it up to date, and returns whether the files have changed. */
bool accounts_stamp_renew(AccountsStamp *stamp);

typedef struct AccountLookup {
    /* With no keeper it is called from a place where no method may run. */
    void (*done)(struct AccountLookup *lookup, bool has_succeeded);
    Helper *helper; /* while it is under way */
    FILE *output;

    /* The last answer. A failure leaves it alone. */
    char *name;        /* NULL if there is no such account */
    Identity identity; /* with the account's groups, and the uid that its name gives, or EVERY_USER */
    bool has_changed;  /* in its groups, from the answer before */
} AccountLookup;

/* By name, or if that is NULL by uid. */
int account_lookup_start(AccountLookup *lookup, Agent *agent, const char *name, uid_t uid);
/* Only once its helper has ended or been freed. */
void account_lookup_clear(AccountLookup *lookup);
