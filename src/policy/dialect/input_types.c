#include "policy/dialect/input_types.h"

#define STRUCT_TYPE(type_name, ...)                                                                \
    {                                                                                              \
        CEL_KIND_STRUCT, (type_name),                                                              \
            .fields = (const CelField[]){__VA_ARGS__},                                             \
            .field_count = sizeof((const CelField[]){__VA_ARGS__}) / sizeof(CelField)              \
    }

static const CelType string_list = {CEL_KIND_LIST, "list", {CEL_STRING}};
static const CelType string_map = {CEL_KIND_MAP, "map", {CEL_STRING, CEL_STRING}};
static const CelType string_list_map = {CEL_KIND_MAP, "map", {CEL_STRING, &string_list}};

// clang-format off
static const CelType kind_type = STRUCT_TYPE("kubernetes.GroupVersionKind",
    {"group", CEL_STRING}, {"version", CEL_STRING}, {"kind", CEL_STRING});
static const CelType resource_type = STRUCT_TYPE("kubernetes.GroupVersionResource",
    {"group", CEL_STRING}, {"version", CEL_STRING}, {"resource", CEL_STRING});
static const CelType user_type = STRUCT_TYPE("kubernetes.UserInfo",
    {"username", CEL_STRING}, {"uid", CEL_STRING}, {"groups", &string_list},
    {"extra", &string_list_map});

#define REQUEST_FIELDS \
    {"kind", &kind_type}, {"resource", &resource_type}, {"subResource", CEL_STRING}, \
    {"requestKind", &kind_type}, {"requestResource", &resource_type}, \
    {"requestSubResource", CEL_STRING}, {"name", CEL_STRING}, {"namespace", CEL_STRING}, \
    {"operation", CEL_STRING}, {"userInfo", &user_type}, {"dryRun", CEL_BOOL}, \
    {"options", CEL_DYN}

const CelType input_type_request = STRUCT_TYPE("kubernetes.AdmissionRequest", REQUEST_FIELDS);
const CelType input_type_whole_request = STRUCT_TYPE("kubernetes.AdmissionRequest", REQUEST_FIELDS,
    {"uid", CEL_STRING}, {"object", CEL_DYN}, {"oldObject", CEL_DYN});

const CelType input_type_exceptions = STRUCT_TYPE("exceptions",
    {"allowedImages", &string_list}, {"allowedValues", &string_list});

static const CelType metadata_type = STRUCT_TYPE("kubernetes.NamespaceMetadata",
    {"name", CEL_STRING}, {"generateName", CEL_STRING}, {"namespace", CEL_STRING},
    {"labels", &string_map}, {"annotations", &string_map}, {"UID", CEL_STRING},
    {"creationTimestamp", CEL_TIMESTAMP}, {"deletionGracePeriodSeconds", CEL_INT},
    {"deletionTimestamp", CEL_TIMESTAMP}, {"generation", CEL_INT},
    {"resourceVersion", CEL_STRING}, {"finalizers", &string_list});
static const CelType spec_type = STRUCT_TYPE("kubernetes.NamespaceSpec",
    {"finalizers", &string_list});
static const CelType condition_type = STRUCT_TYPE("kubernetes.NamespaceCondition",
    {"status", CEL_STRING}, {"type", CEL_STRING}, {"lastTransitionTime", CEL_TIMESTAMP},
    {"message", CEL_STRING}, {"reason", CEL_STRING});
static const CelType condition_list = {CEL_KIND_LIST, "list", {&condition_type}};
static const CelType status_type = STRUCT_TYPE("kubernetes.NamespaceStatus",
    {"conditions", &condition_list}, {"phase", CEL_STRING});
const CelType input_type_namespace = STRUCT_TYPE("kubernetes.Namespace",
    {"metadata", &metadata_type}, {"spec", &spec_type}, {"status", &status_type});
// clang-format on
