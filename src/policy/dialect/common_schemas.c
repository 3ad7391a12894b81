// Names, metadata, selectors and rules: the parts that policies and bindings share.
#include "policy/dialect/common_schemas.h"

#include "data/scalar/time_text.h"
#include "k8s/name_list.h"

// ---- Names and metadata ----

#define MAX_ANNOTATION_BYTES (256 * KIB)

bool doc_check_name(NameRule rule, Str name, Span span, Diag *diag) {
    const char *problem = names_problem(rule, name);
    return !problem || diag_fail(diag, span, "'%.*s' is not valid: %s", STR_ARG(name), problem);
}

bool doc_check_name_nocase(NameRule rule, Str name, Span span, Diag *diag) {
    Buf lower = {0};
    for (size_t i = 0; i < name.len; i++)
        buf_add_char(&lower, char_lower(name.ptr[i]));
    bool is_valid = doc_check_name(rule, buf_str(&lower), span, diag);
    buf_free(&lower);
    return is_valid;
}

static bool check_subdomain(Node node, Diag *diag) {
    return doc_check_name(NAME_DNS_SUBDOMAIN, value_str(node.value), node.span, diag);
}

static bool check_name_prefix(Node node, Diag *diag) {
    Str prefix = value_str(node.value);
    while (prefix.len > 1 && str_take_suffix(&prefix, STR("-")))
        continue;
    return prefix.len == 0 || doc_check_name(NAME_DNS_SUBDOMAIN, prefix, node.span, diag);
}

static bool check_qualified_name(Node node, Diag *diag) {
    return doc_check_name(NAME_QUALIFIED, value_str(node.value), node.span, diag);
}

static bool check_label_value(Node node, Diag *diag) {
    return doc_check_name(NAME_LABEL_VALUE, value_str(node.value), node.span, diag);
}

static bool check_path_segment(Node node, Diag *diag) {
    if (!names_is_path_segment(value_str(node.value)))
        return diag_fail(diag, node.span, "a name cannot be '.' or '..', or contain '/' or '%%'");
    return true;
}

static bool check_label_keys(Node labels, Diag *diag) {
    for (size_t i = 0; i < value_member_count(labels.value); i++) {
        Str key = value_str(labels.value.members[i].key);
        if (!doc_check_name(NAME_QUALIFIED, key, node_get(labels, key).key_span, diag))
            return false;
    }
    return true;
}

static bool check_annotations(Node annotations, Diag *diag) {
    size_t bytes = 0;
    for (size_t i = 0; i < value_member_count(annotations.value); i++) {
        Member member = annotations.value.members[i];
        Str key = value_str(member.key);
        if (!doc_check_name_nocase(NAME_QUALIFIED, key, node_get(annotations, key).key_span, diag))
            return false;
        bytes += key.len + value_str(member.value).len;
    }
    return bytes <= MAX_ANNOTATION_BYTES ||
           diag_fail(diag, annotations.key_span, "they may have at most %zu bytes in all",
                     MAX_ANNOTATION_BYTES);
}

static bool check_time(Node node, Diag *diag) {
    int64_t seconds;
    uint32_t nanoseconds;
    int offset;
    return time_text_parse_rfc3339(value_str(node.value), &seconds, &nanoseconds, &offset) ||
           diag_fail(diag, node.span, "it must be a time such as 2025-01-31T09:30:00Z");
}

static bool check_owner(Node owner, Diag *diag) {
    Node api_version = node_field(owner, "apiVersion");
    Str group, version;
    if (str_cut(value_str(api_version.value), '/', &group, &version) &&
        (version.len == 0 || str_contains(version, STR("/"))))
        return diag_fail(diag, api_version.span, "its apiVersion must be GROUP/VERSION or VERSION");
    if (str_is(value_str(api_version.value), "v1") &&
        str_is(value_text(owner.value, "kind"), "Event"))
        return diag_fail(diag, owner.span, "an Event cannot be an owner");
    return true;
}

