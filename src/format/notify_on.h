/* The events for which a job's --notify command runs. */
#pragma once

#include "base/error.h"

typedef enum NotifyOn {
    NOTIFY_ON_READY = 1 << 0,
    NOTIFY_ON_LATE = 1 << 1,
    NOTIFY_ON_FAILED = 1 << 2,
    NOTIFY_ON_END = 1 << 3,
} NotifyOn;

/* Of a list such as failed,late. */
int notify_on_check(const char *text, Error *error);
/* The bits of a list that has been checked, or for NULL those of the default. */
unsigned notify_on_events(const char *text);
