/* Writes to the table `windows` how near the jobs' windows have come. The database follows those of ended
 * jobs by itself, judges their results, and says which have become late or ready; see sql/81-windows.sql. */
#pragma once

#include "fleet/leader/subjects.h"

/* For the ended jobs that follow the subject: it has come in, or has closed. */
void windows_note_arrival(Leader *leader, uint32_t uid, const char *subject, usec_t now);
void windows_note_closing(Leader *leader, uint32_t uid, const char *subject, Closing closing, usec_t now);
/* Its result is needed, or will be, before it has ended. */
void windows_note_late(Leader *leader, const Job *job, usec_t now);

/* Adds to a list in the round's argument for context_round(), and takes the item. */
void round_add_context(Leader *leader, const char *list, json_t *item);
