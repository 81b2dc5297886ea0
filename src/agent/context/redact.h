/* Takes the context that a trigger gave a job out of its spec. */
#pragma once

#include "format/spec.h"

/* False if it had none. */
bool spec_redact_context(Spec *spec);
