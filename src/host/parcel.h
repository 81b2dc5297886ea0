/* A parcel is a memory file of NUL-ended strings, for what would not fit in a packet.
 *
 * Most parcels have tagged fields, "name=value", which a table maps to a struct's members. A member that is
 * zero or NULL is left out, and a name that the reader does not know is refused. So a new field reaches an
 * older reader only where it is used, and is then never ignored. Names never change their meaning. */
#pragma once

#include "base/memory.h"
#include "base/strv.h"

typedef enum TagType {
    TAG_SIGNED,
    TAG_UNSIGNED,
    TAG_FLAG,
    TAG_TEXT,  /* a pointer */
    TAG_CHARS, /* an array */
    TAG_LIST,  /* a Strv, with a field for each item */
} TagType;

/* A table ends in an empty one. */
typedef struct Tag {
    const char *name;
    TagType type;
    size_t offset, size;
} Tag;

#define TAG(name, type, object, member)                                                                      \
    { name, type, offsetof(object, member), sizeof(((object){}).member) }

typedef struct ParcelWriter {
    FILE *stream;
    char *bytes;
    size_t size;
} ParcelWriter;

void parcel_begin(ParcelWriter *writer);
void parcel_add(ParcelWriter *writer, const char *format, ...) PRINTF_LIKE(2, 3);
void parcel_add_fields(ParcelWriter *writer, const Tag *tags, const void *object);
/* Yields its descriptor. */
int parcel_finish(ParcelWriter *writer);

/* The strings stay in one block, since after a clone each page that the keeper frees is copied first. */
typedef struct Parcel {
    char *bytes, *next, *end;
} Parcel;

int parcel_open(int fd, Parcel *ret);
void parcel_clear(Parcel *parcel);
/* NULL past the last. */
char *parcel_next(Parcel *parcel);
/* Sets the member that the field names. Text points into the field, and a list's array is the caller's to
 * free. -EPROTONOSUPPORT for an unknown name. */
int parcel_read_field(char *field, const Tag *tags, void *object);

/* For a parcel of plain strings. Packing yields its descriptor. */
int parcel_pack(const Strv *lists, size_t list_count);
int parcel_unpack(int fd, Strv *ret);

/* Yields the descriptor of a memory file that has these bytes, and cannot be changed. */
int memory_file_new(const char *name, const void *bytes, size_t size);
