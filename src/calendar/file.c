/* From a file to its events. */
#include <fcntl.h>
#include <sys/stat.h>
#include <wctype.h>

#include "base/file.h"
#include "base/text.h"
#include "calendar/calendar.h"

/* libical drops the values of a line past this many, and does not say so. */
#define LINE_VALUES_MAX 500

char *text_kept(const char *text) {
    char *kept = text_lossy(text ?: "");
    size_t length = strnlen(kept, OCCURRENCE_TEXT_MAX);
    while ((kept[length] & 0xc0) == 0x80)
        length--;
    kept[length] = '\0';
    return kept;
}

char *text_folded(const char *text) {
    char *folded = NULL;
    size_t size, left = strlen(text);
    FILE *out = must(open_memstream(&folded, &size));
    for (size_t length; left > 0; text += length, left -= length) {
        wchar_t character;
        length = text_decode(text, left, &character);
        if (length == 0 || fprintf(out, "%lc", towlower((wint_t)character)) < 0)
            fwrite(text, 1, length = MAX(length, 1), out);
    }
    fclose(out);
    return must(folded);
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

/* Joins folded lines, and ends each line in LF alone. */
static void unfold(char *text) {
    char *out = text;
    for (const char *in = text; *in;) {
        size_t breaks = strspn(in, "\r\n");
        in += breaks;
        if (breaks == 0)
            *out++ = *in++;
        else if (*in == ' ' || *in == '\t')
            in++;
        else
            *out++ = '\n';
    }
    *out = '\0';
}

static bool begins(const char *line, const char *word) {
    return strncasecmp(line, word, strlen(word)) == 0;
}

static size_t count_values(const char *line) {
    size_t count = 1;
    for (; *line && *line != '\n'; line++)
        count += *line == ',';
    return count;
}

/* libical would return what it has of a file that is cut short, as if the other events had been deleted. */
static int check_lines(const char *text, Error *error) {
    const char *last = text;
    long depth = 0;
    if (!begins(text, "BEGIN:VCALENDAR"))
        return error_set(error, EINVAL, "it is %s",
                         *text ? "not an iCalendar file, which begins with BEGIN:VCALENDAR" : "empty");
    for (const char *line = text; *line; line = strchrnul(line, '\n'), line += strspn(line, "\n")) {
        last = line;
        depth += begins(line, "BEGIN:") - begins(line, "END:");
        if ((begins(line, "EXDATE") || begins(line, "RDATE")) && count_values(line) > LINE_VALUES_MAX)
            return error_set(error, EINVAL, "one EXDATE or RDATE cannot have more than %d dates",
                             LINE_VALUES_MAX);
    }
    if (!begins(last, "END:VCALENDAR"))
        return error_set(error, EINVAL, "it is incomplete: it does not end with END:VCALENDAR");
    return depth == 0 ? 0 : error_set(error, EINVAL, "its BEGIN and END lines do not pair up");
}

/* FNV-1a */
static uint64_t hash(const char *text) {
    uint64_t value = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        value = (value ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return value;
}

static void add_events(Calendar *calendar, icalcomponent *parent) {
    for (icalcompiter i = icalcomponent_begin_component(parent, ICAL_VEVENT_COMPONENT);
         icalcompiter_deref(&i); icalcompiter_next(&i)) {
        icalcomponent *component = icalcompiter_deref(&i);
        char *summary = text_kept(icalcomponent_get_summary(component));
        const char *uid = icalcomponent_get_uid(component);
        uint64_t series =
            uid ? hash(uid)
                : hash(summary) + (uint64_t)fields_to_seconds(icalcomponent_get_dtstart(component));
        GROW(calendar->events, calendar->count);
        calendar->events[calendar->count++] =
            (Event){component, series, summary, text_folded(summary), icalcomponent_get_location(component)};
    }
}

static int compare_series(const void *a, const void *b) {
    return COMPARE(((const Event *)a)->series, ((const Event *)b)->series);
}

int calendar_read(const char *path, Calendar *ret, Error *error) {
    CLEANUP(freep) char *bytes = NULL;
    size_t size = 0;
    int r = read_text(path, &bytes, &size, error);
    if (r < 0)
        return r;
    if (strlen(bytes) != size)
        return error_set(error, EINVAL, "it has NUL bytes, as UTF-16 and archives do; save it as UTF-8 text");
    unfold(bytes);
    const char *text = bytes + text_mark_size(bytes, strlen(bytes));
    text += strspn(text, " \t\n");
    if ((r = check_lines(text, error)) < 0)
        return r;
    icalerror_set_errors_are_fatal(false);
    Calendar calendar = {icalparser_parse_string(text)};
    if (!calendar.root)
        return error_set(error, EINVAL, "it cannot be parsed as iCalendar");
    add_events(&calendar, calendar.root);
    /* Files that were joined end to end. */
    for (icalcompiter i = icalcomponent_begin_component(calendar.root, ICAL_VCALENDAR_COMPONENT);
         icalcompiter_deref(&i); icalcompiter_next(&i))
        add_events(&calendar, icalcompiter_deref(&i));
    if (calendar.count > 0)
        qsort(calendar.events, calendar.count, sizeof(Event), compare_series);
    *ret = calendar;
    return 0;
}

void calendar_clear(Calendar *calendar) {
    for (size_t i = 0; i < calendar->count; i++) {
        free(calendar->events[i].summary);
        free(calendar->events[i].folded_summary);
    }
    free(calendar->events);
    if (calendar->root)
        icalcomponent_free(calendar->root);
    *calendar = (Calendar){};
}
