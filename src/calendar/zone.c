#include "calendar/zone.h"

#include "calendar/known_zone.h"
#include "calendar/rule.h"
#include "format/units.h"

/* Outlook's rules begin in 1601, and nothing before 1970 can be asked for. */
#define RULES_FROM_SEC (-2 * YEAR_SEC)
#define YEAR_SEC (366 * SEC_PER_DAY)
#define ONSETS_MAX 100000

/* From then on, the clocks are ahead of UTC by `after`. */
typedef struct Onset {
    time_t utc, before, after;
} Onset;

struct Zone {
    char *name;
    KnownZone *known;
    icalcomponent *definition;
    Onset *onsets; /* in order */
    size_t count;
    time_t through; /* the rules have been followed so far */
};

/* A STANDARD or DAYLIGHT. */
typedef struct Observance {
    Zone *zone;
    time_t before, after;
} Observance;

static bool add_onset(time_t local, void *userdata) {
    const Observance *observance = userdata;
    Zone *zone = observance->zone;
    GROW(zone->onsets, zone->count);
    zone->onsets[zone->count++] = (Onset){local - observance->before, observance->before, observance->after};
    return zone->count < ONSETS_MAX;
}

static bool read_offset(icalcomponent *component, const char *name, time_t *ret) {
    const char *text = content_value(content_first(component, name));
    CLEANUP(freep) char *with_sign = string_format("%s%s", strpbrk(text, "+-") ? "" : "+", text);
    const char *rest = clock_parse_offset(with_sign, ret);
    return rest && !*rest;
}

static time_t local_of(const Observance *observance, WrittenTime time) {
    return time.local + (time.is_utc ? observance->before : 0);
}

static int add_observance(Zone *zone, icalcomponent *component, Error *error) {
    Observance observance = {zone};
    WrittenTime start, date;
    if (content_check(component, error) < 0)
        return -EINVAL;
    if (!read_offset(component, "TZOFFSETTO", &observance.after) ||
        !read_offset(component, "TZOFFSETFROM", &observance.before) ||
        clock_parse_time(content_value(content_first(component, "DTSTART")), &start) < 0)
        return error_set(error, EINVAL, "it needs a valid DTSTART, TZOFFSETFROM and TZOFFSETTO");
    add_onset(local_of(&observance, start), &observance);
    content_foreach(property, component, "RRULE") {
        Rule rule;
        if (rule_parse(content_value(property), local_of(&observance, start), false, &rule, error) < 0)
            return -EINVAL;
        /* Programs write this UNTIL in any zone, and changes are months apart. */
        time_t last = rule.has_until ? MIN(rule.until.local + SEC_PER_DAY, zone->through) : zone->through;
        if (rule_expand(&rule, RULES_FROM_SEC, last, add_onset, &observance, error) < 0)
            return -EINVAL;
    }
    content_foreach(property, component, "RDATE") {
        CLEANUP(freep) char *dates = string_copy(content_value(property));
        for (char *rest = dates, *text; (text = strtok_r(rest, ",", &rest));) {
            if (clock_parse_time(text, &date) < 0)
                return error_set(error, EINVAL, "its RDATE is not valid");
            add_onset(local_of(&observance, date) + (date.is_date ? second_of_day(start.local) : 0),
                      &observance);
        }
    }
    return zone->count < ONSETS_MAX ? 0 : error_set(error, E2BIG, "its clocks change too often");
}

static int compare_onsets(const void *a, const void *b) {
    return COMPARE(((const Onset *)a)->utc, ((const Onset *)b)->utc);
}

static int list_onsets(Zone *zone, time_t through, Error *error) {
    zone->through = through;
    int r = 0;
    for (icalcompiter i = icalcomponent_begin_component(zone->definition, ICAL_ANY_COMPONENT);
         r >= 0 && icalcompiter_deref(&i); icalcompiter_next(&i))
        r = add_observance(zone, icalcompiter_deref(&i), error);
    if (zone->count == 0)
        return r ?: error_set(error, EINVAL, "it has no STANDARD or DAYLIGHT");
    qsort(zone->onsets, zone->count, sizeof(Onset), compare_onsets);
    return r;
}

/* One offset for all time, which the known zone did not have when it began, is not an excerpt of that zone.
 */
static bool is_its_own(Zone *zone) {
    const Onset *last = &zone->onsets[zone->count - 1];
    for (const Onset *onset = zone->onsets; onset < last; onset++)
        if (onset->after != last->after)
            return false;
    return known_zone_offset(zone->known, last->utc + SEC_PER_DAY) != last->after;
}

const char *zone_definition_name(icalcomponent *definition) {
    icalproperty *id = icalcomponent_get_first_property(definition, ICAL_TZID_PROPERTY);
    return (id ? icalproperty_get_tzid(id) : NULL) ?: "";
}

