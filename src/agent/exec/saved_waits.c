#include "agent/exec/saved_waits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/folder.h"
#include "format/json.h"
#include "format/units.h"

/* A backup takes only folders whose names are all letters. */
#define FOLDER "open-waits"
#define FILE_BYTES_MAX ((size_t)64 << 20)

static void saved_wait_clear(SavedWait *wait) {
    job_ids_clear(&wait->jobs);
    job_ids_clear(&wait->muted);
}

static char *path_of(uint64_t number) {
    return string_format(FOLDER "/%" PRIu64, number);
}

void saved_wait_write(int state_fd, uint64_t number, const SavedWait *wait) {
    json_auto_t *object = must(json_pack(
        "{si sI sI sb so so}", "pid", wait->client.pid, "start_ticks", (json_int_t)wait->client.start_ticks,
        "caller", (json_int_t)wait->caller, "person", wait->is_person, "jobs", job_ids_to_json(&wait->jobs),
        "muted", job_ids_to_json(&wait->muted)));
    CLEANUP(freep) char *path = path_of(number), *text = json_print(object);
    mkdirat(state_fd, FOLDER, 0700);
    CLEANUP(closep) int fd = openat(state_fd, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0 && write(fd, text, strlen(text)) != (ssize_t)strlen(text))
        unlinkat(state_fd, path, 0);
}

void saved_wait_remove(int state_fd, uint64_t number) {
    CLEANUP(freep) char *path = path_of(number);
    unlinkat(state_fd, path, 0);
}

static JobIds read_ids(const json_t *list) {
    JobIds ids = {};
    for (size_t i = 0; i < json_array_size(list); i++)
        job_ids_push(&ids, (JobId)json_integer_value(json_array_get(list, i)));
    job_ids_sort(&ids);
    return ids;
}

static bool read_wait(int folder_fd, const char *name, SavedWait *ret) {
    CLEANUP(freep) char *text = NULL;
    size_t size;
    json_auto_t *object = NULL;
    json_t *jobs, *muted;
    json_int_t start_ticks, caller;
    int pid, is_person;
    if (file_read(folder_fd, name, FILE_BYTES_MAX, &text, &size) < 0 ||
        json_parse_object(text, size, &object, &(Error){}) < 0 ||
        json_unpack(object, "{si sI sI sb so so}", "pid", &pid, "start_ticks", &start_ticks, "caller",
                    &caller, "person", &is_person, "jobs", &jobs, "muted", &muted) < 0)
        return false;
    *ret = (SavedWait){{pid, start_ticks}, (JobId)caller, is_person, read_ids(jobs), read_ids(muted)};
    return true;
}

void saved_waits_visit(int state_fd, void (*visit)(uint64_t number, const SavedWait *wait, void *userdata),
                       void *userdata) {
    CLEANUP(closep) int folder_fd = folder_open(state_fd, FOLDER);
    CLEANUP(strv_clear) Strv names = {};
    if (folder_fd < 0 || folder_list(folder_fd, S_IFREG, &names) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(saved_wait_clear) SavedWait wait = {};
        int64_t number;
        if (parse_integer(names.items[i], 1, INT64_MAX, &number, &(Error){}) >= 0 &&
            read_wait(folder_fd, names.items[i], &wait))
            visit((uint64_t)number, &wait, userdata);
        else
            unlinkat(folder_fd, names.items[i], 0);
    }
}