static bool check_one_controller(Node owners, Diag *diag) {
    for (size_t i = 0, found = 0; i < value_item_count(owners.value); i++) {
        Node flag = node_field(node_at(owners, i), "controller");
        if (value_is_true(flag.value) && ++found > 1)
            return diag_fail(diag, flag.span, "only one owner can be the controller");
    }
    return true;
}

static bool check_finalizers(Node list, Diag *diag) {
    if (name_list_has(list.value, STR("orphan")) &&
        name_list_has(list.value, STR("foregroundDeletion")))
        return diag_fail(diag, list.span, "orphan and foregroundDeletion cannot go together");
    return true;
}

const DocSchema doc_string = {VALUE_STRING};
const DocSchema doc_integer = {VALUE_INT};
const DocSchema doc_time = {VALUE_STRING, .check = check_time};
const DocSchema doc_boolean = {VALUE_BOOL};
const DocSchema doc_any_map = {VALUE_MAP};
const DocSchema doc_string_list = {VALUE_LIST, .item = &doc_string};
const DocSchema doc_string_map = {VALUE_MAP, .item = &doc_string};
const DocSchema doc_subdomain = {VALUE_STRING, .check = check_subdomain};
const DocSchema doc_qualified_name = {VALUE_STRING, .check = check_qualified_name};
const DocSchema doc_path_segment = {VALUE_STRING, .check = check_path_segment};
static const DocSchema label_value = {VALUE_STRING, .check = check_label_value};
static const DocSchema labels = {VALUE_MAP, .item = &label_value, .check = check_label_keys};
static const DocSchema annotations = {VALUE_MAP, .item = &doc_string, .check = check_annotations};

// clang-format off
static const DocSchema owner = {VALUE_MAP, DOC_FIELDS(
    {"apiVersion", &doc_string, DOC_REQUIRED}, {"kind", &doc_string, DOC_REQUIRED},
    {"name", &doc_string, DOC_REQUIRED}, {"uid", &doc_string, DOC_REQUIRED},
    {"controller", &doc_boolean}, {"blockOwnerDeletion", &doc_boolean}), .check = check_owner};

static const DocSchema manager = {VALUE_MAP, DOC_FIELDS(
    {"manager", &doc_string}, {"operation", &doc_string}, {"apiVersion", &doc_string},
    {"time", &doc_time}, {"fieldsType", &doc_string}, {"fieldsV1"},
    {"subresource", &doc_string})};

const DocSchema doc_metadata = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_subdomain, DOC_REQUIRED},
    {"labels", &labels},
    {"annotations", &annotations},
    {"generateName", &(const DocSchema){VALUE_STRING, .check = check_name_prefix}},
    {"namespace", &doc_string},
    {"finalizers", DOC_LIST(&doc_qualified_name, .check = check_finalizers)},
    // The fields that an API server adds.
    {"uid", &doc_string}, {"resourceVersion", &doc_string}, {"selfLink", &doc_string},
    {"creationTimestamp", &doc_time}, {"deletionTimestamp", &doc_time},
    {"generation", &doc_integer}, {"deletionGracePeriodSeconds", &doc_integer},
    {"ownerReferences", DOC_LIST(&owner, .check = check_one_controller)},
    {"managedFields", DOC_LIST(&manager)})};
// clang-format on

// ---- Selectors ----

static bool check_requirement(Node requirement, Diag *diag) {
    Node op = node_field(requirement, "operator");
    Str name = value_str(op.value);
    bool takes_values = str_is(name, "In") || str_is(name, "NotIn");
    if (takes_values == (value_item_count(value_field(requirement.value, "values")) > 0))
        return true;
    diag_set_fix(diag, takes_values ? "add `values`, or use Exists or DoesNotExist"
                                    : "remove `values`, or use In or NotIn");
    return diag_fail(diag, op.span, "%.*s %s values", STR_ARG(name),
                     takes_values ? "needs" : "takes no");
}

