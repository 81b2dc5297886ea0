#include "base/cpulist.h"

#include <ctype.h>

#include "base/memory.h"

static const char separators[] = ", \t\n";

/* -1 if there is none. */
static long take_number(const char **text) {
    return isdigit((unsigned char)**text) ? strtol(*text, (char **)text, 10) : -1;
}

int cpulist_parse(const char *text, CpuList *ret, Error *error) {
    CpuList list = {};
    do {
        long first = take_number(&text), last = first;
        if (*text == '-') {
            text++;
            last = take_number(&text);
        }
        if (first < 0 || last < 0 || !strchr(separators, *text))
            return error_set(error, EINVAL, "expected CPU numbers and ranges, such as 0-3,8");
        if (last < first)
            return error_set(error, EINVAL, "the range %ld-%ld runs backwards", first, last);
        if (last >= CPULIST_MAX)
            return error_set(error, EINVAL, "CPU numbers end at %d", CPULIST_MAX - 1);
        for (long cpu = first; cpu <= last; cpu++)
            CPU_SET_S(cpu, sizeof(list.sets), list.sets);
        text += strspn(text, separators);
    } while (*text);
    *ret = list;
    return 0;
}

int cpulist_count(const CpuList *list) {
    return CPU_COUNT_S(sizeof(list->sets), list->sets);
}

bool cpulist_has(const CpuList *list, int cpu) {
    return CPU_ISSET_S(cpu, sizeof(list->sets), list->sets);
}
