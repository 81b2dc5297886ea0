/* Showing how the net and "take the cheapest" compare with Min-Min. */
#pragma once

#include "format/json.h"
#include "plan/net_train.h"

void grades_put(json_t *object, NetGrade of_net, NetGrade of_cheapest);
void grades_print(NetGrade of_net, NetGrade of_cheapest);
