#include "fixture.h"

#include "agent/views/job_search.h"

#define JOBS 300
#define PAGE 7
#define WANTED "{\"argv\":[\"echo\",\"Needle\"]}"
#define OTHER "{\"argv\":[\"echo\"],\"env\":[\"A=needle\"]}"

/* With a deadline that has passed, each step reads one job. */
static JobSearch *search_in_steps(const char *text, int64_t offset, size_t *ret_steps) {
    JobFilter filter = {.uid = USER, .states = STATES_ALL, .offset = offset, .limit = PAGE};
    assert_int_equal(job_pattern_parse(agent, text, &filter.pattern, &(Error){}), 0);
    JobSearch *search = job_search_new(agent, filter);
    int r;
    for (*ret_steps = 1; (r = job_search_step(search, 0)) == 0;)
        ++*ret_steps;
    assert_int_equal(r, 1);
    return search;
}

static void assert_page(const FoundList *list, const JobIds *all, size_t offset, bool from_latest) {
    assert_int_equal(list->row_total, all->count);
    assert_int_equal(list->count, MIN((size_t)PAGE, all->count - MIN(offset, all->count)));
    for (size_t i = 0; i < list->count; i++)
        assert_int_equal(list->rows[i].id,
                         all->items[from_latest ? all->count - 1 - offset - i : offset + i]);
}

static void every_page_is_right_when_the_search_is_left_after_each_job(void **state) {
    JobIds queued[2] = {}, ended[2] = {}; /* all, and those that match */
    unsigned seed = 17;
    for (size_t i = 0; i < JOBS; i++) {
        bool has_ended = rand_r(&seed) % 2 || (i > 100 && i < 130), matches = rand_r(&seed) % 2;
        JobId id = add_job(has_ended ? JOB_DONE : JOB_QUEUED, matches ? WANTED : OTHER);
        for (size_t list = 0; list <= matches; list++)
            job_ids_push(has_ended ? &ended[list] : &queued[list], id);
    }
    flush_at(start);
    restart();

    for (size_t list = 0; list < 2; list++) {
        for (size_t offset = 0, steps; offset < ended[list].count + PAGE; offset += PAGE) {
            JobSearch *search = search_in_steps(list ? "nEEDLE" : NULL, (int64_t)offset, &steps);
            const Found *found = job_search_found(search);
            assert_true(steps > (list ? JOBS : PAGE));
            assert_int_equal(found->ended, ended[list].count);
            assert_page(&found->lists[JOB_LIST_QUEUED], &queued[list], offset, false);
            assert_page(&found->lists[JOB_LIST_ENDED], &ended[list], offset, true);
            job_search_free(search);
        }
        job_ids_clear(&queued[list]);
        job_ids_clear(&ended[list]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        AGENT_TEST(every_page_is_right_when_the_search_is_left_after_each_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
