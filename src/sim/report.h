/* A finished study, for programs and for people. */
#pragma once

#include "sim/study.h"

void report_json(const Study *study, FILE *out);
void report_table(const Study *study, FILE *out);
void report_chart(const Study *study, Measure measure, FILE *out);
