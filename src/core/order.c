#include "core/order.h"

const OrderType *const order_types[] = {&order_fifo, &order_priority, NULL};
