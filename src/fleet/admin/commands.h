/* `nigh fleet init`, `invite` and `join`, for which nigh executes nigh-fleet. */
#pragma once

/* The first argument is the command's name. Returns the exit status. */
int admin_main(int argc, char **argv);
