/* Writing CSV that a spreadsheet can open safely. */
#pragma once

#include <stdio.h>

/* Writes one CSV field, quoted where it must be. One that a spreadsheet would take for a formula gets an
 * apostrophe in front. */
void csv_write_field(FILE *out, const char *bytes);
/* A cell without the apostrophe that csv_write_field() put in front. */
const char *csv_unguard(const char *cell);
