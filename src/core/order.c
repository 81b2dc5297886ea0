#include "core/order.h"

extern const OrderType order_fifo;
extern const OrderType order_priority;

const OrderType *const order_types[] = {
    &order_fifo,
    &order_priority,
    NULL,
};
