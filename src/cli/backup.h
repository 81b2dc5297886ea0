/* What `nigh backup` does. */
#pragma once

#include "cli/command.h"

HEAVY(back_up);
