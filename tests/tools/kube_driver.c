// tools/kube_driver.c: lets the end-to-end tests use the API client directly.
//
//     kube_driver OPTIONS [COMMAND...]
//
// OPTIONS and each COMMAND are JSON. With no COMMAND, commands are read from standard input, one on
// each line. Each command prints one line of JSON, except `cache`, which runs an informer and
// prints a line at each change until SIGTERM.
#include "data/build.h"
#include "data/json.h"
#include "facts/client.h"
#include "kube/informer.h"
#include "kube/session.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    KubeSession *session;
    KubeListPager pager;
    Arena *arena;
    Value command;
} Driver;

static void print(Arena *arena, Value answer) {
    Str line = json_text(arena, answer);
    printf("%.*s\n", STR_ARG(line));
    fflush(stdout);
}

static Value failure(Arena *arena, const Diag *diag) {
    Buf text = buf_in(arena);
    diag_render(&text, diag, "error");
    return MAP_OF(arena, FIELD("error", value_string(buf_str(&text))));
}

static size_t number(Value map, const char *key) {
    Value field = value_field(map, key);
    return field.kind == VALUE_INT ? (size_t)field.integer : 0;
}

static bool flag(Value map, const char *key) {
    return value_is_true(value_field(map, key));
}

static const char *text(const Driver *driver, const char *key) {
    Str field = value_text(driver->command, key);
    return field.len ? str_copy(driver->arena, field).ptr : NULL;
}

static Value strings(Arena *arena, const StrVec *texts) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < texts->len; i++)
        list_add(&list, value_string(texts->items[i]));
    return list_finish(&list);
}

static Value describe(Arena *arena, const KubeReply *reply) {
    MapBuilder map = map_builder_from(arena, reply->ok ? NO_VALUE : failure(arena, &reply->error));
    map_set(&map, "status", value_int(reply->status));
    map_set(&map, "json", reply->json);
    map_set(&map, "text", value_exists(reply->json) ? NO_VALUE : value_string(reply->body));
    map_set(&map, "reason", value_string(reply->reason));
    map_set(&map, "warnings", strings(arena, &reply->warnings));
    map_set(&map, "timedOut", value_bool(reply->timed_out));
    return map_finish(&map);
}

static KubeTarget target_of(const Driver *driver) {
    return kube_target(text(driver, "apiVersion"), text(driver, "resource"),
                       value_text(driver->command, "namespace"),
                       value_text(driver->command, "name"));
}

static Gvk kind_of(const Driver *driver) {
    return gvk_of(driver->command);
}

static KubeRequest request_of(const Driver *driver) {
    Arena *arena = driver->arena;
    Value command = driver->command, body = value_field(command, "body");
    Str verb = value_text(command, "verb");
    KubeRequest request = {.method = text(driver, "method"), .path = value_text(command, "path")};
    if (str_is(verb, "get"))
        request = kube_get(arena, target_of(driver));
    else if (str_is(verb, "create"))
        request = kube_create(arena, target_of(driver), body);
    else if (str_is(verb, "apply"))
        request = kube_apply(arena, target_of(driver), body, text(driver, "manager"),
                             flag(command, "force"));
    else if (str_is(verb, "delete"))
        request = kube_delete(arena, target_of(driver), body);
    else if (value_exists(body))
        request.body = json_text(arena, body);
    if (flag(command, "dryRun"))
        kube_dry_run(arena, &request);
    request.timeout_ms = number(command, "timeoutMs");
    request.reply_limit = number(command, "limit");
    request.raw = flag(command, "raw");
    request.once = flag(command, "once");
    return request;
}

static Value run_send(Driver *driver) {
    size_t count = size_max(number(driver->command, "copies"), 1);
    KubeRequest request = request_of(driver);
    KubeReply *replies = ARENA_NEW(driver->arena, KubeReply, count);
    KubeGroupOptions options = {.max_in_flight = number(driver->command, "maxInFlight"),
                                .slow_ms = number(driver->command, "slowMs"),
                                .max_timeout_ms = number(driver->command, "maxTimeoutMs")};
    KubeGroup *group =
        replies ? kube_group_open(kube_session_client(driver->session), &options) : NULL;
    if (!group)
        return NO_VALUE;
    for (size_t i = 0; i < count; i++)
        kube_group_send(group, driver->arena, &request, kube_store_reply, &replies[i]);
    kube_session_wait_group(driver->session, group);
    kube_group_close(group);
    ListBuilder answers = {.arena = driver->arena};
    for (size_t i = 0; i < count; i++)
        list_add(&answers, describe(driver->arena, &replies[i]));
    return count == 1 ? value_at(list_finish(&answers), 0) : list_finish(&answers);
}

