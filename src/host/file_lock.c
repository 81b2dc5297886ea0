#include "host/file_lock.h"

#include <sys/sysmacros.h>

#include "base/memory.h"

enum {
    WORD_KIND,
    WORD_ADVISORY,
    WORD_TYPE,
    WORD_PID,
    WORD_MAJOR,
    WORD_MINOR,
    WORD_INODE,
    WORD_FIRST,
    WORD_LAST
};

/* Such as "3: -> POSIX  ADVISORY  WRITE 812 fe:01:5243 120 EOF". */
bool file_lock_parse(const char *line, FileLock *ret) {
    static const char separators[] = " \t:";
    char text[160], *rest;
    snprintf(text, sizeof(text), "%.*s", (int)strcspn(line, "\n"), line);
    const char *word = strtok_r(text, separators, &rest) ? strtok_r(NULL, separators, &rest) : NULL;
    bool is_request = word && streq(word, "->");
    const char *words[WORD_LAST + 1] = {is_request ? strtok_r(NULL, separators, &rest) : word};
    for (size_t i = 1; i <= WORD_LAST && words[i - 1]; i++)
        words[i] = strtok_r(NULL, separators, &rest);
    const char *kind = words[WORD_KIND];
    if (!words[WORD_LAST] || !(streq(kind, "FLOCK") || streq(kind, "POSIX") || streq(kind, "OFDLCK")))
        return false;
    *ret = (FileLock){
        .inode = strtoull(words[WORD_INODE], NULL, 10),
        .device = makedev(strtoul(words[WORD_MAJOR], NULL, 16), strtoul(words[WORD_MINOR], NULL, 16)),
        .first = strtoll(words[WORD_FIRST], NULL, 10),
        .last = streq(words[WORD_LAST], "EOF") ? INT64_MAX : strtoll(words[WORD_LAST], NULL, 10),
        .pid = (pid_t)strtol(words[WORD_PID], NULL, 10),
        .is_flock = streq(kind, "FLOCK"),
        .is_exclusive = streq(words[WORD_TYPE], "WRITE"),
        .is_request = is_request,
    };
    return true;
}

static bool share_file_and_kind(const FileLock *a, const FileLock *b) {
    return a->inode == b->inode && a->device == b->device && a->is_flock == b->is_flock;
}

bool file_locks_conflict(const FileLock *a, const FileLock *b) {
    return share_file_and_kind(a, b) && (a->is_exclusive || b->is_exclusive) && a->first <= b->last &&
           b->first <= a->last;
}

void file_locks_add(FileLocks *locks, const FileLock *lock, size_t count_max) {
    if (locks->count >= count_max)
        return;
    for (size_t i = 0; i < locks->count; i++) {
        const FileLock *other = &locks->items[i];
        if (share_file_and_kind(other, lock) && other->is_exclusive == lock->is_exclusive &&
            other->first == lock->first && other->last == lock->last)
            return;
    }
    GROW(locks->items, locks->count);
    locks->items[locks->count++] = *lock;
}

void file_locks_clear(FileLocks *locks) {
    free(locks->items);
    *locks = (FileLocks){};
}
