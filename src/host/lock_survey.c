#include "host/lock_survey.h"

#include <errno.h>
#include <fcntl.h>

#include "base/memory.h"
#include "host/cgroup_private.h"
#include "host/cgroupfs.h"
#include "host/open_files.h"
#include "host/probe_map.h"

#define WANTS_MAX 64      /* for each job */
#define LINES_MAX 100000  /* of /proc/locks */
#define CALM_CPU_PARTS 10 /* a job that uses less than one such part of a CPU may be polling */

typedef struct Entry {
    SurveyedJob job;
    CgroupName name;
    uint64_t kernel_id;
    Pids pids;
    OpenFiles files;
    bool has_pids, has_files;
    FileLocks wants;
    FileLocks blocked_for; /* as the probes say */
    int64_t cpu_usec;      /* that it had used at `cpu_at`, which is 0 until that is read */
    usec_t cpu_at;
} Entry;

struct LockSurvey {
    Entry *entries;
    size_t count;
    int folder_fd, refusals_fd;
    const FileLock **held; /* by all the holders, in the order of the inodes */
    size_t held_count;
    bool is_any_wanted; /* as the probes say */
    LockFindings findings;
};

#define entries_foreach(entry, survey)                                                                       \
    for (Entry * (entry) = (survey)->entries; (entry) && (entry) < (survey)->entries + (survey)->count;      \
         (entry)++)

LockSurvey *lock_survey_new(void) {
    LockSurvey *survey = NEW(LockSurvey);
    survey->folder_fd = survey->refusals_fd = -1;
    return survey;
}

void lock_survey_free(LockSurvey *survey) {
    if (!survey)
        return;
    entries_foreach(entry, survey) {
        pids_clear(&entry->pids);
        open_files_clear(&entry->files);
        file_locks_clear(&entry->wants);
        file_locks_clear(&entry->blocked_for);
    }
    closep(&survey->folder_fd);
    closep(&survey->refusals_fd);
    free(survey->entries);
    free(survey->held);
    free(survey->findings.waits);
    free(survey);
}

static int compare_to_entry(const void *id, const void *entry) {
    return COMPARE(*(const JobId *)id, ((const Entry *)entry)->job.id.job);
}

static Entry *find_entry(const LockSurvey *survey, AttemptId id) {
    if (!survey || survey->count == 0)
        return NULL;
    Entry *entry = bsearch(&id.job, survey->entries, survey->count, sizeof(Entry), compare_to_entry);
    return entry && entry->job.id.number == id.number ? entry : NULL;
}

int lock_survey_count_known(const LockSurvey *survey, SurveyedJob job) {
    const Entry *entry = job.freeze > 0 ? find_entry(survey, job.id) : NULL;
    return entry && entry->job.freeze == job.freeze && entry->has_files ? (int)entry->files.locks.count : -1;
}

void lock_survey_add(LockSurvey *survey, SurveyedJob job, const Cgroup *cgroup, LockSurvey *earlier) {
    Entry entry = {job, cgroup->name, cgroup->kernel_id}, *before = find_entry(earlier, job.id);
    if (before && lock_survey_count_known(earlier, job) >= 0) {
        entry.has_files = true;
        entry.files = before->files;
        before->files = (OpenFiles){};
    }
    if (before && job.is_running && before->job.is_running) {
        entry.cpu_usec = before->cpu_usec;
        entry.cpu_at = before->cpu_at;
    }
    if (before && (!job.is_running || !before->job.is_running)) {
        entry.wants = before->wants;
        before->wants = (FileLocks){};
    }
    GROW(survey->entries, survey->count);
    survey->entries[survey->count++] = entry;
}

int lock_survey_open(LockSurvey *survey, const Tree *tree) {
    survey->folder_fd = fcntl(tree_fd(tree, HIERARCHY_V2), F_DUPFD_CLOEXEC, 0);
    if (survey->folder_fd < 0)
        return -errno;
    if (tree_refusals_fd(tree) < 0)
        return 0;
    survey->refusals_fd = fcntl(tree_refusals_fd(tree), F_DUPFD_CLOEXEC, 0);
    return survey->refusals_fd < 0 ? -errno : 0;
}

