/* The terms that users have set for their accounts. */
#pragma once

#include "store/store.h"

/* One with the usual terms takes no row. */
void store_put_account(Store *store, uid_t uid, const char *name, AccountTerms terms);
int store_visit_accounts(Store *store,
                         void (*visit)(uid_t uid, const char *name, AccountTerms terms, void *userdata),
                         void *userdata);
