/* From a file to its events. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "calendar/calendar.h"

char *text_kept(const char *text) {
    char *kept = text_lossy(text ?: "");
    size_t length = strnlen(kept, OCCURRENCE_TEXT_MAX);
    while ((kept[length] & 0xc0) == 0x80)
        length--;
    kept[length] = '\0';
    return kept;
}

static int read_text(const char *path, char **ret, size_t *ret_size, Error *error) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, EINVAL, "it is %s",
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    int r = file_read(AT_FDCWD, path, CALENDAR_BYTES_MAX, ret, ret_size);
    if (r == -EFBIG)
        return error_set(error, EFBIG, "a calendar cannot be larger than %zu MiB", CALENDAR_BYTES_MAX >> 20);
    return r < 0 ? error_errno(error, r, "cannot read it") : 0;
}

static const char *value_of(icalcomponent *component, const char *name) {
    return content_value(content_first(component, name));
}

static time_t time_of(icalcomponent *component, const char *name) {
    WrittenTime time = {};
    clock_parse_time(value_of(component, name), &time);
    return time.local;
}

/* Some programs spell it with one L. */
static bool says_cancel(icalcomponent *component, const char *name) {
    return strncasecmp(value_of(component, name), "CANCEL", strlen("CANCEL")) == 0;
}

static void add_events(Calendar *calendar, icalcomponent *parent) {
    Zones *zones = &calendar->zones[calendar->zones_count++];
    zones->calendar = parent;
    for (icalcompiter i = icalcomponent_begin_component(parent, ICAL_VEVENT_COMPONENT);
         icalcompiter_deref(&i); icalcompiter_next(&i)) {
        icalcomponent *component = icalcompiter_deref(&i);
        char *summary = text_kept(icalcomponent_get_summary(component));
        const char *uid = icalcomponent_get_uid(component);
        GROW(calendar->events, calendar->count);
        calendar->events[calendar->count] = (Event){
            .component = component,
            .zones = zones,
            .series = uid ? occurrence_hash(uid)
                          : occurrence_hash(summary) + (uint64_t)time_of(component, "DTSTART"),
            .position = calendar->count,
            .sequence = strtol(value_of(component, "SEQUENCE"), NULL, 10),
            .modified_at = time_of(component, "LAST-MODIFIED"),
            .stamped_at = time_of(component, "DTSTAMP"),
            .summary = summary,
            .folded_summary = text_folded(summary),
            .location = icalcomponent_get_location(component),
            .cancelled = says_cancel(component, "STATUS") || says_cancel(parent, "METHOD"),
            .is_edit = content_first(component, "RECURRENCE-ID"),
        };
        calendar->count++;
    }
}

static int compare_events(const void *first, const void *second) {
    const Event *a = first, *b = second;
    return COMPARE(a->series, b->series) ?: COMPARE(a->is_edit, b->is_edit) ?: event_compare_versions(b, a) ?: COMPARE(b->position, a->position);
}

/* Some feeds give different events one UID. Where nothing makes one the later version, each counts. */
static void sort_events(Event *events, size_t count) {
    qsort(events, count, sizeof(Event), compare_events);
    for (Event *latest = events, *event = events + 1; event < events + count; event++) {
        time_t start = time_of(event->component, "DTSTART");
        if (event->series != latest->series)
            latest = event;
        else if (!event->is_edit && event->zones == latest->zones &&
                 event_compare_versions(event, latest) == 0 && start != time_of(latest->component, "DTSTART"))
            event->series += occurrence_hash(event->summary) + (uint64_t)start;
    }
    qsort(events, count, sizeof(Event), compare_events);
}

int calendar_read(const char *path, Calendar *ret, Error *error) {
    CLEANUP(freep) char *bytes = NULL;
    size_t size = 0;
    Calendar calendar = {};
    int r;
    if ((r = read_text(path, &bytes, &size, error)) < 0 ||
        (r = content_parse(bytes, size, &calendar.root, error)) < 0)
        return r;
    /* Files that were joined end to end. */
    int joined = icalcomponent_count_components(calendar.root, ICAL_VCALENDAR_COMPONENT);
    calendar.zones = NEW_ARRAY(Zones, (size_t)joined + 1);
    add_events(&calendar, calendar.root);
    for (icalcompiter i = icalcomponent_begin_component(calendar.root, ICAL_VCALENDAR_COMPONENT);
         icalcompiter_deref(&i); icalcompiter_next(&i))
        add_events(&calendar, icalcompiter_deref(&i));
    if (calendar.count > 0)
        sort_events(calendar.events, calendar.count);
    *ret = calendar;
    return 0;
}

void calendar_clear(Calendar *calendar) {
    for (size_t i = 0; i < calendar->count; i++) {
        free(calendar->events[i].summary);
        free(calendar->events[i].folded_summary);
    }
    for (size_t i = 0; i < calendar->zones_count; i++)
        zones_clear(&calendar->zones[i]);
    free(calendar->zones);
    free(calendar->events);
    if (calendar->root)
        icalcomponent_free(calendar->root);
    *calendar = (Calendar){};
}
