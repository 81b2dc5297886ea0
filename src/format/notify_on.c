#include "format/notify_on.h"

#include "base/memory.h"
#include "base/text.h"
#include "format/units.h"

/* In the order of their bits. */
static const char *const names[] = {"ready", "late", "failed", "end", NULL};

static int parse(const char *text, unsigned *events, Error *error) {
    CLEANUP(freep) char *copy = string_copy(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        CLEANUP(freep) char *name = text_trimmed(item, strlen(item));
        int bit;
        if (parse_choice(name, names, &bit, error) < 0)
            return -EINVAL;
        *events |= 1U << bit;
    }
    return 0;
}

int notify_on_check(const char *text, Error *error) {
    return parse(text, &(unsigned){0}, error);
}

unsigned notify_on_events(const char *text) {
    unsigned events = 0;
    return text && parse(text, &events, &(Error){}) >= 0 ? events : NOTIFY_ON_READY | NOTIFY_ON_LATE;
}
