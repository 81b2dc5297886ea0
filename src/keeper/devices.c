#include "keeper/devices.h"

#include "base/log.h"
#include "host/cgroup_owner.h"
#include "host/parcel.h"
#include "keeper/run.h"

#define LOOK_USEC USEC_PER_SEC

static const char *path_of(const char *file) {
    return strchr(file, '=') + 1;
}

static bool holds(const Run *run, const char *file) {
    size_t length = strcspn(file, "=");
    for (const char *unit = run->units; unit && *unit; unit = strchrnul(unit, ' '), unit += *unit == ' ')
        if (strncmp(unit, file, length) == 0 && (unit[length] == ' ' || unit[length] == '\0'))
            return true;
    return false;
}

static bool holds_any(const Devices *devices, const Run *run) {
    for (size_t i = 0; i < devices->files.count; i++)
        if (holds(run, devices->files.items[i]))
            return true;
    return false;
}

/* Units may share a device, and whoever holds one of them can open it. */
static int load_filter(const Devices *devices, const Run *run) {
    CLEANUP(freep) DeviceNumber *refused = NEW_ARRAY(DeviceNumber, devices->files.count);
    size_t count = 0;
    for (size_t i = 0; i < devices->files.count; i++)
        refused[i] = devices->found[i].number;
    for (size_t i = 0; i < devices->files.count; i++) {
        bool is_held = holds(run, devices->files.items[i]);
        for (size_t other = 0; is_held && other < devices->files.count; other++)
            if (refused[other] == devices->found[i].number)
                refused[other] = DEVICE_NONE;
    }
    for (size_t i = 0; i < devices->files.count; i++)
        if (refused[i] != DEVICE_NONE)
            refused[count++] = refused[i];
    return device_filter_load(refused, count);
}

static int filter_run(Devices *devices, const Run *run, int (*attach)(int filter_fd, int cgroup_fd)) {
    CLEANUP(closep) int cgroup_fd = cgroup_open_directory(run->cgroup, "."), own_fd = -1;
    if (cgroup_fd < 0)
        return cgroup_fd;
    if (devices->files.count == 0)
        return run->keeps_filters ? 0 : device_filter_replace(-1, cgroup_fd);
    if (holds_any(devices, run)) {
        own_fd = load_filter(devices, run);
        return own_fd < 0 ? own_fd : attach(own_fd, cgroup_fd);
    }
    int filter_fd = devices->shared_fd ?: load_filter(devices, run);
    if (filter_fd < 0)
        return filter_fd;
    devices->shared_fd = filter_fd;
    return attach(filter_fd, cgroup_fd);
}

static void drop_shared_filter(Devices *devices) {
    if (devices->shared_fd > 0)
        close(devices->shared_fd);
    devices->shared_fd = 0;
}

/* An attempt that has no process yet is left to devices_confine(). */
static void refilter_runs(Keeper *keeper) {
    Devices *devices = &keeper->devices;
    drop_shared_filter(devices);
    devices->failure = 0;
    list_foreach (Run, run, &keeper->runs, link) {
        if (!run->cgroup || run->child.pid <= 0 || run->phase > RUN_EMPTYING)
            continue;
        int r = filter_run(devices, run, run->keeps_filters ? device_filter_attach : device_filter_replace);
        if (r < 0 && r != -ENOENT)
            devices->failure = -r;
    }
}

/* With a filter that refuses nothing. An ancestor's program can forbid others below it. */
static int try_filter(const Keeper *keeper) {
    int jobs_fd = tree_fd(keeper->root.tree, HIERARCHY_V2);
    CLEANUP(closep) int filter_fd = device_filter_load(NULL, 0);
    int r = filter_fd < 0 ? filter_fd : device_filter_attach(filter_fd, jobs_fd);
    if (r >= 0)
        r = device_filter_detach(filter_fd, jobs_fd);
    return r < 0 ? r : 1;
}

static char *describe_trial(int trial) {
    if (trial >= 0)
        return string_copy("");
    if (geteuid() != 0)
        return string_copy("only an agent that root runs can keep jobs out of device files");
    return string_format("the kernel refuses a cgroup device program (%s)", strerror(-trial));
}

/* No filter has its number, so a holder of another unit could open it the moment that it appears. NVIDIA's
 * library makes such files itself, and would then count that GPU among the job's. */
static bool is_unseen(const FoundDevice *found) {
    return found->number == DEVICE_NONE;
}

static char *describe_file(const char *file, const FoundDevice *found) {
    int length = (int)strcspn(file, is_unseen(found) ? "." : "="), cause = found->cause;
    if (cause == ENOENT)
        return string_format("%.*s=%s is missing", length, file, path_of(file));
    if (cause == ENODEV)
        return string_format("%.*s=%s is not a device file", length, file, path_of(file));
    return string_format("%.*s=%s cannot be examined (%s)", length, file, path_of(file), strerror(cause));
}

static void report(Keeper *keeper) {
    const Devices *devices = &keeper->devices;
    if (!keeper->agent)
        return;
    CLEANUP(strv_clear) Strv strings = {};
    strv_push_owned(&strings, describe_trial(devices->trial));
    for (size_t i = 0; i < devices->files.count; i++) {
        const char *file = devices->files.items[i];
        if (devices->found[i].cause)
            strv_push_owned(&strings, describe_file(file, &devices->found[i]));
        if (devices->failure)
            strv_push_owned(&strings,
                            string_format("%.*s=a running job cannot be kept out of it (%s)",
                                          (int)strcspn(file, "."), file, strerror(devices->failure)));
    }
    CLEANUP(closep) int parcel_fd = parcel_pack(&strings, 1);
    Message message = message_new(MESSAGE_DEVICES, (AttemptId){}, devices->serial);
    int r = parcel_fd < 0 ? parcel_fd : channel_send_fds(keeper->agent, message, &parcel_fd, 1);
    keeper->devices.is_unreported = r < 0;
}

