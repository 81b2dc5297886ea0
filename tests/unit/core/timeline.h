/* Plays jobs of known length through the scene's core, which has one slot. */
#pragma once

#include "scene.h"

/* Times are in units. The name is also the job's kind, and the service time its --estimate if asked. */
typedef struct Part {
    char name;
    int arrival, service;
    Demand demand; /* as if measured, unless its CPUs are 0 */
    bool estimated;
} Part;

typedef struct Timeline {
    char text[128]; /* who ran in each unit, or a dot */
    double mean_turnaround, mean_response;
} Timeline;

/* The parts are in order of arrival, and end with one that has no name. */
Timeline timeline_play(const Part *parts, double unit_seconds);
