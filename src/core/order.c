#include "core/order.h"

extern const OrderType order_adaptive;
extern const OrderType order_fifo;
extern const OrderType order_priority;
extern const OrderType order_token;
extern const OrderType order_hrrn;
extern const OrderType order_fair;
extern const OrderType order_combined;

const OrderType *const order_types[] = {
    &order_fifo, &order_priority, &order_token,    &order_hrrn,
    &order_fair, &order_combined, &order_adaptive, NULL,
};