static bool count_bytes(void *data, Str piece, Diag *diag) {
    (void)diag;
    *(size_t *)data += piece.len;
    return true;
}

static Value run_stream(Driver *driver) {
    size_t bytes = 0;
    KubeRequest request = request_of(driver);
    KubeReply reply;
    request.stream = count_bytes;
    request.stream_data = &bytes;
    kube_session_send(driver->session, driver->arena, &request, &reply);
    return value_with(driver->arena, describe(driver->arena, &reply), STR("bytes"),
                      value_int((int64_t)bytes));
}

static KubeListOptions list_options_of(const Driver *driver) {
    return (KubeListOptions){.target = target_of(driver),
                             .label_selector = value_text(driver->command, "labels"),
                             .page_size = number(driver->command, "pageSize"),
                             .limit = number(driver->command, "limit"),
                             .timeout_ms = number(driver->command, "timeoutMs"),
                             .one_snapshot = !flag(driver->command, "span"),
                             .resource_version = value_text(driver->command, "resourceVersion")};
}

static Value run_page(Driver *driver) {
    KubeListPager *pager = &driver->pager;
    Value items;
    Diag diag = {0};
    pager->options = list_options_of(driver);
    if (!kube_session_next_page(driver->session, pager, &items, &diag))
        return value_with(driver->arena, failure(driver->arena, &diag), STR("expired"),
                          value_bool(pager->expired));
    return MAP_OF(driver->arena, FIELD("items", items),
                  FIELD("finished", value_bool(pager->finished)));
}

static Value run_list(Driver *driver) {
    KubeListOptions options = list_options_of(driver);
    KubeFetched list = kube_session_fetch_list(driver->session, driver->arena, &options);
    if (list.error)
        return value_with(driver->arena, failure(driver->arena, list.error), STR("reason"),
                          value_string(list.fetch.reason));
    return MAP_OF(driver->arena, FIELD("items", list.value),
                  FIELD("partial", value_bool(list.partial)),
                  FIELD("resourceVersion", value_string(list.resource_version)));
}

static Value run_get(Driver *driver) {
    Value object;
    Diag diag = {0};
    if (!kube_session_get(driver->session, driver->arena, target_of(driver), &object, &diag))
        return failure(driver->arena, &diag);
    return MAP_OF(driver->arena, FIELD("exists", value_bool(value_exists(object))));
}

static Value run_discover(Driver *driver) {
    Arena *arena = driver->arena;
    KubeDiscovery found;
    Diag diag = {0};
    if (!kube_session_discover(driver->session, arena, &found, &diag))
        return failure(arena, &diag);
    ListBuilder rows = {.arena = arena};
    for (size_t i = 0; i < found.resources.len; i++) {
        const KubeResource *row = kube_discovery_kind(&found, found.resources.items[i].info.gvk);
        list_add(&rows, LIST_OF(arena, value_string(gvk_api_version(arena, row->info.gvk)),
                                value_string(row->info.gvk.kind), value_string(row->info.resource),
                                value_bool(row->info.namespaced), value_bool(row->preferred),
                                value_bool(kube_resource_has_verb(row, "list"))));
    }
    return MAP_OF(arena, FIELD("resources", list_finish(&rows)),
                  FIELD("unavailable", strings(arena, &found.unavailable)));
}

// Merges a patch into an object, with the schema that the fact resolver finds for its kind.
static Value run_merge(Driver *driver) {
    Arena *arena = driver->arena;
    KubeDiscovery *discovery = ARENA_NEW(arena, KubeDiscovery, 1);
    FactClient *facts;
    const Schema *schema;
    Value merged = value_null();
    Diag diag = {0};
    if (!discovery || !kube_session_discover(driver->session, arena, discovery, &diag) ||
        !fact_client_open(arena, &(FactClientOptions){driver->session, discovery}, &facts, &diag))
        return failure(arena, &diag);
    ClusterView view = fact_client_view(facts);
    if (view.schema(view.self, arena, kind_of(driver), &schema).state == FACT_KNOWN &&
        !schema_merge(arena, schema, value_field(driver->command, "object"),
                      value_field(driver->command, "patch"), &merged, &diag))
        return failure(arena, &diag);
    return MAP_OF(arena, FIELD("merged", merged));
}

typedef struct {
    KubeInformer *informer;
    uv_signal_t signal;
    bool stopped;
} DriverWatch;

