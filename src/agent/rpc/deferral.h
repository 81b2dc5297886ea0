/* Calls that are put off before they have had any effect, and are later run again from the start. */
#pragma once

#include "agent/rpc/methods.h"

/* Puts the call in that list, which it leaves when it is freed. The method's name must be a constant. Returns
 * 0. */
int call_postpone(Call *call, List *calls, const char *method, const json_t *request);
void deferral_free(Deferral *deferral);

/* Runs each again. One that is put off anew stays for the next time. */
void calls_resume(List *calls);
void calls_fail(List *calls, int r, const Error *error);
