#include "agent/triggers/zones.h"

#include <fcntl.h>

#include "agent/rpc/methods.h"
#include "base/paths.h"
#include "base/text.h"

#define READING_TIMEOUT_USEC (20 * USEC_PER_SEC)
#define FRESH_USEC USEC_PER_HOUR
#define FRESH_PROBLEM_USEC (5 * USEC_PER_SEC)

static usec_t age_usec(const Zone *zone) {
    return zone->read_at > 0 ? clock_usec(CLOCK_BOOTTIME) - zone->read_at : USEC_NEVER;
}

static void zone_free(List *zones, Zone *zone) {
    list_remove(zones, &zone->link);
    helper_abandon(zone->helper);
    closep(&zone->answer_fd);
    free(zone->name);
    free(zone->problem);
    free(zone);
}

void zones_free(List *zones) {
    list_foreach (Zone, zone, zones, link) {
        zone_free(zones, zone);
    }
}

Zone *zone_hold(List *zones, Agent *agent, uid_t uid, const char *name, void (*on_read)(Zone *zone)) {
    Zone *found = NULL;
    list_foreach (Zone, zone, zones, link) {
        if (zone->holders == 0 && !zone->helper && age_usec(zone) > FRESH_PROBLEM_USEC)
            zone_free(zones, zone);
        else if (zone->uid == uid && streq(zone->name, name))
            found = zone;
    }
    if (!found) {
        found = NEW(Zone);
        *found = (Zone){agent, uid, string_copy(name), .answer_fd = -1, .on_read = on_read};
        list_append(zones, &found->link);
    }
    found->holders++;
    return found;
}

void zone_release(Zone *zone) {
    if (zone)
        zone->holders--;
}

size_t zones_count(const List *zones, uid_t uid) {
    size_t count = 0;
    list_foreach (Zone, zone, zones, link) {
        count += zone->uid == uid;
    }
    return count;
}

bool zone_is_stale(const Zone *zone) {
    return !zone->helper && age_usec(zone) > (zone->problem ? FRESH_PROBLEM_USEC : FRESH_USEC);
}

/* Takes the problem, which may be NULL. */
static void note_outcome(Zone *zone, char *problem) {
    free(zone->problem);
    zone->problem = problem;
    zone->read_at = clock_usec(CLOCK_BOOTTIME);
}

static char *take_answer(Zone *zone, const AttemptEnd *end) {
    CLEANUP(closep) int fd = take_fd(&zone->answer_fd);
    char text[OFFSETS_BYTES_MAX + 1] = "";
    bool has_answered = end->ending == ENDING_EXITED && read(fd, text, OFFSETS_BYTES_MAX) > 0;
    if (has_answered && end->code != 0)
        return text_printable(text);
    if (has_answered && offsets_parse(text, &zone->offsets) >= 0)
        return NULL;
    return string_copy("cannot read the time zone: nigh-calendar gave no answer");
}

static void on_done(void *userdata, const AttemptEnd *end) {
    Zone *zone = userdata;
    zone->helper = NULL;
    note_outcome(zone, take_answer(zone, end));
    zone->holders++;
    zone->on_read(zone);
    calls_resume(&zone->calls);
    zone_release(zone);
}

static int start_helper(Zone *zone, const Identity *identity) {
    int ends[2];
    CLEANUP(closep) int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null_fd < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    CLEANUP(closep) int read_fd = ends[0], write_fd = ends[1];
    CLEANUP(freep)
    char *program = path_beside_program("nigh-calendar"),
         *option = string_format(OFFSETS_OPTION "%s", zone->name);
    int r = helper_start(zone->agent,
                         &(HelperRequest){.identity = identity,
                                          .origin = &(Origin){.directory = "/", .umask = 077},
                                          .argv = {(char *[]){program, option, NULL}, 2},
                                          .stdio = (int[]){null_fd, write_fd, null_fd},
                                          .timeout_usec = READING_TIMEOUT_USEC,
                                          .done = on_done,
                                          .userdata = zone},
                         &zone->helper);
    if (r >= 0)
        zone->answer_fd = take_fd(&read_fd);
    return r;
}

void zone_read(Zone *zone, const Identity *identity) {
    int r = start_helper(zone, identity);
    if (r < 0)
        note_outcome(zone, string_format("cannot read the time zone: %s", strerror(-r)));
}
