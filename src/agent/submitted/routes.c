#include "agent/submitted/routes.h"

#include "agent/state/module.h"

static const Route routes[] = {
    {"Submit", route_submit},
    {"StartTemplate", route_start_template},
    {"Set", route_set},
    {"Rerun", route_rerun},
    {},
};

const Module submitted_module = {.routes = routes};
