/* ICU knows the names, with the links that a host may lack and those of Windows. The host's files have the
 * rules, since they are updated more often than ICU's copy, which serves where there is no file. */
#include "calendar/known_zone.h"

#include <ctype.h>
#include <unicode/ucal.h>
#include <unicode/ustring.h>

#include "base/text.h"

#define ZONE_NAME_MAX 128
#define MSEC_PER_SEC 1000

struct KnownZone {
    char *file;     /* or else */
    UCalendar *icu; /* or else */
    time_t offset;
};

typedef struct Name {
    char id[ZONE_NAME_MAX], windows[ZONE_NAME_MAX], canonical[ZONE_NAME_MAX];
} Name;

typedef struct WideName {
    UChar text[ZONE_NAME_MAX];
} WideName;

/* The file that TZ names, while it is not the process's own. */
static const char *entered;
static char *own_tz;

static WideName widen(const char *name) {
    WideName wide = {};
    u_uastrncpy(wide.text, name, ZONE_NAME_MAX - 1);
    return wide;
}

/* Skips what does not tell names apart: Windows has "Pacific Standard Time", which people also write with
 * "Daylight" or with neither. */
static const char *skip_filler(const char *name) {
    for (;;) {
        bool is_sign = (*name == '+' || *name == '-') && isdigit((unsigned char)name[1]);
        if (strncasecmp(name, " Standard ", 10) == 0 || strncasecmp(name, " Daylight ", 10) == 0)
            name += 10;
        else if (*name && isascii(*name) && !isalnum((unsigned char)*name) && !is_sign)
            name++;
        else
            return name;
    }
}