// clang-format off
static const DocSchema requirement = {VALUE_MAP, DOC_FIELDS(
    {"key", &doc_qualified_name, DOC_REQUIRED},
    {"operator", DOC_ENUM("In", "NotIn", "Exists", "DoesNotExist"), DOC_REQUIRED},
    {"values", DOC_LIST(&label_value)}), .check = check_requirement};

const DocSchema doc_selector = {VALUE_MAP, DOC_FIELDS(
    {"matchLabels", &labels},
    {"matchExpressions", DOC_LIST(&requirement)})};
// clang-format on

// ---- Rules ----

static bool check_not_empty(Node node, Diag *diag) {
    return value_str(node.value).len > 0 || diag_fail(diag, node.span, "it must not be empty");
}

static bool check_lone_star(Node list, Diag *diag) {
    size_t count = value_item_count(list.value);
    for (size_t i = 0; count > 1 && i < count; i++)
        if (str_is(value_str(list.value.items[i]), "*"))
            return diag_fail(diag, node_at(list, i).span, "'*' must be the only item");
    return true;
}

// Whether the API server refuses the resource `later` as redundant after `earlier`. It does not
// compare them in the other order.
static bool is_covered(Str earlier, Str later) {
    Str resource, subresource, later_resource, later_subresource;
    if (!str_cut(earlier, '/', &resource, &subresource) ||
        !str_cut(later, '/', &later_resource, &later_subresource))
        return false;
    return (str_is(subresource, "*") && str_eq(resource, later_resource)) ||
           (str_is(resource, "*") && str_eq(subresource, later_subresource));
}

static bool fail_on_overlap(Node item, Str wider, Diag *diag) {
    diag_set_fix(diag, "remove one of them");
    return diag_fail(diag, item.span, "'%.*s' already covers '%.*s'", STR_ARG(wider),
                     STR_ARG(value_str(item.value)));
}

static bool check_resources(Node list, Diag *diag) {
    size_t count = value_item_count(list.value);
    size_t last_plain = count;
    bool has_star = false;
    for (size_t i = 0; i < count; i++) {
        Str resource = value_str(list.value.items[i]);
        if (str_is(resource, "*/*") && count > 1)
            return fail_on_overlap(node_at(list, i == 0), resource, diag);
        has_star = has_star || str_is(resource, "*");
        if (!str_contains(resource, STR("/")))
            last_plain = i;
        if (!str_contains(resource, STR("*")))
            continue;
        for (size_t later = i + 1; later < count; later++)
            if (is_covered(resource, value_str(list.value.items[later])))
                return fail_on_overlap(node_at(list, later), resource, diag);
    }
    // The API server compares '*' with the last plain resource only.
    if (has_star && !str_is(value_str(value_at(list.value, last_plain)), "*"))
        return fail_on_overlap(node_at(list, last_plain), STR("*"), diag);
    return true;
}

static const DocSchema not_empty = {VALUE_STRING, .check = check_not_empty};
static const DocSchema operation = {
    VALUE_STRING, .choices = DOC_CHOICES("CREATE", "UPDATE", "DELETE", "CONNECT", "*")};

// clang-format off
static const DocSchema rule = {VALUE_MAP, DOC_FIELDS(
    {"apiGroups", DOC_LIST(&doc_string, .check = check_lone_star), DOC_REQUIRED},
    {"apiVersions", DOC_LIST(&not_empty, .check = check_lone_star), DOC_REQUIRED},
    {"operations", DOC_LIST(&operation, .check = check_lone_star), DOC_REQUIRED},
    {"resources", DOC_LIST(&not_empty, .check = check_resources), DOC_REQUIRED},
    {"resourceNames", DOC_LIST(&doc_path_segment, .unique = "")},
    {"scope", DOC_ENUM("Namespaced", "Cluster", "*")})};

const DocSchema doc_match_resources = {VALUE_MAP, DOC_FIELDS(
    {"resourceRules", DOC_LIST(&rule)},
    {"excludeResourceRules", DOC_LIST(&rule)},
    {"namespaceSelector", &doc_selector},
    {"objectSelector", &doc_selector},
    {"matchPolicy", DOC_ENUM("Equivalent", "Exact")})};
// clang-format on
