#include "agent/submitted/routes.h"

#include "agent/state/module.h"

static const Route routes[] = {
    {"Submit", route_submit},
    {},
};

const Module submitted_module = {.routes = routes};