bool zone_names_match(const char *a, const char *b) {
    for (;; a++, b++) {
        a = skip_filler(a);
        b = skip_filler(b);
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

/* ICU also has Java's abbreviations, in which BST is Bangladesh and IST is only India. */
static bool is_abbreviation(const char *id) {
    return strlen(id) == 3 && !strstr("CET EET EST GMT HST MET MST PRC ROC ROK UCT UTC WET", id);
}

/* The list ends with an empty id. */
static const Name *all_names(void) {
    static Name *names;
    if (names)
        return names;
    UErrorCode status = U_ZERO_ERROR;
    UEnumeration *ids = must(ucal_openTimeZones(&status));
    names = NEW_ARRAY(Name, (size_t)uenum_count(ids, &status) + 1);
    Name *name = names;
    for (const char *id; (id = uenum_next(ids, NULL, &status));) {
        if (is_abbreviation(id) || streq(id, "Factory"))
            continue;
        WideName wide = widen(id), windows = {}, canonical = {};
        ucal_getWindowsTimeZoneID(wide.text, -1, windows.text, ZONE_NAME_MAX - 1,
                                  &(UErrorCode){U_ZERO_ERROR});
        ucal_getCanonicalTimeZoneID(wide.text, -1, canonical.text, ZONE_NAME_MAX - 1, NULL,
                                    &(UErrorCode){U_ZERO_ERROR});
        snprintf(name->id, ZONE_NAME_MAX, "%s", id);
        u_austrncpy(name->windows, windows.text, ZONE_NAME_MAX - 1);
        u_austrncpy(name->canonical, canonical.text, ZONE_NAME_MAX - 1);
        name++;
    }
    uenum_close(ids);
    return names;
}

static KnownZone *from_file(const char *id) {
    /* The zones under right/ count leap seconds. */
    if (*id == '/' || strchr(id, '.') || strstr(id, "right/"))
        return NULL;
    CLEANUP(freep) char *path = string_format("%s/%s", getenv("TZDIR") ?: ZONE_FOLDER, id);
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    char magic[4];
    if (!file || fread(magic, sizeof(magic), 1, file) != 1 || memcmp(magic, "TZif", sizeof(magic)) != 0)
        return NULL;
    KnownZone *zone = NEW(KnownZone);
    zone->file = string_format(":%s", id);
    return zone;
}

static KnownZone *from_name(const Name *name) {
    KnownZone *zone = from_file(name->id);
    for (const Name *twin = all_names(); !zone && *twin->id; twin++)
        if (*name->canonical && streq(twin->canonical, name->canonical))
            zone = from_file(twin->id);
    if (zone)
        return zone;
    zone = NEW(KnownZone);
    zone->icu = must(ucal_open(widen(name->id).text, -1, "", UCAL_GREGORIAN, &(UErrorCode){U_ZERO_ERROR}));
    return zone;
}

static KnownZone *from_iana(const char *text) {
    for (const Name *name = all_names(); *name->id; name++)
        if (zone_names_match(text, name->id))
            return from_name(name);
    return NULL;
}

static KnownZone *from_windows(const char *text) {
    for (const Name *name = all_names(); *name->id; name++) {
        if (!*name->windows || !zone_names_match(text, name->windows))
            continue;
        WideName wide = {};
        char id[ZONE_NAME_MAX] = "";
        ucal_getTimeZoneIDForWindowsID(widen(name->windows).text, -1, NULL, wide.text, ZONE_NAME_MAX - 1,
                                       &(UErrorCode){U_ZERO_ERROR});
        return from_iana(u_austrncpy(id, wide.text, ZONE_NAME_MAX - 1));
    }
    return NULL;
}

/* Such as /mozilla.org/20050126_1/Europe/Berlin. */
static KnownZone *from_ending(const char *text, KnownZone *(*from)(const char *)) {
    KnownZone *zone = from(text);
    for (const char *slash = strchr(text, '/'); !zone && slash; slash = strchr(slash + 1, '/'))
        zone = from(slash + 1);
    return zone;
}

/* Reads "UTC", "GMT+0100" and the like, and returns what follows, or NULL. */
static const char *read_utc_offset(const char *text, time_t *ret) {
    *ret = 0;
    if (strncasecmp(text, "UTC", 3) == 0 || strncasecmp(text, "GMT", 3) == 0)
        return clock_parse_offset(text + 3 + strspn(text + 3, " "), ret) ?: text + 3;
    return *text == 'Z' ? text + 1 : clock_parse_offset(text, ret);
}

static KnownZone *from_offset(const char *text) {
    time_t offset;
    const char *rest = read_utc_offset(text, &offset);
    if (!rest || *rest)
        return NULL;
    KnownZone *zone = NEW(KnownZone);
    zone->offset = offset;
    return zone;
}

/* Takes the zone, and gives it back if that is its offset in the winter or summer of this year. */
static KnownZone *if_offset(KnownZone *zone, time_t offset) {
    time_t now = time(NULL);
    for (time_t days = 0; zone && days < 365; days += 90)
        if (known_zone_offset(zone, now + days * SEC_PER_DAY) == offset)
            return zone;
    known_zone_free(zone);
    return NULL;
}

/* What Windows displays: "(UTC+01:00) Amsterdam, Berlin, Bern" or "(UTC-05:00) Eastern Time (US & Canada)".
 */
static KnownZone *from_display(const char *text) {
    time_t offset;
    const char *rest = *text == '(' ? read_utc_offset(text + 1, &offset) : NULL;
    if (!rest || *rest != ')')
        return NULL;
    CLEANUP(freep)
    char *places = string_copy(rest + 1), *region = must(strndup(places, strcspn(places, "(")));
    KnownZone *zone = NULL;
    if (strcasestr(places, "(US") || !strchr(places, '('))
        zone = if_offset(from_windows(region), offset);
    for (char *left = places, *place; !zone && (place = strtok_r(left, ",/:", &left));) {
        for (const Name *name = all_names(); !zone && *name->id; name++) {
            const char *city = strrchr(name->id, '/');
            if (city && zone_names_match(place, city))
                zone = if_offset(from_name(name), offset);
        }
    }
    return zone;
}

KnownZone *known_zone_new(const char *name) {
    if (strlen(name) >= ZONE_NAME_MAX)
        return NULL;
    CLEANUP(freep) char *text = text_trimmed(name, strlen(name));
    KnownZone *zone = from_file(text) ?: from_offset(text) ?: from_ending(text, from_iana) ?: from_ending(text, from_file) ?: from_windows(text) ?: from_display(text);
    /* Outlook numbers the copies of a zone. */
    char *space = strrchr(text, ' ');
    if (zone || !space || space[1 + strspn(space + 1, "0123456789")])
        return zone;
    *space = '\0';
    return strchr(text, '/') ? from_ending(text, from_iana) : strchr(text, ' ') ? from_windows(text) : NULL;
}

void known_zones_leave(void) {
    if (!entered)
        return;
    if (own_tz)
        setenv("TZ", own_tz, true);
    else
        unsetenv("TZ");
    tzset();
    free(TAKE(own_tz));
    entered = NULL;
}

static void enter(const char *file) {
    if (entered == file)
        return;
    if (!entered)
        own_tz = string_copy(getenv("TZ"));
    setenv("TZ", entered = file, true);
    tzset();
}

void known_zone_free(KnownZone *zone) {
    if (!zone)
        return;
    if (entered == zone->file)
        known_zones_leave();
    if (zone->icu)
        ucal_close(zone->icu);
    free(zone->file);
    free(zone);
}

time_t known_zone_offset(KnownZone *zone, time_t utc) {
    if (zone && zone->icu) {
        UErrorCode status = U_ZERO_ERROR;
        ucal_setMillis(zone->icu, (UDate)utc * MSEC_PER_SEC, &status);
        return (ucal_get(zone->icu, UCAL_ZONE_OFFSET, &status) +
                ucal_get(zone->icu, UCAL_DST_OFFSET, &status)) /
               MSEC_PER_SEC;
    }
    if (zone && !zone->file)
        return zone->offset;
    if (zone)
        enter(zone->file);
    else
        known_zones_leave();
    struct tm local = {};
    localtime_r(&utc, &local);
    return local.tm_gmtoff;
}
