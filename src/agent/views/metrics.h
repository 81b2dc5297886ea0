/* Metrics, in Prometheus' text format. Names are given without their "nigh_". */
#pragma once

#include <stdio.h>

void metric_print_head(FILE *out, const char *name, const char *help);
/* One without labels, and its head. */
void metric_print(FILE *out, const char *name, const char *help, double value);
/* Up to the label's closing quote. */
void metric_print_labelled(FILE *out, const char *name, const char *label, const char *bytes);
