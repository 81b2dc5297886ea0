#include "cli/request.h"

#include <pwd.h>

#include "cli/record.h"
#include "format/output.h"

json_t *named_request(const Invocation *invocation) {
    json_t *request = must(json_object());
    json_put_bytes(request, "name", invocation->words.items[0]);
    return request;
}

int request_put_pairs(json_t *object, char *const *pairs, size_t count, const char *form, Error *error) {
    for (size_t i = 0; i < count; i++) {
        const char *pair = pairs[i];
        size_t length = strcspn(pair, "=");
        if (length == 0 || !pair[length])
            return error_set(error, EINVAL, "\"%s\" is not %s", format_excerpt(pair).text, form);
        if (json_object_getn(object, pair, length))
            return error_set(error, EINVAL, "%.*s is given twice", (int)length, pair);
        if (json_object_setn_new(object, pair, length, json_string(pair + length + 1)) < 0)
            return error_set(error, EINVAL, "\"%s\" is not UTF-8", format_excerpt(pair).text);
    }
    return 0;
}

int request_put_user(json_t *request, const char *option, const char *name, Error *error) {
    const struct passwd *user = getpwnam(name);
    int64_t uid = user ? user->pw_uid : 0;
    if (!user && parse_integer(name, 0, UINT32_MAX - 1, &uid, error) < 0)
        return error_set(error, EINVAL, "%s: there is no user \"%s\"", option, format_excerpt(name).text);
    json_object_set_new(request, "uid", json_integer(uid));
    return 0;
}

int command_call(Invocation *invocation, const char *method, json_t *request) {
    json_auto_t *reply = NULL, *named = named_request(invocation);
    Error error;
    if (client_call(&invocation->client, method, request, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(named);
    return EXIT_SUCCESS;
}

void complain_of_fleet(const json_t *reply) {
    if (record_text(reply, "fleet_error"))
        complain("the fleet's jobs are left out: %s", record_text(reply, "fleet_error"));
}

int command_list(Invocation *invocation, const char *method, const json_t *request, const char *key,
                 void (*print)(const json_t *list)) {
    json_auto_t *reply = NULL;
    Error error;
    if (client_call(&invocation->client, method, request, &reply, &error) < 0)
        return fail(&error);
    complain_of_fleet(reply);
    const json_t *list = json_object_get(reply, key);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_object_get(json_array_get(list, i), "uid"))
            record_add_user(json_array_get(list, i));
    (invocation->json ? output_json : print)(list);
    return EXIT_SUCCESS;
}
