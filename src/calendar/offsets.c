#include "calendar/offsets.h"

#include <ctype.h>
#include <stdio.h>

#include "base/memory.h"
#include "calendar/known_zone.h"
#include "format/offsets.h"

#define DAYS_BEFORE 400
#define DAYS_AHEAD 3700

/* The C library takes whatever it cannot read for UTC, and says nothing. */
static bool is_good_variable(const char *value) {
    value += *value == ':';
    CLEANUP(freep) char *path = string_format("%s%s", *value == '/' ? "" : ZONE_FOLDER "/", value);
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    char magic[4];
    if (file && fread(magic, sizeof(magic), 1, file) == 1 && memcmp(magic, "TZif", sizeof(magic)) == 0)
        return true;
    if (*value == '\0' || streq(value, "UTC") || streq(value, "GMT"))
        return true;
    /* A rule, such as CET-1CEST or <+03>-3. */
    const char *rest = value;
    while (isalpha((unsigned char)*rest))
        rest++;
    if (*value == '<' && strchr(value, '>'))
        rest = strchr(value, '>') + 1;
    return rest - value >= 3 && isdigit((unsigned char)rest[*rest == '+' || *rest == '-']);
}

/* The first second of that day whose offset is not the one that it began with. */
static time_t find_change(KnownZone *zone, time_t day) {
    time_t low = day, high = day + SEC_PER_DAY, east = known_zone_offset(zone, day);
    while (high - low > 1) {
        time_t middle = low + (high - low) / 2;
        *(known_zone_offset(zone, middle) == east ? &low : &high) = middle;
    }
    return high;
}

static void print_table(KnownZone *zone) {
    time_t now = time(NULL), day = MAX(now - DAYS_BEFORE * SEC_PER_DAY, 0),
           east = known_zone_offset(zone, day);
    printf("%lld %lld\n", (long long)day, (long long)east);
    for (size_t count = 1; day < now + DAYS_AHEAD * SEC_PER_DAY && count < OFFSETS_MAX; day += SEC_PER_DAY) {
        time_t next = known_zone_offset(zone, day + SEC_PER_DAY);
        if (next == east)
            continue;
        printf("%lld %lld\n", (long long)find_change(zone, day), (long long)next);
        east = next;
        count++;
    }
}

int offsets_print(const char *name) {
    size_t prefix = strlen(ZONE_VARIABLE_PREFIX);
    KnownZone *zone = NULL;
    if (strncmp(name, ZONE_VARIABLE_PREFIX, prefix) == 0 && is_good_variable(name + prefix)) {
        setenv("TZ", name + prefix, true);
        tzset();
    } else if (*name && (strchr(name, '=') || !(zone = known_zone_new(name)))) {
        printf("\"%s\" is not a time zone; give --zone one such as Europe/Berlin", format_excerpt(name).text);
        return EXIT_FAILURE;
    }
    print_table(zone);
    known_zone_free(zone);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
