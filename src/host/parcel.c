#include "host/parcel.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* A member of any width. */
typedef union Number {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
} Number;

static int64_t number_load(const Tag *tag, const void *member) {
    Number n = {};
    memcpy(&n, member, tag->size);
    int64_t value = tag->size == 1 ? n.i8 : tag->size == 2 ? n.i16 : tag->size == 4 ? n.i32 : n.i64;
    bool was_extended = tag->type == TAG_UNSIGNED && tag->size < sizeof(value);
    return was_extended ? value & ((INT64_C(1) << 8 * tag->size) - 1) : value;
}

static int number_store(const Tag *tag, void *member, const char *text) {
    char *end;
    int64_t value = strtoll(text, &end, 10);
    Number n = tag->size == 1   ? (Number){.i8 = (int8_t)value}
               : tag->size == 2 ? (Number){.i16 = (int16_t)value}
               : tag->size == 4 ? (Number){.i32 = (int32_t)value}
                                : (Number){.i64 = value};
    if (end == text || *end || number_load(tag, &n) != value || (tag->type == TAG_FLAG && value != 1))
        return -EBADMSG;
    memcpy(member, &n, tag->size);
    return 0;
}

void parcel_begin(ParcelWriter *writer) {
    *writer = (ParcelWriter){};
    writer->stream = must(open_memstream(&writer->bytes, &writer->size));
}

void parcel_add(ParcelWriter *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(writer->stream, format, arguments);
    va_end(arguments);
    putc('\0', writer->stream);
}

void parcel_add_fields(ParcelWriter *writer, const Tag *tags, const void *object) {
    for (const Tag *tag = tags; tag->name; tag++) {
        const void *member = (const char *)object + tag->offset;
        if (tag->type == TAG_LIST) {
            const Strv *list = member;
            for (size_t i = 0; i < list->count; i++)
                parcel_add(writer, "%s=%s", tag->name, list->items[i]);
        } else if (tag->type == TAG_TEXT) {
            if (*(char *const *)member)
                parcel_add(writer, "%s=%s", tag->name, *(char *const *)member);
        } else if (tag->type == TAG_CHARS) {
            if (*(const char *)member)
                parcel_add(writer, "%s=%s", tag->name, (const char *)member);
        } else if (number_load(tag, member) != 0) {
            parcel_add(writer, "%s=%" PRId64, tag->name, number_load(tag, member));
        }
    }
}

int memory_file_new(const char *name, const void *bytes, size_t size) {
    CLEANUP(closep) int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -errno;
    if (pwrite(fd, bytes, size, 0) != (ssize_t)size)
        return -ENOMEM;
    return fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0 ? -errno : take_fd(&fd);
}

int parcel_finish(ParcelWriter *writer) {
    bool complete = !ferror(writer->stream);
    complete &= fclose(writer->stream) == 0;
    CLEANUP(freep) char *bytes = writer->bytes;
    return complete ? memory_file_new("nigh-parcel", bytes, writer->size) : -ENOMEM;
}

int parcel_open(int fd, Parcel *ret) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -EBADF;
    CLEANUP(freep) char *bytes = NEW_ARRAY(char, status.st_size + 1);
    if (pread(fd, bytes, status.st_size, 0) != status.st_size)
        return -EIO;
    *ret = (Parcel){bytes, bytes, bytes + status.st_size};
    bytes = NULL;
    return 0;
}

void parcel_clear(Parcel *parcel) {
    free(parcel->bytes);
    *parcel = (Parcel){};
}

char *parcel_next(Parcel *parcel) {
    char *string = parcel->next < parcel->end ? parcel->next : NULL;
    if (string)
        parcel->next += strlen(string) + 1;
    return string;
}

static void list_point_at(Strv *list, char *item) {
    if (!list->items)
        GROW(list->items, 0);
    GROW(list->items, list->count + 1);
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
}

int parcel_read_field(char *field, const Tag *tags, void *object) {
    char *equals = strchr(field, '=');
    if (!equals)
        return -EBADMSG;
    size_t length = (size_t)(equals - field);
    for (const Tag *tag = tags; tag->name; tag++) {
        if (strncmp(tag->name, field, length) != 0 || tag->name[length])
            continue;
        void *member = (char *)object + tag->offset;
        if (tag->type == TAG_LIST)
            list_point_at(member, equals + 1);
        else if (tag->type == TAG_TEXT)
            *(char **)member = equals + 1;
        else if (tag->type == TAG_CHARS)
            snprintf(member, tag->size, "%s", equals + 1);
        else
            return number_store(tag, member, equals + 1);
        return 0;
    }
    return -EPROTONOSUPPORT;
}

int parcel_pack(const Strv *lists, size_t list_count) {
    ParcelWriter writer;
    parcel_begin(&writer);
    for (size_t list = 0; list < list_count; list++)
        for (size_t i = 0; i < lists[list].count; i++)
            parcel_add(&writer, "%s", lists[list].items[i]);
    return parcel_finish(&writer);
}

int parcel_unpack(int fd, Strv *ret) {
    CLEANUP(parcel_clear) Parcel parcel = {};
    int r = parcel_open(fd, &parcel);
    if (r < 0)
        return r;
    *ret = (Strv){};
    for (const char *string; (string = parcel_next(&parcel));)
        strv_push(ret, string);
    return 0;
}
