/* Refuses an --output or --error that the job is sure not to open, judging with the submitter's own rights.
 * It opens and makes nothing. */
#pragma once

#include "format/spec.h"

/* `may_appear` if an earlier job could still make a missing folder. */
int output_check(const Spec *spec, bool may_appear, Error *error);
