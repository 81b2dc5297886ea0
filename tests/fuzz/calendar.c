/* Calendars, from their bytes to the report that the agent reads. */
#include "calendar/calendar.h"
#include "fuzz.h"

/* The days around a change of the clocks. */
#define FROM ((time_t)1806019200)
#define TO (FROM + 5 * SEC_PER_DAY)

static void fuzz_file(const char *text, size_t size) {
    CLEANUP(closep) int fd = file_of(text, size);
    CLEANUP(freep) char *path = string_format("/proc/self/fd/%d", fd);
    CLEANUP(calendar_clear) Calendar calendar = {};
    CLEANUP(occurrences_clear) Occurrences found = {}, reported = {}, by_id = {};
    if (!accepted(calendar_read(path, &calendar, &error)) ||
        !accepted(calendar_expand(&calendar, &(Query){"", NULL, FROM, TO, 8}, &found, &error)))
        return;
    json_auto_t *report = occurrences_to_report(&found);
    REQUIRE(occurrences_from_report(report, &reported) >= 0 && reported.count == found.count);
    for (size_t i = 0; i < found.count; i++)
        REQUIRE(found.items[i].start < TO * USEC_PER_SEC && found.items[i].end >= FROM * USEC_PER_SEC);
    if (found.count == 0)
        return;
    const Query again = {NULL, found.items[0].id, FROM, TO, 1};
    REQUIRE(!accepted(calendar_expand(&calendar, &again, &by_id, &error)) || by_id.count == 1);
}

/* The lines of an event, so that fewer changes spoil the file. */
static void fuzz_event(const char *text, size_t size) {
    CLEANUP(freep)
    char *file = string_format("BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:a\n%s\nEND:VEVENT\nEND:VCALENDAR\n", text);
    fuzz_file(file, strlen(file));
}

const Parser parsers[] = {{'f', fuzz_file}, {'e', fuzz_event}, {}};
