/* An agent with all its modules and a real store in a temporary folder, but with no keeper and no event loop.
 * A test makes calls as a client, and flushes at times of its choosing. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/rpc/methods.h"
#include "agent/state/transaction.h"

#define USER 54321
#define AGENT_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

extern Agent *agent;
/* Just after the set-up. Methods read the clock themselves, so a test only looks ahead of it. */
extern usec_t start;

int set_up(void **state);
int tear_down(void **state);
/* Forgets all that is only in memory. */
void restart(void);

/* The modules' part of a flush. Returns when the next is due. */
usec_t flush_at(usec_t now);

/* As USER. */
void send_call(const char *method, const char *request);
void send_batch(const char *lines);
void reconnect(void);
/* The next reply as "ERROR-NAME TEXT", with no name for a success, or NULL. It lasts until the next. */
const char *take_reply(void);
#define assert_reply_has(words) assert_non_null(strstr(take_reply() ?: "", words))

void set_store_failing(bool fails);
/* On a second connection, which sees only what is committed. Returns the first value, or 0. */
int64_t other_process(const char *sql);
/* In the open transaction. */
JobId add_job(JobState state, const char *line);
