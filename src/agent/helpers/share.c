#include "agent/helpers/share.h"

#include <inttypes.h>

#define CPUS "NIGH_CPUS="
#define THREADS "OMP_NUM_THREADS="
/* Has the value of THREADS, where that is nigh's. */
#define THREADS_MARK "NIGH_OMP_NUM_THREADS="

static bool begins(const char *variable, const char *start) {
    return *variable == *start && strncmp(variable, start, strlen(start)) == 0;
}

/* A variable's last setting wins. */
static const char *value_of(const Strv *variables, const char *start) {
    for (size_t i = variables->count; i-- > 0;)
        if (begins(variables->items[i], start))
            return variables->items[i] + strlen(start);
    return NULL;
}

void share_drop_inherited(Strv *environment) {
    const char *mark = value_of(environment, THREADS_MARK);
    bool drops_threads = mark && streq(mark, value_of(environment, THREADS) ?: "");
    size_t kept = 0;
    for (size_t i = 0; i < environment->count; i++) {
        char *variable = TAKE(environment->items[i]);
        if (begins(variable, CPUS) || begins(variable, THREADS_MARK) || begins(variable, "NIGH_RESOURCE_") ||
            (drops_threads && begins(variable, THREADS)))
            free(variable);
        else
            environment->items[kept++] = variable;
    }
    environment->count = kept;
}

void share_add_cpus(Launch *launch, uint32_t slots) {
    Strv *env = &launch->spec.env;
    /* It takes no slot. */
    if (launch->spec.service)
        return;
    strv_push_owned(env, string_format(CPUS "%" PRIu32, slots));
    if (!launch->spec.has_cpus || value_of(env, THREADS) || value_of(&launch->origin.environment, THREADS))
        return;
    strv_push_owned(env, string_format(THREADS "%" PRIu32, slots));
    strv_push_owned(env, string_format(THREADS_MARK "%" PRIu32, slots));
}
