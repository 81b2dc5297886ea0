/* Loads the eBPF probes for the keeper. */
#pragma once

#include "base/error.h"
#include "host/channel.h"

/* Takes a request of SETUP_PROBES, and adds its descriptors to the answer. */
int load_probes(const Packet *request, Packet *answer, Error *error);
