/* SETUP_TRAFFIC: see host/setup_protocol.h. */
#pragma once

#include "base/error.h"
#include "host/channel.h"

int load_traffic(Packet *answer, Error *error);
