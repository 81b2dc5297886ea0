/* The agent's names on D-Bus. docs/api.md describes the methods. */
#pragma once

#define API_SERVICE "org.nigh.Agent1"
#define API_INTERFACE "org.nigh.Agent1"
#define API_PATH "/org/nigh/Agent1"
#define API_SIGNAL "Event"

#define API_ERROR_INVALID "org.nigh.Agent1.Error.Invalid"
#define API_ERROR_NOT_FOUND "org.nigh.Agent1.Error.NotFound"
#define API_ERROR_DENIED "org.nigh.Agent1.Error.Denied"
#define API_ERROR_UNAUTHENTICATED "org.nigh.Agent1.Error.Unauthenticated"
#define API_ERROR_LIMIT "org.nigh.Agent1.Error.Limit"
#define API_ERROR_FAILED "org.nigh.Agent1.Error.Failed"

#define API_PAGE_MAX 500 /* records in one reply */

/* How nigh-fleet reaches the agent, and as whom unless the setting `fleet-user` says otherwise. */
#define FLEET_LINE_METHOD "OpenFleetLine"
#define FLEET_ACCOUNT "nigh-fleet"
