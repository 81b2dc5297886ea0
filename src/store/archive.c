#include "store/archive.h"

#include <fcntl.h>
#include <limits.h>
#include <nettle/base16.h>
#include <sys/stat.h>

#include "base/memory.h"

#define MAGIC "nigh backup 1\n"
#define PIECE_BYTES ((size_t)1 << 20)
#define LOWER "abcdefghijklmnopqrstuvwxyz"

bool archive_takes_folder(const char *name) {
    return *name && !name[strspn(name, LOWER)];
}

static void put(Archive *archive, const void *data, size_t size) {
    sha256_update(&archive->hash, size, data);
    fwrite(data, 1, size, archive->file);
}

/* The caller frees it. */
static char *last_line(struct sha256_ctx *hash) {
    uint8_t digest[SHA256_DIGEST_SIZE];
    char digits[2 * SHA256_DIGEST_SIZE + 1] = {};
    sha256_digest(hash, sizeof(digest), digest);
    base16_encode_update(digits, sizeof(digest), digest);
    return string_format("end %s\n", digits);
}

Archive archive_begin(FILE *file) {
    Archive archive = {file};
    sha256_init(&archive.hash);
    put(&archive, MAGIC, strlen(MAGIC));
    return archive;
}

int archive_add(Archive *archive, const char *name, int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    CLEANUP(freep) char *piece = must(malloc(PIECE_BYTES));
    off_t offset = 0;
    ssize_t size;
    do {
        size = pread(fd, piece, MIN(PIECE_BYTES, (size_t)(status.st_size - offset)), offset);
        if (size < 0)
            return -errno;
        CLEANUP(freep) char *head = string_format("%zd %s\n", size, name);
        put(archive, head, strlen(head));
        put(archive, piece, (size_t)size);
        offset += size;
    } while (size > 0 && offset < status.st_size && !ferror(archive->file));
    return 0;
}

void archive_end(Archive *archive) {
    CLEANUP(freep) char *line = last_line(&archive->hash);
    fputs(line, archive->file);
}

/* -EBADMSG for a name that would lead elsewhere. */
static int append_piece(int folder_fd, char *name, const char *piece, size_t size) {
    char *slash = strchr(name, '/'), *file = slash ? slash + 1 : name;
    if (!*file || *file == '.' || strchr(file, '/'))
        return -EBADMSG;
    if (slash) {
        *slash = '\0';
        if (!archive_takes_folder(name))
            return -EBADMSG;
        mkdirat(folder_fd, name, 0700);
        *slash = '/';
    }
    CLEANUP(closep) int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    for (ssize_t written = 0; fd >= 0 && size > 0; piece += written, size -= (size_t)written)
        if ((written = write(fd, piece, size)) < 0)
            return -errno;
    return fd < 0 ? -errno : 0;
}

static int unpack_pieces(FILE *file, int folder_fd, struct sha256_ctx *hash) {
    CLEANUP(freep) char *piece = must(malloc(PIECE_BYTES));
    char line[PATH_MAX];
    while (fgets(line, sizeof(line), file)) {
        if (strncmp(line, "end ", strlen("end ")) == 0) {
            CLEANUP(freep) char *expected = last_line(hash);
            return streq(line, expected) && fgetc(file) == EOF ? 0 : -EBADMSG;
        }
        char *rest, *end = strchr(line, '\n');
        size_t size = strtoull(line, &rest, 10);
        if (!end || *rest != ' ' || size > PIECE_BYTES || fread(piece, 1, size, file) != size)
            break;
        sha256_update(hash, strlen(line), (const uint8_t *)line);
        sha256_update(hash, size, (const uint8_t *)piece);
        *end = '\0';
        int r = append_piece(folder_fd, rest + 1, piece, size);
        if (r < 0)
            return r;
    }
    return feof(file) ? -ENODATA : -EBADMSG;
}

int archive_unpack(FILE *file, int folder_fd, Error *error) {
    char magic[sizeof(MAGIC)] = {};
    bool is_backup = fread(magic, 1, strlen(MAGIC), file) > 0 && streq(magic, MAGIC);
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, strlen(MAGIC), (const uint8_t *)MAGIC);
    int r = is_backup ? unpack_pieces(file, folder_fd, &hash) : 0;
    if (ferror(file))
        return error_errno(error, -errno, "cannot read it");
    if (!is_backup)
        return error_set(error, EINVAL, "`nigh backup` did not write it; unpack a tar archive with tar");
    if (r == -ENODATA || r == -EBADMSG)
        return error_set(error, EINVAL, "the backup is %s", r == -ENODATA ? "cut short" : "damaged");
    return r < 0 ? error_errno(error, r, "cannot unpack it in the state directory") : 0;
}
