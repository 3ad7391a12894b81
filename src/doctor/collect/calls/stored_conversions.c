// doctor/collect/calls/stored_conversions.c: lists a CRD's objects in each served version, which
// makes the API server convert them. The error of a list names no object, so after one the objects
// are read one by one.
#include "data/build.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/conversions.h"
#include "doctor/evidence/webhook.h"

#define CONVERSION_ERROR "conversion webhook for "

typedef struct ConversionTest ConversionTest;

typedef struct {
    ConversionTest *test;
    const KindInfo *kind;
    Value names; // a list of objects that have only their namespace and name; absent if it failed
    Str error;   // empty unless the conversion failed
} VersionRead;

struct ConversionTest {
    DoctorCollector *collector;
    DoctorWebhook *webhook;
    VersionRead *versions;
    size_t count, waiting;
};

typedef struct {
    ConversionTest *test;
    DoctorUnconverted object;
} ObjectRead;

static Str conversion_error(Arena *arena, const KubeReply *reply) {
    return reply->status >= 400 && str_contains(reply->message, STR(CONVERSION_ERROR))
               ? str_copy(arena, reply->message)
               : STR("");
}

// The reply is not kept, so that the objects take no memory.
static void send_read(ConversionTest *test, KubeRequest request, KubeDone *done, void *data) {
    request.timeout_ms = PROBE_TIMEOUT_MS;
    request.once = true;
    test->waiting++;
    kube_group_send(test->collector->group, NULL, &request, done, data);
}

static int compare_objects(const void *left, const void *right) {
    const DoctorUnconverted *a = left, *b = right;
    int order = str_compare(a->namespace_name, b->namespace_name);
    return order ? order : str_compare(a->name, b->name);
}

static void conclude(const ConversionTest *test) {
    DoctorConversions *out = test->webhook->conversions;
    if (out->failed.len)
        qsort(out->failed.items, out->failed.len, sizeof *out->failed.items, compare_objects);
    if (out->version.len && !conversions_blame_objects(out))
        doctor_add_failure(test->collector->arena, test->webhook, FAILURE_IN_DRY_RUN,
                           STR("a read in another version"), out->error);
}

static void on_object(void *data, const KubeReply *reply) {
    ObjectRead *read = data;
    ConversionTest *test = read->test;
    DoctorConversions *out = test->webhook->conversions;
    read->object.error = conversion_error(test->collector->arena, reply);
    out->converted += reply->ok;
    if (read->object.error.len)
        (void)VEC_PUSH(test->collector->arena, &out->failed, read->object);
    if (--test->waiting == 0)
        conclude(test);
}

static void read_each(ConversionTest *test, const KindInfo *kind, Value names) {
    Arena *arena = test->collector->arena;
    ObjectRead *reads = ARENA_NEW(arena, ObjectRead, value_item_count(names));
    for (size_t i = 0; reads && i < value_item_count(names); i++) {
        DoctorUnconverted object = {value_text(names.items[i], "namespace"),
                                    value_text(names.items[i], "name")};
        reads[i] = (ObjectRead){test, object};
        send_read(test,
                  kube_get(arena, kube_target_of_kind(kind, object.namespace_name, object.name)),
                  on_object, &reads[i]);
    }
}

static void on_all_lists(ConversionTest *test) {
    DoctorConversions *out = test->webhook->conversions;
    const VersionRead *failed = NULL, *readable = NULL;
    for (size_t i = test->count; i-- > 0;) {
        failed = test->versions[i].error.len ? &test->versions[i] : failed;
        readable = value_exists(test->versions[i].names) ? &test->versions[i] : readable;
    }
    if (!failed)
        return;
    out->version = failed->kind->gvk.version;
    out->error = failed->error;
    out->readable_version = readable ? readable->kind->gvk.version : STR("");
    // A server that panics on one object closes the connection.
    if (readable && (conversions_blame_objects(out) || symptom_of(out->error) == SYMPTOM_HUNG_UP))
        read_each(test, failed->kind, readable->names);
    if (test->waiting == 0)
        conclude(test);
}

static Value names_of(Arena *arena, Value objects) {
    ListBuilder names = {.arena = arena};
    for (size_t i = 0; i < size_min(value_item_count(objects), MAX_OBJECTS_CONVERTED); i++) {
        Str namespace_name = str_copy(arena, object_namespace(objects.items[i])),
            name = str_copy(arena, object_name(objects.items[i]));
        list_add(&names, MAP_OF(arena, FIELD("namespace", value_string(namespace_name)),
                                FIELD("name", value_string(name))));
    }
    return list_finish(&names);
}

static void on_list(void *data, const KubeReply *reply) {
    VersionRead *read = data;
    ConversionTest *test = read->test;
    Arena *arena = test->collector->arena;
    DoctorConversions *out = test->webhook->conversions;
    read->error = conversion_error(arena, reply);
    if (reply->ok)
        read->names = names_of(arena, value_field(reply->json, "items"));
    else if (!read->error.len)
        out->fetch = kube_fetch_failed(
            str_copy(arena, kube_fetch_status(arena, reply, "list",
                                              kube_target_of_kind(read->kind, STR(""), STR("")))
                                .reason));
    if (reply->ok && value_text(reply->json, "metadata.continue").len)
        out->fetch = kube_fetch_failed(str_format(
            arena, "only the first %d stored objects were converted", MAX_OBJECTS_CONVERTED));
    if (--test->waiting == 0)
        on_all_lists(test);
}

static void list_versions(DoctorCollector *collector, DoctorWebhook *webhook) {
    Arena *arena = collector->arena;
    KindInfoVec served = {0};
    ConversionTest *test = ARENA_NEW(arena, ConversionTest, 1);
    webhook->conversions = ARENA_NEW(arena, DoctorConversions, 1);
    if (!test || !webhook->conversions || !kinds_of_crd(arena, webhook->parent, &served))
        return;
    webhook->conversions->fetch.state = KUBE_FETCH_OK;
    *test = (ConversionTest){.collector = collector,
                             .webhook = webhook,
                             .versions = ARENA_NEW(arena, VersionRead, served.len),
                             .count = served.len};
    for (size_t i = 0; test->versions && i < served.len; i++) {
        test->versions[i] = (VersionRead){test, &served.items[i]};
        KubeRequest request =
            kube_list(arena, kube_target_of_kind(&served.items[i], STR(""), STR("")));
        kube_query(arena, &request, "limit", str_format(arena, "%d", MAX_OBJECTS_CONVERTED));
        send_read(test, request, on_list, &test->versions[i]);
    }
}

void collect_stored_conversions(DoctorCollector *collector) {
    for (size_t i = 0; i < collector->evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &collector->evidence->webhooks.items[i];
        if (webhook->examined && webhook->kind == WEBHOOK_CONVERSION &&
            !doctor_is_never_called(webhook))
            list_versions(collector, webhook);
    }
}
