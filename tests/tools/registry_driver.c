// tools/registry_driver.c: lets the end-to-end tests keep one registry client, and make many calls
// at once with it.
//
//     registry_driver OPTIONS
//
// OPTIONS is JSON, and so is each line of standard input, which starts or cancels a call. Each
// reply is printed as a line of JSON. The end of the input closes the client.
#include "data/build.h"
#include "data/json.h"
#include "oci/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    Arena arena;
    Value id;
    Repository repository;
    RegistryCall *call;
} Call;

typedef struct {
    Arena arena;
    RegistryClient *client;
    uv_poll_t poll;
    Buf input;
    VEC(Call *) calls; // by their ids
} Driver;

static void require(bool succeeded, const Diag *diag) {
    if (succeeded)
        return;
    fprintf(stderr, "%s\n", diag->message);
    abort();
}

static void on_reply(void *data, const RegistryReply *reply) {
    static const char *const outcomes[] = {"failed", "not found", "ok"};
    Call *call = data;
    Arena *arena = &call->arena;
    Str line = json_text(arena, MAP_OF(arena, FIELD("id", call->id),
                                       FIELD("outcome", value_cstr(outcomes[reply->outcome])),
                                       FIELD("type", value_string(reply->media_type)),
                                       FIELD("body", value_string(reply->body)),
                                       FIELD("digest", value_string(reply->digest)),
                                       FIELD("next", value_string(reply->next_page)),
                                       FIELD("error", value_cstr(reply->diag.message)),
                                       FIELD("fix", value_cstr(reply->diag.fix))));
    printf("%.*s\n", STR_ARG(line));
    fflush(stdout);
    call->call = NULL;
    arena_free(arena);
}

static RegistryEndpoint endpoint_named(Str name) {
    if (str_is(name, "head"))
        return REGISTRY_MANIFEST_HEAD;
    if (str_is(name, "blob"))
        return REGISTRY_BLOB;
    return str_is(name, "referrers") ? REGISTRY_REFERRERS : REGISTRY_MANIFEST;
}

static void start_call(Driver *driver, Value command) {
    Arena *arena = &driver->arena;
    Diag diag = {.message = "out of memory"};
    Call *call = ARENA_NEW(arena, Call, 1);
    require(call && VEC_PUSH(arena, &driver->calls, call), &diag);
    *call = (Call){arena_make(16 * MIB),
                   value_int((int64_t)driver->calls.len - 1),
                   {value_text(command, "registry"), value_text(command, "path")}};
    Value configs = value_field(command, "configs");
    for (size_t i = 0; i < value_item_count(configs); i++) {
        Source config = {str_format(arena, "config %zu", i + 1),
                         json_text(arena, configs.items[i])};
        RegistryCredentialVec all = {0};
        require(credentials_read_config(arena, &config, &all, &diag) &&
                    credentials_match(arena, &all, call->repository.registry, call->repository.path,
                                      &call->repository.credentials),
                &diag);
    }
    RegistryRequest request = {.repository = &call->repository,
                               .endpoint = endpoint_named(value_text(command, "endpoint")),
                               .name = value_text(command, "name"),
                               .next_page = value_text(command, "next"),
                               .max_size = (size_t)value_int_or(value_field(command, "max"), MIB)};
    call->call = registry_send(driver->client, &request, &call->arena, on_reply, call);
    require(call->call, &diag);
}

static void run_command(Driver *driver, Str line) {
    Value command;
    Diag diag = {0};
    require(json_parse_text(&driver->arena, str_copy(&driver->arena, line), &command, &diag),
            &diag);
    size_t cancelled = (size_t)value_int_or(value_field(command, "cancel"), -1);
    if (cancelled < driver->calls.len)
        registry_cancel(driver->calls.items[cancelled]->call);
    else
        start_call(driver, command);
}

static void on_input(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    Driver *driver = poll->data;
    char bytes[64 * KIB];
    ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count <= 0) {
        registry_client_close(driver->client);
        uv_close((uv_handle_t *)poll, NULL);
        return;
    }
    buf_add(&driver->input, (Str){bytes, (size_t)count});
    for (Str line, rest; str_cut(buf_str(&driver->input), '\n', &line, &rest);) {
        run_command(driver, line);
        buf_drop_front(&driver->input, line.len + 1);
    }
}

int main(int argc, char **argv) {
    Driver driver = {.arena = arena_make(256 * MIB)};
    Diag diag = {0};
    Value given;
    require(json_parse_text(&driver.arena, str_from(argc > 1 ? argv[1] : ""), &given, &diag),
            &diag);
    RegistryOptions options = {.ca = {STR("the CA"), value_text(given, "ca")},
                               .proxy = proxy_settings_from_environment(),
                               .timeout_ms =
                                   (uint64_t)value_int_or(value_field(given, "timeout_ms"), 0)};
    Value plain = value_field(given, "plain");
    for (size_t i = 0; i < value_item_count(plain); i++)
        require(VEC_PUSH(&driver.arena, &options.plain_http, value_str(plain.items[i])), &diag);

    uv_loop_t loop;
    require(uv_loop_init(&loop) == 0 && uv_poll_init(&loop, &driver.poll, STDIN_FILENO) == 0 &&
                registry_client_open(&loop, &options, &driver.client, &diag),
            &diag);
    driver.poll.data = &driver;
    uv_poll_start(&driver.poll, UV_READABLE, on_input);
    uv_run(&loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < driver.calls.len; i++)
        arena_free(&driver.calls.items[i]->arena);
    buf_free(&driver.input);
    arena_free(&driver.arena);
    return uv_loop_close(&loop) == 0 ? 0 : 1;
}
