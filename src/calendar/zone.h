/* The zones that one VCALENDAR names: by its own VTIMEZONE in the years that this covers, and otherwise by
 * the rules of the known zone with that name. */
#pragma once

#include "calendar/clock.h"
#include "calendar/content.h"

/* NULL is the zone of this process. */
typedef struct Zone Zone;

typedef struct Zones {
    icalcomponent *calendar;
    Zone **items; /* those that have been asked for */
    size_t count;
} Zones;

void zones_clear(Zones *zones);
int zones_find(Zones *zones, const char *name, Zone **ret, Error *error);
/* That of times which name none. */
int zones_default(Zones *zones, Zone **ret, Error *error);
Zone *zone_utc(void);
/* The TZID of a VTIMEZONE. */
const char *zone_definition_name(icalcomponent *definition);

time_t zone_local(Zone *zone, time_t utc);
/* A time that the clocks skip or repeat gets the offset from before the change, as in RFC 5545. */
time_t zone_to_utc(Zone *zone, time_t local);
