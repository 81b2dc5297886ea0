/* Times and their zones. */
#include <unicode/ucal.h>
#include <unicode/ustring.h>

#include "calendar/calendar.h"
#include "format/units.h"

#define ZONE_NAME_MAX 128

time_t fields_to_seconds(struct icaltimetype time) {
    struct tm fields = {.tm_year = time.year - 1900, .tm_mon = time.month - 1, .tm_mday = time.day};
    return timegm(&fields) + (time.is_date ? 0 : time.hour * 3600 + time.minute * 60 + time.second);
}

struct icaltimetype seconds_to_fields(time_t seconds, bool is_date) {
    struct tm t = {};
    gmtime_r(&seconds, &t);
    if (is_date)
        t.tm_hour = t.tm_min = t.tm_sec = 0;
    return (struct icaltimetype){t.tm_year + 1900, t.tm_mon + 1, t.tm_mday,         t.tm_hour,
                                 t.tm_min,         t.tm_sec,     .is_date = is_date};
}

static icaltimezone *windows_zone(const char *name) {
    UChar windows[ZONE_NAME_MAX] = {}, iana[ZONE_NAME_MAX] = {};
    char location[ZONE_NAME_MAX] = "";
    UErrorCode status = U_ZERO_ERROR;
    u_uastrncpy(windows, name, ZONE_NAME_MAX - 1);
    if (ucal_getTimeZoneIDForWindowsID(windows, -1, NULL, iana, ZONE_NAME_MAX - 1, &status) <= 0)
        return NULL;
    return icaltimezone_get_builtin_timezone(u_austrncpy(location, iana, ZONE_NAME_MAX - 1));
}

static icaltimezone *find_zone(icalproperty *property, const char *name) {
    icalcomponent *calendar = icalcomponent_get_parent(icalproperty_get_parent(property));
    return icalcomponent_get_timezone(calendar, name) ?: icaltimezone_get_builtin_timezone(name)
        ?: icaltimezone_get_builtin_timezone_from_tzid(name) ?: windows_zone(name);
}

int stamp_read(icalproperty *property, struct icaltimetype time, icaltimezone *zone, Stamp *ret,
               Error *error) {
    if (time.month < 1 || time.month > 12 || time.day < 1 ||
        time.day > icaltime_days_in_month(time.month, time.year) || time.hour > 24 || time.minute > 59 ||
        time.second > 60)
        return error_set(error, EINVAL, "%s is not a date that exists",
                         icalproperty_get_property_name(property));
    icalparameter *tzid = icalproperty_get_first_parameter(property, ICAL_TZID_PARAMETER);
    const char *name = tzid ? icalparameter_get_tzid(tzid) : NULL;
    if (time.is_date)
        zone = NULL;
    else if (icaltime_is_utc(time))
        zone = icaltimezone_get_utc_timezone();
    else if (name && !(zone = find_zone(property, name)))
        return error_set(error, EINVAL, "unknown time zone \"%s\", and no VTIMEZONE explains it",
                         format_excerpt(name).text);
    *ret = (Stamp){fields_to_seconds(time), zone, time.is_date};
    return 0;
}

time_t zone_local(icaltimezone *zone, time_t utc) {
    struct icaltimetype fields = seconds_to_fields(utc, false);
    if (zone)
        return utc + icaltimezone_get_utc_offset_of_utc_time(zone, &fields, NULL);
    struct tm local = {};
    localtime_r(&utc, &local);
    return utc + local.tm_gmtoff;
}

/* RFC 5545 gives a time that is skipped or repeated the offset from before the change, and libical does not.
 */
time_t stamp_to_utc(Stamp stamp) {
    time_t before = stamp.local - SEC_PER_DAY, after = stamp.local + SEC_PER_DAY;
    time_t early = stamp.local - (zone_local(stamp.zone, before) - before);
    if (zone_local(stamp.zone, early) == stamp.local)
        return early;
    time_t late = stamp.local - (zone_local(stamp.zone, after) - after);
    return zone_local(stamp.zone, late) == stamp.local ? late : early;
}
