/* The routes of the methods that add jobs to the fleet or change them there. */
#pragma once

#include "agent/rpc/methods.h"

int route_submit(Call *call, json_t *request, Error *error);
int route_start_template(Call *call, json_t *request, Error *error);
int route_set(Call *call, json_t *request, Error *error);
int route_rerun(Call *call, json_t *request, Error *error);
