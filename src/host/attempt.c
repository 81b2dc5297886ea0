#include "host/attempt.h"

#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"

int attempt_id_compare(const void *a, const void *b) {
    const AttemptId *left = a, *right = b;
    return COMPARE(left->job, right->job) ?: COMPARE(left->number, right->number);
}

AttemptName attempt_name(AttemptId id) {
    AttemptName name;
    snprintf(name.text, sizeof(name.text), "%" PRIu64 ".%" PRIu32, id.job, id.number);
    return name;
}

int attempt_name_parse(const char *text, AttemptId *ret) {
    char *end;
    AttemptId id = {.job = strtoull(text, &end, 10)};
    if (*end != '.')
        return -EINVAL;
    id.number = (uint32_t)strtoul(end + 1, NULL, 10);
    if (!streq(text, attempt_name(id).text))
        return -EINVAL;
    *ret = id;
    return 0;
}

bool attempt_lacked_memory(const AttemptEnd *end) {
    return end->out_of_memory && !end->memory_is_own_affair;
}

bool attempt_succeeded(const AttemptEnd *end) {
    return end->ending == ENDING_EXITED && end->code == 0 && !end->stopped && !end->strays_were_busy &&
           !attempt_lacked_memory(end);
}
