/* What the host's user database has ever said of the users who have tokens or templates. */
#pragma once

#include "store/store.h"

/* NULL if the user was never seen to have an account. The caller frees it. */
char *store_owner_account(Store *store, uid_t uid);
/* Also forgets the groups of the uid's earlier account. */
void store_put_owner(Store *store, uid_t uid, const char *account);
bool store_was_member(Store *store, uid_t uid, gid_t gid);
void store_put_member(Store *store, uid_t uid, gid_t gid);