static icalcomponent *find_definition(icalcomponent *calendar, const char *name) {
    icalcomponent *similar = NULL;
    for (icalcompiter i = icalcomponent_begin_component(calendar, ICAL_VTIMEZONE_COMPONENT);
         icalcompiter_deref(&i); icalcompiter_next(&i)) {
        icalcomponent *definition = icalcompiter_deref(&i);
        if (streq(zone_definition_name(definition), name))
            return definition;
        if (!similar && zone_names_match(zone_definition_name(definition), name))
            similar = definition;
    }
    return similar;
}

static void zone_free(Zone *zone) {
    known_zone_free(zone->known);
    free(zone->onsets);
    free(zone->name);
    free(zone);
}

DEFINE_CLEANUP(Zone *, zone_free)

static int zone_new(icalcomponent *calendar, const char *name, Zone **ret, Error *error) {
    CLEANUP(zone_freep) Zone *zone = NEW(Zone);
    *zone = (Zone){string_copy(name), known_zone_new(name), find_definition(calendar, name)};
    if (!zone->known && !zone->definition)
        return error_set(error, EINVAL, "unknown time zone \"%s\", and no VTIMEZONE explains it",
                         format_excerpt(name).text);
    icalproperty *location = zone->definition ? content_first(zone->definition, "X-LIC-LOCATION") : NULL;
    if (!zone->known && location)
        zone->known = known_zone_new(content_value(location));
    if (zone->definition && list_onsets(zone, time(NULL) + 10 * YEAR_SEC, error) < 0) {
        if (!zone->known)
            return error_prefix(error, -EINVAL, "VTIMEZONE \"%s\"", format_excerpt(name).text);
        zone->definition = NULL;
    }
    if (zone->definition && zone->known && is_its_own(zone))
        known_zone_free(TAKE(zone->known));
    *ret = TAKE(zone);
    return 0;
}

int zones_find(Zones *zones, const char *name, Zone **ret, Error *error) {
    size_t i = 0;
    while (i < zones->count && !streq(zones->items[i]->name, name))
        i++;
    if (i == zones->count) {
        Zone *zone = NULL;
        if (zone_new(zones->calendar, name, &zone, error) < 0)
            return -EINVAL;
        GROW(zones->items, zones->count);
        zones->items[zones->count++] = zone;
    }
    *ret = zones->items[i];
    return 0;
}

int zones_default(Zones *zones, Zone **ret, Error *error) {
    const char *name = content_value(content_first(zones->calendar, "X-WR-TIMEZONE"));
    if (*name)
        return zones_find(zones, name, ret, error) < 0 ? error_prefix(error, -EINVAL, "X-WR-TIMEZONE") : 0;
    *ret = NULL;
    return 0;
}

void zones_clear(Zones *zones) {
    for (size_t i = 0; i < zones->count; i++)
        zone_free(zones->items[i]);
    free(zones->items);
    *zones = (Zones){};
}

Zone *zone_utc(void) {
    static Zone utc;
    return &utc;
}

/* Rules that change the clocks too often to be followed so far leave the zone as it is. */
static void extend(Zone *zone, time_t through) {
    Zone longer = {.definition = zone->definition};
    if (list_onsets(&longer, through, &(Error){}) >= 0) {
        free(zone->onsets);
        zone->onsets = TAKE(longer.onsets);
        zone->count = longer.count;
    }
    zone->through = through;
    free(longer.onsets);
}

static time_t defined_offset(Zone *zone, time_t utc) {
    if (utc + 2 * YEAR_SEC > zone->through && zone->through < LAST_SEC)
        extend(zone, MIN(2 * (utc + 2 * YEAR_SEC), LAST_SEC));
    size_t passed = 0;
    for (size_t end = zone->count; passed < end;) {
        size_t middle = (passed + end) / 2;
        if (zone->onsets[middle].utc <= utc)
            passed = middle + 1;
        else
            end = middle;
    }
    /* Many programs write only the changes around their events. */
    bool covered = passed > 0 && passed < zone->count &&
                   zone->onsets[passed].utc - zone->onsets[passed - 1].utc < YEAR_SEC;
    if (!covered && zone->known)
        return known_zone_offset(zone->known, utc);
    return passed > 0 ? zone->onsets[passed - 1].after : zone->onsets[0].before;
}

time_t zone_local(Zone *zone, time_t utc) {
    if (zone == zone_utc())
        return utc;
    return utc + (zone && zone->definition ? defined_offset(zone, utc)
                                           : known_zone_offset(zone ? zone->known : NULL, utc));
}

time_t zone_to_utc(Zone *zone, time_t local) {
    time_t before = local - SEC_PER_DAY, after = local + SEC_PER_DAY;
    time_t early = local - (zone_local(zone, before) - before);
    if (zone_local(zone, early) == local)
        return early;
    time_t late = local - (zone_local(zone, after) - after);
    return zone_local(zone, late) == local ? late : early;
}
