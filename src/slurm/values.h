/* Times and sizes as Slurm writes them. An error quotes the text; the caller names the option. */
#pragma once

#include "format/units.h"

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, rounded up to whole minutes. 0, -1 and UNLIMITED give 0. */
int time_limit_parse(const char *text, int64_t *ret_seconds, Error *error);
/* A whole number with K, M (the default), G or T, rounded up to whole MiB. */
int memory_parse(const char *text, int64_t *ret_mib, Error *error);

typedef enum Tense {
    TENSE_FUTURE, /* a time of day is the next one */
    TENSE_PAST,   /* it is today's */
} Tense;

/* now[+-COUNT[UNIT]], HH:MM[:SS] [AM|PM], noon and the like, today, tomorrow, YYYY-MM-DD or MM/DD[/YY], or a
 * date and a time. It is in this process's time zone. */
int date_parse(const char *text, time_t now, Tense tense, time_t *ret, Error *error);

ShortText duration_full(int64_t seconds);  /* 00:01:05, 2-00:01:05 */
ShortText duration_brief(int64_t seconds); /* 1:05, 3:01:05, 2-00:01:05 */
ShortText memory_text(int64_t mib);        /* 100M, 2G */
/* 2026-12-25T14:00:00, or as SLURM_TIME_FORMAT says. */
ShortText date_text(time_t moment);