static void print_cache(void *data, Str key) {
    const KubeInformer *informer = ((DriverWatch *)data)->informer;
    const KubeStore *store = kube_informer_store(informer);
    Arena arena = arena_make(256 * MIB);
    print(
        &arena,
        MAP_OF(&arena,
               FIELD("state", value_cstr(kube_informer_state_names[kube_informer_state(informer)])),
               FIELD("key", value_string(key)),
               FIELD("problem", value_string(kube_informer_error(informer))),
               FIELD("lists", value_int((int64_t)kube_informer_list_count(informer))),
               FIELD("silent", value_int((int64_t)kube_informer_silent_count(informer))),
               FIELD("objects", store ? kube_store_list(store, &arena, STR("")) : value_null())));
    arena_free(&arena);
}

static void stop_watching(uv_signal_t *signal, int signal_number) {
    (void)signal_number;
    DriverWatch *watching = signal->data;
    kube_informer_stop(watching->informer);
    uv_close((uv_handle_t *)signal, NULL);
    watching->stopped = true;
}

static Value run_cache(Driver *driver) {
    Value command = driver->command;
    KubeClient *client = kube_session_client(driver->session);
    DriverWatch watching = {0};
    KubeInformerOptions options = {.gvk = kind_of(driver),
                                   .namespace_name = value_text(command, "namespace"),
                                   .label_selector = value_text(command, "labels"),
                                   .field_selector = value_text(command, "fields"),
                                   .on_change = print_cache,
                                   .data = &watching,
                                   .grace_ms = number(command, "graceMs"),
                                   .silence_ms = number(command, "silenceMs"),
                                   .is_always_checked = flag(command, "alwaysChecked"),
                                   .page_size = number(command, "pageSize"),
                                   .watch_seconds = (unsigned)number(command, "watchSeconds")};
    uv_signal_init(kube_client_loop(client), &watching.signal);
    watching.signal.data = &watching;
    uv_signal_start(&watching.signal, stop_watching, SIGTERM);
    watching.informer = kube_informer_start(client, &options);
    kube_session_wait(driver->session, &watching.stopped);
    return value_null();
}

static void run_command(Driver *driver, const char *line) {
    static const struct {
        const char *name;
        Value (*run)(Driver *);
    } commands[] = {{"send", run_send},         {"stream", run_stream},
                    {"page", run_page},         {"list", run_list},
                    {"discover", run_discover}, {"merge", run_merge},
                    {"cache", run_cache},       {"get", run_get}};
    Arena arena = arena_make(1024 * MIB);
    Diag diag = {.message = "no such command"};
    Value answer = NO_VALUE;
    driver->arena = &arena;
    bool parsed = json_parse_text(&arena, str_from(line), &driver->command, &diag);
    for (size_t i = 0; parsed && i < COUNT_OF(commands); i++) {
        if (str_is(value_text(driver->command, "do"), commands[i].name))
            answer = commands[i].run(driver);
    }
    print(&arena, value_exists(answer) ? answer : failure(&arena, &diag));
    driver->arena = NULL;
    arena_free(&arena);
}

static bool open_driver(Arena *arena, const char *options_text, Driver *driver, Diag *diag) {
    Value options;
    KubeConfig config;
    if (!json_parse_text(arena, str_from(options_text), &options, diag))
        return false;
    KubeConfigOverrides choice = {value_text(options, "kubeconfig"),
                                  value_text(options, "context")};
    Str pod_folder = value_text(options, "podFolder");
    if (pod_folder.len ? !kube_config_of_pod(arena, pod_folder, &config, diag)
                       : !kube_config_load(arena, &choice, &config, diag))
        return false;
    config.plugin.timeout_ms = number(options, "pluginTimeoutMs");
    return kube_session_open(arena, &config, &driver->session, diag);
}

int main(int argc, char **argv) {
    Arena arena = arena_make(64 * MIB);
    Driver driver = {0};
    Diag diag = {0};
    bool opened = open_driver(&arena, argc > 1 ? argv[1] : "", &driver, &diag);
    if (!opened)
        print(&arena, failure(&arena, &diag));
    for (int i = 2; opened && i < argc; i++)
        run_command(&driver, argv[i]);
    char *line = NULL;
    for (size_t size = 0; opened && argc == 2 && getline(&line, &size, stdin) > 0;)
        run_command(&driver, line);
    free(line);
    kube_list_pager_reset(&driver.pager);
    arena_free(&arena);
    return 0;
}
