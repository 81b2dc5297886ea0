/* Refuses a --listen that is sure to fail, by trying it with the submitter's own rights. */
#pragma once

#include "format/spec.h"

int listen_check(const Spec *spec, Error *error);
