#include "core/place.h"

#include <math.h>

#include "base/macro.h"

#define EARTH_RADIUS_M 6371008.8
/* A subject is near within this many radii, or this far from the edge if that is more. */
#define NEAR_RADII 5
#define NEAR_LEAST_M 1000
/* Or if it would arrive within the lead, or this long if that is more. */
#define HORIZON_LEAST_USEC (10 * USEC_PER_MINUTE)
/* Leaving takes this much more distance than arriving. */
#define HYSTERESIS 1.25
/* Without a heading, it takes this much distance, or the radius, to believe that a subject has turned. */
#define TURN_LEAST_M 100
/* With a heading that agrees it takes less, but more than a fix of no stated accuracy wavers. */
#define HEADED_TURN_LEAST_M 30
/* Below it a phone's heading is noise. */
#define MOVING_M_PER_S 0.5

static double radians(double degrees) {
    return degrees * M_PI / 180;
}

double distance_m(const Fix *a, const Fix *b) {
    double north = sin(radians(b->latitude - a->latitude) / 2),
           east = sin(radians(b->longitude - a->longitude) / 2);
    double haversine = north * north + cos(radians(a->latitude)) * cos(radians(b->latitude)) * east * east;
    return 2 * EARTH_RADIUS_M * asin(sqrt(MIN(haversine, 1)));
}

/* Negative if it moves away. */
static double speed_towards(const Fix *from, const Fix *to) {
    if (from->heading < 0)
        return 0;
    double here = radians(from->latitude), there = radians(to->latitude),
           east = radians(to->longitude - from->longitude);
    double bearing =
        atan2(sin(east) * cos(there), cos(here) * sin(there) - sin(here) * cos(there) * cos(east));
    return from->speed_m_per_s * cos(radians(from->heading) - bearing);
}

/* Only a change of distance that the fix's error cannot explain is a turn. */
static void follow_turns(Approach *approach, double distance, double error, double speed, double radius_m) {
    double sign = approach->receding ? -1 : 1, back_m = sign * (distance - approach->turn_m);
    double margin = sign * speed < -MOVING_M_PER_S ? HEADED_TURN_LEAST_M : MAX(radius_m, TURN_LEAST_M);
    bool turned = approach->has_turn && back_m - error > margin;
    /* A vague fix must not set a mark that the next good one seems to turn back from. */
    if (!approach->has_turn || turned || back_m + error < 0)
        approach->turn_m = distance + (turned ? -sign : sign) * error;
    approach->receding ^= turned;
    approach->has_turn = true;
}

Proximity approach_update(Approach *approach, const Fix *subject, const Fix *place, double radius_m,
                          usec_t lead_usec) {
    double distance = distance_m(subject, place), error = subject->accuracy_m + place->accuracy_m;
    double speed = speed_towards(subject, place) + speed_towards(place, subject);
    bool was_in = approach->has_turn && approach->proximity == PROXIMITY_IN;
    bool was_near = approach->has_turn && approach->proximity <= PROXIMITY_NEAR;
    if (was_in ? distance - error <= radius_m * HYSTERESIS
               : distance <= radius_m && error <= MAX(2 * radius_m, TURN_LEAST_M)) {
        double least_m = MIN(distance + error, was_in ? approach->turn_m : INFINITY);
        *approach = (Approach){PROXIMITY_IN, .has_turn = true, .turn_m = MAX(least_m, radius_m)};
        return PROXIMITY_IN;
    }
    follow_turns(approach, distance, error, speed, radius_m);
    double reach_m = MAX(NEAR_RADII * radius_m, radius_m + NEAR_LEAST_M);
    double driven_m = radius_m + speed * usec_to_seconds(MAX(lead_usec, HORIZON_LEAST_USEC));
    /* One who has come near stays so, through a red light too, until they turn. */
    bool near = !approach->receding && (was_near || (distance <= MAX(reach_m, driven_m) && error <= reach_m));
    return approach->proximity = near ? PROXIMITY_NEAR : PROXIMITY_OUT;
}
