#include "agent/state/module.h"

#include "base/memory.h"

static void **state_of(Agent *agent, const Module *module) {
    return (void **)((char *)agent + module->state.offset);
}

void modules_new(Agent *agent, const Module *const *modules) {
    agent->modules = modules;
    modules_foreach (module, agent) {
        if (module->state.size > 0)
            *state_of(agent, module) = must(calloc(1, module->state.size));
    }
}

int modules_restore(Agent *agent, Error *error) {
    modules_foreach (module, agent) {
        int r = module->restore ? module->restore(agent, error) : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

void modules_free(Agent *agent) {
    size_t count = 0;
    while (agent->modules[count])
        count++;
    while (count-- > 0)
        if (agent->modules[count]->free)
            agent->modules[count]->free(agent);
    modules_foreach (module, agent) {
        if (module->state.size > 0)
            free(*state_of(agent, module));
    }
}
