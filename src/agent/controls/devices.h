/* Resources' device files. The keeper is told of them, and keeps jobs out. Until it reports that it can, and
 * that it has seen all of a resource's files, that resource is withheld: no job that wants it starts. A file
 * that goes missing later withholds only its unit. */
#pragma once

#include "agent/state/agent.h"
#include "format/json.h"

/* Tells the keeper, if the files have changed or if it has only just been joined. */
void devices_configure(Agent *agent, bool is_new_keeper);
/* The keeper's answer; see MESSAGE_DEVICES. */
void devices_reported(Agent *agent, int64_t serial, const Strv *report);

/* Why the resource or one of its units is withheld, or NULL. */
const char *devices_problem(const Agent *agent, const char *resource);
/* Why this host can keep no job out of any device file, or NULL. */
const char *devices_impossible(const Agent *agent);
/* Whether a job that starts now can open no files of the resource but those of its own units. */
bool devices_are_enforced(const Agent *agent, const DeclaredResource *resource);

/* Sets a resource's "devices", "usable" and "problem". */
void devices_describe(const Agent *agent, const DeclaredResource *resource, json_t *object);
