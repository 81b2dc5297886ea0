/* Three papers at once: need sets the class, token turns share the slots within a class, and the
 * response ratio scales the weights. */
#include "base/memory.h"
#include "core/orders/ratio.h"
#include "core/orders/token.h"

enum {
    COMBINED_BOOST = TOKEN_PARAMETER_COUNT
};

static double boost_of(const Order *order) {
    return order->core->policy.parameters[COMBINED_BOOST];
}

static void seat(Order *order, Job *job, usec_t now) {
    token_seat(order, job, now);
    ratio_scale_weight(order, job, boost_of(order), now);
}

static usec_t end(Order *order, usec_t now) {
    usec_t turn = token_end(order, now), review = ratio_review_weights(order, boost_of(order), now);
    return MIN(turn, review);
}

static char *explain(Order *order, const Job *job, usec_t now) {
    CLEANUP(freep) char *turns = token_explain(order, job, now), *ratio = ratio_explain(job, now);
    return string_format("%s %s That multiplies its weight, by at most %g.", turns, ratio, boost_of(order));
}

const OrderType order_combined = {
    .name = "combined",
    .parameters = (const OrderParameter[]){TOKEN_PARAMETERS, [COMBINED_BOOST] = RATIO_BOOST_PARAMETER, {}},
    TOKEN_HOOKS,
    .seat = seat,
    .end = end,
    .explain = explain,
};
