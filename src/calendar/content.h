/* From a calendar's bytes to text that libical can be trusted with.
 *
 * libical returns what it has of a file that is cut short, as if the other events had been deleted. Of times
 * and rules it drops or guesses what it does not understand. So the structure is checked here, only the lines
 * that nigh uses are passed on, and those with times get "X-" before their names, which keeps them text. */
#pragma once

#include <libical/ical.h>

#include "base/error.h"

/* The caller frees the result, which is one VCALENDAR or an XROOT of several. */
int content_parse(const char *bytes, size_t size, icalcomponent **ret, Error *error);

/* Of the properties that are kept as text, by their names in the standard: the first, and the next. libical
 * has one cursor for each component, so look up nothing else of it between the two. */
icalproperty *content_first(icalcomponent *component, const char *name);
icalproperty *content_next(icalcomponent *component, const char *name);
#define content_foreach(property, component, name)                                                           \
    for (icalproperty * (property) = content_first(component, name); property;                               \
         (property) = content_next(component, name))

const char *content_name(icalproperty *property);
/* Takes NULL, and gives "" for it. */
const char *content_value(icalproperty *property);
/* Its TZID, or NULL. */
const char *content_zone_name(icalproperty *property);

/* Refuses a component with a line that libical could not parse. */
int content_check(icalcomponent *component, Error *error);
