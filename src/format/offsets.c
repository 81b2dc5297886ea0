#include "format/offsets.h"

#include <stdio.h>
#include <stdlib.h>

#define EAST_MAX ((time_t)25 * 3600)

int offsets_parse(const char *text, Offsets *ret) {
    Offsets offsets = {};
    for (time_t last = -1; *text; offsets.count++) {
        char *middle, *end;
        time_t since = strtoll(text, &middle, 10), east = strtoll(middle, &end, 10);
        if (middle == text || end == middle || *end != '\n' || offsets.count == OFFSETS_MAX ||
            since <= last || since >= YEAR_10000_SEC || east < -EAST_MAX || east > EAST_MAX)
            return -EBADMSG;
        offsets.items[offsets.count] = (Offset){since, east};
        last = since;
        text = end + 1;
    }
    if (offsets.count == 0)
        return -EBADMSG;
    *ret = offsets;
    return 0;
}

ShortText offsets_format(const Offsets *offsets, time_t utc) {
    size_t i = offsets->count - 1;
    while (i > 0 && offsets->items[i].since > utc)
        i--;
    time_t east = offsets->items[i].east;
    int minutes = (int)labs(east) / 60;
    struct tm local = {};
    gmtime_r(&(time_t){utc + east}, &local);
    ShortText result = {};
    size_t length = strftime(result.text, sizeof(result.text), "%a %F %R", &local);
    snprintf(result.text + length, sizeof(result.text) - length, " %c%02d:%02d", east < 0 ? '-' : '+',
             minutes / 60, minutes % 60);
    return result;
}