static const Pids *pids_of(const LockSurvey *survey, Entry *entry) {
    if (!entry->has_pids)
        entry->pids = pids_read(survey->folder_fd, entry->name.text);
    entry->has_pids = true;
    return &entry->pids;
}

static const OpenFiles *files_of(const LockSurvey *survey, Entry *entry) {
    if (!entry->has_files)
        entry->files = open_files_read(pids_of(survey, entry));
    entry->has_files = true;
    return &entry->files;
}

static int compare_inodes(const void *a, const void *b) {
    return COMPARE((*(const FileLock *const *)a)->inode, (*(const FileLock *const *)b)->inode);
}

static Entry *find_by_cgroup(const LockSurvey *survey, uint64_t cgroup_id) {
    entries_foreach(entry, survey) {
        if (entry->kernel_id == cgroup_id)
            return entry;
    }
    return NULL;
}

static bool note_wanted(uint64_t cgroup_id, const FileLock *lock, void *userdata) {
    LockSurvey *survey = userdata;
    const Entry *entry = find_by_cgroup(survey, cgroup_id);
    survey->is_any_wanted |= entry && entry->job.is_running;
    return entry;
}

static void choose_holders(LockSurvey *survey) {
    bool has_behind = false;
    entries_foreach(entry, survey) {
        has_behind |= entry->job.is_behind;
    }
    if (has_behind && survey->refusals_fd >= 0)
        probes_visit_wanted(survey->refusals_fd, note_wanted, survey);
    entries_foreach(entry, survey) {
        entry->job.is_holder |= entry->job.is_behind && (survey->refusals_fd < 0 || survey->is_any_wanted);
    }
}

static void find_held(LockSurvey *survey) {
    entries_foreach(entry, survey) {
        for (size_t i = 0; entry->job.is_holder && i < files_of(survey, entry)->locks.count; i++) {
            GROW(survey->held, survey->held_count);
            survey->held[survey->held_count++] = &entry->files.locks.items[i];
        }
    }
    if (survey->held_count > 0)
        qsort(survey->held, survey->held_count, sizeof(const FileLock *), compare_inodes);
}

static bool is_on_held_file(const LockSurvey *survey, const FileLock *lock) {
    return bsearch(&lock, survey->held, survey->held_count, sizeof(const FileLock *), compare_inodes);
}

static bool has_blocked_for(const Entry *entry, const FileLock *lock) {
    for (size_t i = 0; i < entry->blocked_for.count; i++) {
        const FileLock *own = &entry->blocked_for.items[i];
        if (own->inode == lock->inode && own->first == lock->first && own->last == lock->last &&
            own->is_flock == lock->is_flock && own->is_exclusive == lock->is_exclusive)
            return true;
    }
    return false;
}

/* The probes miss a wait that began before they were loaded, and may have had to forget one. */
static void credit_ofd_request(LockSurvey *survey, const FileLock *lock) {
    bool is_named = false;
    entries_foreach(entry, survey) {
        is_named |= has_blocked_for(entry, lock) && open_files_have(files_of(survey, entry), lock->inode);
    }
    entries_foreach(entry, survey) {
        if (entry->job.is_running && (!is_named || has_blocked_for(entry, lock)) &&
            open_files_have(files_of(survey, entry), lock->inode))
            file_locks_add(&entry->wants, lock, WANTS_MAX);
    }
}

static void find_blocked(LockSurvey *survey) {
    CLEANUP(fclosep) FILE *file = fopen("/proc/locks", "re");
    char line[256];
    for (size_t i = 0; file && i < LINES_MAX && fgets(line, sizeof(line), file); i++) {
        FileLock lock;
        if (!file_lock_parse(line, &lock) || !lock.is_request || !is_on_held_file(survey, &lock))
            continue;
        if (lock.pid < 0) {
            credit_ofd_request(survey, &lock);
            continue;
        }
        entries_foreach(entry, survey) {
            if (entry->job.is_running && pids_have(pids_of(survey, entry), lock.pid))
                file_locks_add(&entry->wants, &lock, WANTS_MAX);
        }
    }
}

