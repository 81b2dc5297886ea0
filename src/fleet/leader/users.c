/* Users' names, their numbers in the core, and their caps. */
#include "fleet/leader/internal.h"

typedef struct NumberedUser {
    char *name;
    uint32_t uid;
} NumberedUser;

int users_compare(const void *first, const void *second) {
    return strcmp(((const NumberedUser *)first)->name, ((const NumberedUser *)second)->name);
}

uint32_t leader_uid(Leader *leader, const char *user) {
    Users *users = &leader->users;
    NumberedUser *named = index_find(&users->by_name, &(NumberedUser){(char *)user});
    if (!named) {
        named = NEW(NumberedUser);
        *named = (NumberedUser){string_copy(user), (uint32_t)users->count + 1};
        index_add(&users->by_name, named);
        GROW(users->by_number, users->count);
        users->by_number[users->count++] = named;
    }
    return named->uid;
}

const char *leader_user(const Leader *leader, uint32_t uid) {
    return leader->users.by_number[uid - 1]->name;
}

static Allowance allowance_of(const void *userdata, uint32_t uid) {
    const Leader *leader = userdata;
    const json_t *limits = leader->users.limits;
    const json_t *own = json_object_get(json_object_get(limits, "users"), leader_user(leader, uid))
                            ?: json_object_get(limits, "default");
    return (Allowance){json_clamped(own, "slots", INT32_MAX) ?: NO_LIMIT,
                       json_clamped(own, "memory_bytes", INT64_MAX / 4) ?: NO_LIMIT};
}

void users_set_limits(Leader *leader, json_t *limits) {
    if (json_equal(limits, leader->users.limits))
        return;
    json_decref(leader->users.limits);
    leader->users.limits = json_incref(limits);
    dispatcher_set_allowance(leader->dispatcher, allowance_of, leader);
}

static void numbered_user_free(void *item) {
    free(((NumberedUser *)item)->name);
    free(item);
}

void users_clear(Users *users) {
    index_clear(&users->by_name, numbered_user_free);
    free(users->by_number);
    json_decref(users->limits);
}
