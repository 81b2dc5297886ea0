/* Slots divided over time among the members of a group, by weight. It knows nothing of jobs or users, so
 * groups can nest.
 *
 * A member's standing is the slot time that it has used, plus a turn for each slot that it holds; the lowest
 * is owed the next slot. Only waiting earns anything: a member that wants no more keeps pace with those
 * that do. Credit, counted in turns, brings a member's slots forward but gives it no more of them. */
#pragma once

#include "base/list.h"
#include "base/time.h"

typedef struct Share {
    double weight;
    double used; /* slots × microseconds ÷ weight */
    uint32_t slots;
    double load; /* counts as so many more slots, which nobody can take away */
    size_t waiting;
    Link active;
} Share;

typedef struct ShareGroup {
    List active; /* the members that hold or want slots, or have a load */
    double level;
    usec_t turn_usec, at;
} ShareGroup;

/* Call it before reading standings at a new time. */
void share_group_advance(ShareGroup *group, usec_t now);
/* Whether standings can change who has a slot. */
bool share_group_contended(const ShareGroup *group);

/* The member holds or waits for more, or fewer. */
void share_change(ShareGroup *group, Share *share, int slots, int waiting, usec_t now);
void share_set_load(ShareGroup *group, Share *share, double load, usec_t now);

double share_standing(const ShareGroup *group, const Share *share, double credit);
/* Whether the taker would still be a turn behind the holder once a slot had changed hands. */
bool share_takes(const ShareGroup *group, const Share *taker, double taker_credit, const Share *holder,
                 double holder_credit, uint32_t holder_slots_lost);
