/* Getting v2 controllers for the tree. Any cgroup but the root can either hold processes or hand controllers
 * to its children, so the keeper may first have to leave the one that it was started in, its home. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define CONTROLLERS_LEAF "keeper"

/* Has `home` hand controllers to `top`, its child, unless that would mean moving a process other than the
 * caller and the starter. True if those two were moved, into the leaf beneath `top`. */
bool controllers_claim(const char *home, const char *top, pid_t starter);
/* Has a folder beneath `top` hand on those that it has. */
void controllers_pass_down(const char *top, const char *folder);
/* Undoes all that, given the one folder that was passed down to, and moves the leaf's processes home. */
void controllers_give_back(const char *top, const char *folder);
