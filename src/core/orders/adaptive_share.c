#include "core/orders/adaptive_share.h"

#include <math.h>

static double used_after(const Share *share, double usec) {
    return share->used + (share->slots + share->load) * usec / share->weight;
}

void share_group_advance(ShareGroup *group, usec_t now) {
    if (now <= group->at)
        return;
    double usec = (double)(now - group->at), most = group->level;
    double neediest_before = INFINITY, neediest = INFINITY;
    list_foreach (Share, share, &group->active, active) {
        most = MAX(most, used_after(share, usec));
        if (share->waiting > 0) {
            neediest_before = MIN(neediest_before, share->used);
            neediest = MIN(neediest, used_after(share, usec));
        }
    }
    group->level = most;
    list_foreach (Share, share, &group->active, active) {
        /* Slots that nobody else wanted leave no debt. Otherwise a member keeps what its waiting has earned,
         * or one with a single job would lose the slot as soon as it had won it. */
        double least = isinf(neediest) ? most : neediest - MAX(neediest_before - share->used, 0);
        share->used = MAX(used_after(share, usec), share->waiting > 0 ? 0 : least);
        group->level = MIN(group->level, share->used);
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
    bool is_active = share->slots > 0 || share->waiting > 0 || share->load > 0;
    (is_active ? list_append : list_remove)(&group->active, &share->active);
}

void share_set_load(ShareGroup *group, Share *share, double load, usec_t now) {
    if (share->load == load)
        return;
    share_group_advance(group, now);
    share->load = load;
    share_change(group, share, 0, 0, now);
}

double share_standing(const ShareGroup *group, const Share *share, double credit) {
    return share->used + ((share->slots + share->load) / share->weight - credit) * (double)group->turn_usec;
}

bool share_takes(const ShareGroup *group, const Share *taker, double taker_credit, const Share *holder,
                 double holder_credit, uint32_t holder_slots_lost) {
    return share_standing(group, taker, taker_credit - 1) <=
           share_standing(group, holder, holder_credit + holder_slots_lost / holder->weight);
}