static bool add_wanted(uint64_t cgroup_id, const FileLock *lock, void *userdata) {
    LockSurvey *survey = userdata;
    Entry *entry = find_by_cgroup(survey, cgroup_id);
    if (entry && is_on_held_file(survey, lock))
        file_locks_add(lock->is_request ? &entry->blocked_for : &entry->wants, lock, WANTS_MAX);
    return entry;
}

/* Since the survey before. */
static bool has_been_calm(const LockSurvey *survey, Entry *entry) {
    int64_t before_usec = entry->cpu_usec;
    usec_t since = entry->cpu_at;
    if (cgroupfs_read_number(survey->folder_fd, entry->name.text, "cpu.stat", "usage_usec",
                             &entry->cpu_usec) < 0)
        return false;
    entry->cpu_at = clock_usec(CLOCK_MONOTONIC);
    return since > 0 && (entry->cpu_usec - before_usec) * CALM_CPU_PARTS < entry->cpu_at - since;
}

static bool conflicts_with_any(const FileLocks *locks, const FileLock *lock) {
    for (size_t i = 0; i < locks->count; i++)
        if (file_locks_conflict(&locks->items[i], lock))
            return true;
    return false;
}

/* In a PID namespace, /proc/locks leaves out a lock whose taker has exited, and all that wait for it. */
static bool is_hidden(const FileLock *lock) {
    return lock->pid == 0;
}

/* A job that has locked the file too, but only to read, is no sign of a wait for a reader. One that writes
 * is: SQLite takes the last byte that it needs once the readers have gone. */
static void presume_wants(LockSurvey *survey, Entry *entry) {
    const OpenFiles *files = files_of(survey, entry);
    for (size_t i = 0; i < survey->held_count; i++) {
        const FileLock *held = survey->held[i];
        if ((survey->refusals_fd >= 0 && !is_hidden(held)) || !open_files_have(files, held->inode))
            continue;
        FileLock want = {held->inode,         held->device, 0, INT64_MAX, .is_flock = held->is_flock,
                         .is_exclusive = true};
        FileLock reading = want;
        reading.is_exclusive = false;
        want.is_exclusive =
            !conflicts_with_any(&files->locks, &want) || conflicts_with_any(&files->locks, &reading);
        file_locks_add(&entry->wants, &want, WANTS_MAX);
    }
}

static void find_wants(LockSurvey *survey) {
    bool presumes = survey->refusals_fd < 0;
    if (!presumes)
        probes_visit_wanted(survey->refusals_fd, add_wanted, survey);
    find_blocked(survey);
    for (size_t i = 0; i < survey->held_count; i++)
        presumes |= is_hidden(survey->held[i]);
    entries_foreach(entry, survey) {
        if (presumes && entry->job.is_running && has_been_calm(survey, entry))
            presume_wants(survey, entry);
    }
}

static bool waits_for(const Entry *waiter, const Entry *holder) {
    for (size_t i = 0; holder != waiter && holder->job.is_holder && i < waiter->wants.count; i++)
        if (conflicts_with_any(&holder->files.locks, &waiter->wants.items[i]))
            return true;
    return false;
}

static void find_waits(LockSurvey *survey) {
    LockFindings *findings = &survey->findings;
    entries_foreach(waiter, survey) {
        for (size_t i = 0; waiter->wants.count > 0 && i < survey->count; i++) {
            if (!waits_for(waiter, &survey->entries[i]))
                continue;
            GROW(findings->waits, findings->wait_count);
            findings->waits[findings->wait_count++] = (LockWait){waiter->job.id, survey->entries[i].job.id};
        }
    }
}

void lock_survey_run(LockSurvey *survey) {
    usec_t began_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID);
    choose_holders(survey);
    find_held(survey);
    survey->findings.has_locks = survey->held_count > 0;
    if (survey->findings.has_locks) {
        find_wants(survey);
        find_waits(survey);
    }
    closep(&survey->folder_fd);
    closep(&survey->refusals_fd);
    survey->findings.cost_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID) - began_usec;
}

const LockFindings *lock_survey_findings(const LockSurvey *survey) {
    return &survey->findings;
}
