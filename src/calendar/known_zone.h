/* The zones of the IANA database, by whatever name a program gives them. */
#pragma once

#include "calendar/clock.h"

#define ZONE_FOLDER "/usr/share/zoneinfo"

typedef struct KnownZone KnownZone;

/* NULL if the name means none, or could mean several. */
KnownZone *known_zone_new(const char *name);
/* Takes NULL. */
void known_zone_free(KnownZone *zone);

/* How far its clocks are ahead of UTC at that time. NULL is the zone of this process. */
time_t known_zone_offset(KnownZone *zone, time_t utc);
/* The C library has one zone at a time. This gives the process its own again. */
void known_zones_leave(void);

/* Whether they differ only in case, spaces and punctuation. */
bool zone_names_match(const char *a, const char *b);
