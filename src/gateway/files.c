/* The dashboard's files, and jobs' results. */
#include "base/embedded.h"

#include <ctype.h>

#include "gateway/routes.h"

#define FILE_NAME_MAX 100
#define BLOCK_BYTES (64 << 10)

static const char *type_of(const char *name) {
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".json", "application/json"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (streq(strrchr(name, '.') ?: "", types[i][0]))
            return types[i][1];
    return "application/octet-stream";
}

static void answer_file(Exchange *exchange, const char *name) {
    for (const EmbeddedFile *file = embedded_files; file->name; file++)
        if (streq(file->name, name)) {
            exchange_answer_bytes(exchange, type_of(name), file->bytes, file->size);
            return;
        }
    exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "no such route; /openapi.json lists them");
}

void serve_file(Exchange *exchange) {
    answer_file(exchange, exchange->name ?: "index.html");
}

void serve_openapi(Exchange *exchange) {
    answer_file(exchange, "openapi.json");
}

/* The name is its user's text, and goes into a header and then onto somebody's disk. */
static char *disposition_of(const char *path) {
    const char *base = basename(path);
    CLEANUP(freep) char *name = string_copy(base + strlen(base) - MIN(strlen(base), FILE_NAME_MAX));
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == name || !strchr(".-", *c)))
            *c = '_';
    return string_format("attachment; filename=\"%s\"", *name ? name : "result");
}

/* The agent empties a result that it removes, and sendfile() would then be tried for ever. */
static ssize_t read_result(void *fd, uint64_t position, char *buffer, size_t room) {
    ssize_t size = pread(*(int *)fd, buffer, room, (off_t)position);
    return size > 0 ? size : (ssize_t)MHD_CONTENT_READER_END_WITH_ERROR;
}

static void close_result(void *fd) {
    closep(fd);
    free(fd);
}

void answer_result(Exchange *exchange, json_t *reply) {
    uint64_t size = (uint64_t)json_integer_value(json_object_get(reply, "size"));
    CLEANUP(freep)
    char *disposition = disposition_of(json_string_value(json_object_get(reply, "name")) ?: "");
    int *fd = NEW(int);
    *fd = take_fd(&exchange->reply_fd);
    exchange_answer(exchange, MHD_HTTP_OK, "application/octet-stream",
                    MHD_create_response_from_callback(size, BLOCK_BYTES, read_result, fd, close_result));
    exchange_add_header(exchange, "Content-Disposition", disposition);
}
