/* nigh-calendar, which `nigh calendar` executes. */
#include <getopt.h>
#include <locale.h>

#include "base/text.h"
#include "calendar/calendar.h"
#include "calendar/offsets.h"
#include "format/moment.h"
#include "format/offsets.h"
#include "format/table.h"
#include "format/units.h"

#define DEFAULT_SPAN_USEC (7 * USEC_PER_DAY)

static const char help[] = "Usage: nigh calendar FILE [--from TIME] [--to TIME] [--match TEXT] [--json]\n"
                           "\n"
                           "Lists the events that nigh sees in an iCalendar file, with repeats worked out.\n"
                           "\n"
                           "Options:\n"
                           "  --from TIME   such as 2027-03-01, 14:00 or +1d; now unless given\n"
                           "  --to TIME     a week later unless given\n"
                           "  --match TEXT  only events whose summary contains TEXT, in any case\n"
                           "  --next        only the one that calendar=FILE:TEXT means; fail if none\n"
                           "  --json        print JSON, with times in UTC\n"
                           "  -h, --help    print this\n"
                           "\n"
                           "Examples:\n"
                           "  nigh calendar work.ics\n"
                           "  nigh calendar work.ics --from 2027-03-01 --to 2027-04-01 --json\n"
                           "  nigh calendar work.ics --match 'Board meeting' --next\n";

typedef struct Listing {
    const char *file, *from, *to, *text;
    bool json, next, follow, help;
    Query query;
} Listing;

static int complain(int status, const char *file, Error *error) {
    if (file)
        error_prefix(error, 0, "%s", file);
    CLEANUP(freep) char *line = text_printable(error->message);
    fprintf(stderr, "nigh: %s\n", line);
    return status;
}

static ShortText format_moment(usec_t wall, bool utc) {
    ShortText result = {};
    struct tm fields = {};
    (utc ? gmtime_r : localtime_r)(&(time_t){wall / USEC_PER_SEC}, &fields);
    if (utc)
        strftime(result.text, sizeof(result.text), "%FT%TZ", &fields);
    else
        strftime(result.text, sizeof(result.text), "%a %F %R %Z", &fields);
    return result;
}

static void print_json(const Occurrences *found) {
    json_auto_t *list = must(json_array());
    for (size_t i = 0; i < found->count; i++) {
        const Occurrence *item = &found->items[i];
        json_array_append_new(list, json_pack("{ssssss}", "summary", item->summary, "start",
                                              format_moment(item->start, true).text, "end",
                                              format_moment(item->end, true).text));
    }
    CLEANUP(freep) char *text = json_print(list);
    puts(text);
}

static void print_table(const Occurrences *found) {
    static const TableColumn columns[] = {{"START"},
                                          {"LENGTH", .right = true},
                                          {"SUMMARY", .shrinks = true},
                                          {"LOCATION", .optional = true, .shrinks = true}};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < found->count; i++) {
        const Occurrence *item = &found->items[i];
        table_add(table, COLOUR_NONE, format_moment(item->start, false).text);
        table_add(table, COLOUR_NONE,
                  item->end > item->start ? format_duration(item->end - item->start).text : NULL);
        table_add(table, COLOUR_NONE, item->summary);
        table_add(table, COLOUR_NONE, item->location);
    }
    if (found->count > 0)
        table_print(table, table_style_of(stdout), stdout);
    else
        puts("No events in that time.");
}

static int list(void *userdata) {
    const Listing *listing = userdata;
    CLEANUP(calendar_clear) Calendar calendar = {};
    CLEANUP(occurrences_clear) Occurrences found = {};
    Error error;
    if (calendar_read(listing->file, &calendar, &error) < 0 ||
        calendar_expand(&calendar, &listing->query, &found, &error) < 0)
        return complain(EXIT_FAILURE, listing->file, &error);
    if (listing->next && found.count == 0) {
        error_format(&error, OCCURRENCE_NONE_FORMAT, format_excerpt(listing->text ?: "").text);
        return complain(EXIT_FAILURE, listing->file, &error);
    }
    (listing->json ? print_json : print_table)(&found);
    if (fflush(stdout) == 0)
        return EXIT_SUCCESS;
    error_errno(&error, -errno, "cannot write the list");
    return complain(EXIT_FAILURE, NULL, &error);
}

static int parse_options(int argc, char **argv, Listing *listing, Error *error) {
    static const struct option options[] = {
        {"from", required_argument, NULL, 'f'},  {"to", required_argument, NULL, 't'},
        {"match", required_argument, NULL, 'm'}, {"next", no_argument, NULL, 'n'},
        {"json", no_argument, NULL, 'j'},        {"follow", no_argument, NULL, 'F'},
        {"help", no_argument, NULL, 'h'},        {}};
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) >= 0;) {
        if (option == '?' || option == ':')
            return error_set(error, EINVAL, "%s \"%s\"; see nigh calendar --help",
                             option == '?' ? "unknown option" : "no value for", argv[optind - 1]);
        listing->from = option == 'f' ? optarg : listing->from;
        listing->to = option == 't' ? optarg : listing->to;
        listing->text = option == 'm' ? optarg : listing->text;
        listing->next |= option == 'n';
        listing->json |= option == 'j';
        listing->follow |= option == 'F';
        listing->help |= option == 'h';
    }
    listing->file = argv[optind];
    if (argc - optind != 1 && !listing->help && !listing->follow)
        return error_set(error, EINVAL, "usage: nigh calendar FILE [--from TIME] [--to TIME] [--json]");
    return 0;
}

static int make_query(Listing *listing, Error *error) {
    if (listing->next) {
        listing->query = query_upcoming(listing->text, NULL);
        listing->query.first = 1;
        return listing->from || listing->to ? error_set(error, EINVAL, "--next takes no --from or --to") : 0;
    }
    usec_t now = clock_usec(CLOCK_REALTIME), from = now;
    if (listing->from && parse_moment(listing->from, now, now, &from, error) < 0)
        return error_prefix(error, -EINVAL, "--from");
    usec_t to = from + DEFAULT_SPAN_USEC;
    if (listing->to && parse_moment(listing->to, now, from, &to, error) < 0)
        return error_prefix(error, -EINVAL, "--to");
    listing->query = (Query){listing->text, NULL, from / USEC_PER_SEC, to / USEC_PER_SEC};
    return to > from ? 0 : error_set(error, EINVAL, "--to must be after --from");
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
    if (argc == 2 && strncmp(argv[1], OFFSETS_OPTION, strlen(OFFSETS_OPTION)) == 0)
        return offsets_print(argv[1] + strlen(OFFSETS_OPTION));
    Listing listing = {};
    Error error;
    if (parse_options(argc, argv, &listing, &error) < 0 || make_query(&listing, &error) < 0)
        return complain(EXIT_USAGE, NULL, &error);
    if (listing.help)
        return fputs(help, stdout) < 0;
    int r = listing.follow ? follow_run(&error) : guard_run(list, &listing, &error);
    return r < 0 ? complain(EXIT_FAILURE, listing.file, &error) : r;
}
