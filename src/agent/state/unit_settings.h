/* Settings on which a service manager's units have a say too. None is passed over in silence: the keeper gets
 * those that are its own, and one that the units contradict is refused. */
#pragma once

#include "agent/state/settings.h"

/* For an agent that joins a keeper. Takes the settings as the file has them, before any option.
 *
 * A contradiction that was there when the state directory was first checked is only logged, for as long as it
 * stays the same. That host has been working with the units' value, and an upgrade must not stop it. */
int unit_settings_check(const Config *file, const ConfigSource *source, Error *error);

/* Replaces this process with the keeper, which gets `state-dir`, `probes` and then these arguments. */
int unit_settings_exec_keeper(const ConfigSource *source, char **arguments, Error *error);
