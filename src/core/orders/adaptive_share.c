#include "core/orders/adaptive_share.h"

#include <math.h>

void share_group_advance(ShareGroup *group, usec_t now) {
    if (now <= group->at)
        return;
    double least_waiting = INFINITY, most = group->level;
    list_foreach (Share, share, &group->active, active) {
        share->used += share->slots * (double)(now - group->at) / share->weight;
        most = MAX(most, share->used);
        if (share->waiting > 0)
            least_waiting = MIN(least_waiting, share->used);
    }
    /* Slots that nobody else wanted leave no debt. */
    group->level = MAX(group->level, MIN(least_waiting, most));
    list_foreach (Share, share, &group->active, active) {
        share->used = MAX(share->used, group->level);
    }
    group->at = now;
}

bool share_group_contended(const ShareGroup *group) {
    if (group->active.count < 2)
        return false;
    list_foreach (Share, share, &group->active, active) {
        if (share->waiting > 0)
            return true;
    }
    return false;
}

void share_change(ShareGroup *group, Share *share, int slots, int waiting, usec_t now) {
    share_group_advance(group, now);
    share->used = MAX(share->used, group->level);
    share->slots += (uint32_t)slots;
    share->waiting += (size_t)waiting;
    (share->slots > 0 || share->waiting > 0 ? list_append : list_remove)(&group->active, &share->active);
}

double share_standing(const ShareGroup *group, const Share *share, double credit) {
    return share->used + (share->slots / share->weight - credit) * (double)group->turn_usec;
}

bool share_takes(const ShareGroup *group, const Share *taker, double taker_credit, const Share *holder,
                 double holder_credit, uint32_t holder_slots_lost) {
    return share_standing(group, taker, taker_credit - 1) <=
           share_standing(group, holder, holder_credit + holder_slots_lost / holder->weight);
}
