/* What the policy commands do. */
#pragma once

#include "cli/command.h"

HEAVY(policy_list);
HEAVY(policy_show);
HEAVY(policy_check);
HEAVY(policy_use);