/* A file that has gone keeps its number, since another node may lead to the same device. Returns whether a
 * number has changed. */
static bool find_numbers(Devices *devices) {
    bool has_changed = false;
    for (size_t i = 0; i < devices->files.count; i++) {
        FoundDevice *found = &devices->found[i];
        struct stat status;
        int cause = stat(path_of(devices->files.items[i]), &status) < 0 ? errno
                    : device_number_of(&status) == DEVICE_NONE          ? ENODEV
                                                                        : 0;
        DeviceNumber number = cause ? found->number : device_number_of(&status);
        has_changed |= number != found->number;
        devices->is_unreported |= cause != found->cause;
        *found = (FoundDevice){number, cause};
    }
    return has_changed;
}

static void on_timer(Timer *timer);

static void look(Keeper *keeper, bool has_new_files) {
    Devices *devices = &keeper->devices;
    int trial = devices->trial, failure = devices->failure;
    if (trial <= 0 && devices->files.count > 0)
        devices->trial = try_filter(keeper);
    bool has_new_numbers = find_numbers(devices);
    if (devices->trial > 0 && (has_new_files || has_new_numbers || trial <= 0 || failure))
        refilter_runs(keeper);
    if (devices->is_unreported || devices->trial != trial || devices->failure != failure)
        report(keeper);
    timer_start(&keeper->loop, &devices->timer,
                devices->files.count > 0 ? loop_now(&keeper->loop) + LOOK_USEC : USEC_NEVER, on_timer);
}

static void on_timer(Timer *timer) {
    look(CONTAINER_OF(timer, Keeper, devices.timer), false);
}

/* The place of the first that begins so, or their count. */
static size_t find_file(const Strv *files, const char *start, size_t length) {
    size_t i = 0;
    while (i < files->count && strncmp(files->items[i], start, length) != 0)
        i++;
    return i;
}

/* A job's variable counts the devices that it could open at its start. If it could then open more, the same
 * numbers would lead to other jobs' devices. */
static void keep_filters_of_holders(Keeper *keeper, const char *file) {
    list_foreach (Run, run, &keeper->runs, link)
        run->keeps_filters |= holds(run, file);
}

void devices_set(Keeper *keeper, const Strv *files) {
    Devices *devices = &keeper->devices;
    Strv *old = &devices->files;
    for (size_t i = 0; i < old->count; i++)
        if (find_file(files, old->items[i], strcspn(old->items[i], "=") + 1) == files->count)
            keep_filters_of_holders(keeper, old->items[i]);

    FoundDevice *found = files->count > 0 ? NEW_ARRAY(FoundDevice, files->count) : NULL;
    bool has_new_files = files->count != old->count;
    for (size_t i = 0; i < files->count; i++) {
        size_t place = find_file(old, files->items[i], strlen(files->items[i]) + 1);
        has_new_files |= place == old->count;
        if (place < old->count)
            found[i] = devices->found[place];
    }
    free(devices->found);
    devices->found = found;
    strv_clear(old);
    for (size_t i = 0; i < files->count; i++)
        strv_push(&devices->files, files->items[i]);
    look(keeper, has_new_files);
}

void devices_handle(Keeper *keeper, const Packet *packet) {
    CLEANUP(strv_clear) Strv files = {};
    int r = packet->fd_count > 0 ? parcel_unpack(packet->fds[0], &files) : -EMFILE;
    for (size_t i = 0; r >= 0 && i < files.count; i++)
        r = strchr(files.items[i], '=') ? 0 : -EBADMSG;
    if (r < 0) {
        log_errno(r, "cannot read which device files there are");
        return;
    }
    keeper->devices.serial = packet->message.value;
    keeper->devices.is_unreported = true;
    devices_set(keeper, &files);
}

static bool can_give(const Devices *devices, const Run *run) {
    for (size_t i = 0; i < devices->files.count; i++) {
        const char *file = devices->files.items[i];
        if (!holds(run, file))
            continue;
        if (devices->trial <= 0 || devices->found[i].cause)
            return false;
        for (size_t other = 0; other < devices->files.count; other++)
            if (is_unseen(&devices->found[other]) &&
                strncmp(devices->files.items[other], file, strcspn(file, ".") + 1) == 0)
                return false;
    }
    return true;
}

int devices_confine(Run *run) {
    Devices *devices = &run->keeper->devices;
    if (devices->files.count == 0)
        return 0;
    look(run->keeper, false);
    if (!(run->id.number & ATTEMPT_HELPER) && !can_give(devices, run))
        return -ENODEV;
    return devices->trial > 0 ? filter_run(devices, run, device_filter_attach) : 0;
}

void devices_give_back(const Run *run) {
    if (holds_any(&run->keeper->devices, run))
        look(run->keeper, false);
}

void devices_close(Devices *devices) {
    timer_stop(&devices->timer);
    drop_shared_filter(devices);
    strv_clear(&devices->files);
    free(TAKE(devices->found));
}
