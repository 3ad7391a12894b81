// Reads a rule's `match` and `exclude`, and refuses what Kyverno's own webhook refuses in them.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "base/glob.h"
#include "k8s/name_list.h"

#define MAX_KIND_PARTS 4
// Past this many pairs of filters, nobody looks for an `exclude` that cancels its `match`.
#define MAX_COMPARED_PAIRS 1024

// ---- Kinds ----

static bool take_number(Str *text) {
    return str_take_digits(text, SIZE_MAX).len > 0;
}

static bool is_version(Str text) {
    if (str_is(text, "*"))
        return true;
    if (!str_take_prefix(&text, STR("v")) || !take_number(&text))
        return false;
    bool is_prerelease =
        str_take_prefix(&text, STR("alpha")) || str_take_prefix(&text, STR("beta"));
    return (!is_prerelease || take_number(&text)) && text.len == 0;
}

static bool has_capital(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (char_lower(text.ptr[i]) != text.ptr[i])
            return true;
    return false;
}

// A group has dots too, so a dot separates only after the last slash.
bool legacy_parse_kind(Str text, KindPattern *out) {
    Str parts[MAX_KIND_PARTS], any = STR("*");
    size_t count = 0;
    for (bool has_more = true; has_more; count++) {
        if (count == MAX_KIND_PARTS)
            return false;
        has_more = str_cut(text, str_contains(text, STR("/")) ? '/' : '.', &parts[count], &text);
    }
    bool starts_with_version = is_version(parts[0]);
    if (count == 2 && str_is(parts[0], "*") && !has_capital(parts[1]))
        starts_with_version = false;
    if (count == 1)
        *out = (KindPattern){any, any, parts[0]};
    else if (count == 2 && starts_with_version)
        *out = (KindPattern){any, parts[0], parts[1]};
    else if (count == 2)
        *out =
            (KindPattern){.group = any, .version = any, .kind = parts[0], .subresource = parts[1]};
    else if (count == 3 && !starts_with_version)
        *out = (KindPattern){parts[0], parts[1], parts[2]};
    else
        *out = (KindPattern){.group = count == 3 ? any : parts[0],
                             .version = parts[count - 3],
                             .kind = parts[count - 2],
                             .subresource = parts[count - 1]};
    return true;
}

static bool refuse_in_background(Span span, const char *what, Diag *diag) {
    diag_set_fix(diag, "set `background: false` in the spec");
    return diag_fail(diag, span, "a policy that scans stored objects cannot match by %s", what);
}

// Kyverno only logs that the cluster lacks such a kind, and the entry then never holds.
static bool warn_if_no_kind(PolicyReader *reader, Node entry, KindPattern pattern) {
    const KindInfo *builtin = kind_pattern_builtin(pattern);
    if (builtin && !kind_pattern_resource(pattern))
        return policy_warn_at(reader, entry.span,
                              "name the parent's kind and the subresource, such as Pod/exec",
                              "the kind '%.*s' does not match a subresource such as %.*s",
                              STR_ARG(pattern.kind), STR_ARG(builtin->resource));
    if (!char_is_alpha(pattern.kind.ptr[0]) || has_capital(str_slice(pattern.kind, 0, 1)))
        return true;
    return policy_warn_at(
        reader, entry.span, "write a kind as its objects do, such as Pod or apps/v1/Deployment",
        "this is read as the kind '%.*s', which is unlikely to exist", STR_ARG(pattern.kind));
}

static bool check_matched_kind(const Policy *policy, Node entry, KindPattern pattern, Diag *diag) {
    if (!policy->skips_background && str_is(value_str(entry.value), "*"))
        return refuse_in_background(entry.span, "the kind '*'", diag);
    if (!policy->skips_background && pattern.subresource.len > 0)
        return refuse_in_background(entry.span, "a subresource", diag);
    const KindInfo *builtin = kind_pattern_builtin(pattern);
    if (policy->namespace_name.len == 0 || !builtin || builtin->namespaced)
        return true;
    diag_set_fix(diag, "use a ClusterPolicy");
    return diag_fail(diag, entry.span, "a Policy sees only its own namespace, and %.*s is in none",
                     STR_ARG(pattern.kind));
}

static bool read_kinds(PolicyReader *reader, Node list, KindPatternVec *out) {
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node entry = node_at(list, i);
        Str text = value_str(entry.value);
        KindPattern pattern;
        if (!legacy_parse_kind(text, &pattern) || pattern.kind.len == 0) {
            diag_set_fix(reader->diag, "write [GROUP/][VERSION/]KIND[/SUBRESOURCE]");
            return diag_fail(reader->diag, entry.span, "'%.*s' names no kind", STR_ARG(text));
        }
        if (str_is(text, "*") && list.value.len > 1)
            return diag_fail(reader->diag, entry.span, "'*' must be the only item of `kinds`");
        if (!warn_if_no_kind(reader, entry, pattern))
            return false;
        if (!VEC_PUSH(reader->arena, out, pattern))
            return diag_no_memory(reader->diag);
    }
    return true;
}

// ---- One filter ----

bool legacy_read_selector(PolicyReader *reader, Node written, LegacySelector *out) {
    *out = (LegacySelector){value_is_set(written.value), written.value};
    if (!out->is_given)
        return true;
    Value labels = value_field(written.value, "matchLabels");
    MapBuilder plain = {.arena = reader->arena}, globs = {.arena = reader->arena};
    for (size_t i = 0; i < value_member_count(labels); i++) {
        Member label = labels.members[i];
        bool is_glob =
            glob_has_wildcards(value_str(label.key)) || glob_has_wildcards(value_str(label.value));
        map_put(is_glob ? &globs : &plain, label.key, label.value);
    }
    if (globs.len > 0) {
        out->globs = map_finish(&globs);
        out->plain =
            value_with(reader->arena, written.value, STR("matchLabels"), map_finish(&plain));
    }
    if (reader->arena->exhausted)
        return diag_no_memory(reader->diag);
    // The check of the whole document has given the warnings already.
    written.value = out->plain;
    return doc_schema_check(reader->arena, &doc_selector, written, 0, &(DiagVec){0}, reader->diag);
}

static bool has_entries(Value resources) {
    for (size_t i = 0; i < value_member_count(resources); i++) {
        Member field = resources.members[i];
        bool is_selector = str_is_one_of(value_str(field.key), "selector namespaceSelector");
        if (value_is_set(field.value) && (is_selector || field.value.len > 0))
            return true;
    }
    return false;
}

static bool read_filter(PolicyReader *reader, Node written, LegacyFilter *out) {
    Node resources = node_field(written, "resources");
    Value name = value_field(resources.value, "name");
    *out = (LegacyFilter){
        .written = written,
        .names = value_str(name).len > 0 ? LIST_OF(reader->arena, name)
                                         : value_field(resources.value, "names"),
        .namespaces = value_field(resources.value, "namespaces"),
        .annotations = value_field(resources.value, "annotations"),
        .subjects = value_field(written.value, "subjects"),
        .roles = value_field(written.value, "roles"),
        .cluster_roles = value_field(written.value, "clusterRoles"),
    };
    out->is_empty = !has_entries(resources.value) && !legacy_filter_has_users(out);
    Value operations = value_field(resources.value, "operations");
    for (AdmissionOperation each = OPERATION_CREATE; each <= OPERATION_CONNECT; each++)
        if (value_item_count(operations) == 0 || name_list_has(operations, operation_name(each)))
            out->operations |= 1u << each;
    return read_kinds(reader, node_field(resources, "kinds"), &out->kinds) &&
           legacy_read_selector(reader, node_field(resources, "selector"), &out->selector) &&
           legacy_read_selector(reader, node_field(resources, "namespaceSelector"),
                                &out->namespace_selector);
}

// Kyverno replaces no variable in a filter, so such a pattern would quietly match nothing.
static bool check_no_variables(Node node, Diag *diag) {
    for (size_t i = 0; i < value_item_count(node.value); i++)
        if (!check_no_variables(node_at(node, i), diag))
            return false;
    for (size_t i = 0; i < value_member_count(node.value); i++)
        if (!check_no_variables(node_get(node, value_str(node.value.members[i].key)), diag))
            return false;
    if (!str_contains(value_str(node.value), STR("{{")))
        return true;
    diag_set_fix(diag, "make the test in `celPreconditions`");
    return diag_fail(diag, node.span, "`match` and `exclude` cannot have {{ }} variables");
}

static bool check_confined(const LegacyFilter *filter, Diag *diag) {
    if (value_item_count(filter->namespaces) > 0) {
        diag_set_fix(diag, "remove `namespaces`, or use a ClusterPolicy");
        return diag_fail(diag, node_path(filter->written, "resources.namespaces").key_span,
                         "a Policy sees only its own namespace, so it cannot list any");
    }
    bool has_roles = value_item_count(filter->roles) > 0;
    if (!has_roles && value_item_count(filter->cluster_roles) == 0)
        return true;
    return policy_unsupported(
        diag, node_field(filter->written, has_roles ? "roles" : "clusterRoles").key_span,
        "list the users or groups in `subjects`, or use a ClusterPolicy",
        "matching by role reads bindings that may be outside the Policy's namespace");
}

static bool check_filter(const Policy *policy, const LegacyFilter *filter, bool is_match,
                         Diag *diag) {
    Node kinds = node_path(filter->written, "resources.kinds");
    if (is_match && filter->kinds.len == 0) {
        diag_set_fix(diag, "for example `resources: {kinds: [Pod]}`");
        return diag_fail(diag, filter->written.key_span, "each filter of `match` must list kinds");
    }
    for (size_t i = 0; is_match && i < filter->kinds.len; i++)
        if (!check_matched_kind(policy, node_at(kinds, i), filter->kinds.items[i], diag))
            return false;
    if (!policy->skips_background && legacy_filter_has_users(filter))
        return refuse_in_background(filter->written.key_span, "user or role", diag);
    return policy->namespace_name.len == 0 || check_confined(filter, diag);
}

// ---- The three forms ----

// `bare` is what stands beside an `any` or an `all`.
static bool check_one_form(PolicyReader *reader, Node block, const LegacyFilter *bare) {
    Node all = node_field(block, "all"), resources = node_field(block, "resources");
    bool has_both =
        value_item_count(all.value) > 0 && value_item_count(value_field(block.value, "any")) > 0;
    if (has_both || has_entries(resources.value)) {
        diag_set_fix(reader->diag, "put all the filters under one of `any` and `all`");
        return diag_fail(reader->diag, has_both ? all.key_span : resources.key_span,
                         "only one of `any`, `all` and `resources` can be here");
    }
    if (!legacy_filter_has_users(bare))
        return true;
    return policy_warn_at(reader, block.key_span, "indent them, so that they are part of a filter",
                          "subjects and roles beside `any` or `all` are ignored");
}

static bool read_block(PolicyReader *reader, const Policy *policy, Node block, bool is_match,
                       LegacyFilters *out) {
    out->needs_all = value_item_count(value_field(block.value, "all")) > 0;
    Node list = node_field(block, out->needs_all ? "all" : "any");
    size_t count = value_item_count(list.value);
    LegacyFilter filter;
    if (!read_filter(reader, block, &filter) ||
        (count > 0 && !check_one_form(reader, block, &filter)) ||
        !check_no_variables(block, reader->diag))
        return false;
    if (count == 0 && filter.is_empty && !is_match)
        return true;
    if (count == 0 && !str_is(gvk_of(policy->document.value).version, "v1")) {
        diag_set_fix(reader->diag, "put the filter in a list under `any`");
        return diag_fail(reader->diag, block.key_span, "v2beta1 needs `any` or `all` here");
    }
    out->filters.items = ARENA_NEW(reader->arena, LegacyFilter, size_max(count, 1));
    if (!out->filters.items)
        return diag_no_memory(reader->diag);
    for (size_t i = 0; i < size_max(count, 1); i++) {
        if ((count > 0 && !read_filter(reader, node_at(list, i), &filter)) ||
            !check_filter(policy, &filter, is_match, reader->diag))
            return false;
        out->filters.items[out->filters.len++] = filter;
    }
    return true;
}

static bool excludes_all_it_matches(const LegacyRule *rule) {
    const LegacyFilters *match = &rule->match, *exclude = &rule->exclude;
    if (exclude->needs_all || match->filters.len * exclude->filters.len > MAX_COMPARED_PAIRS)
        return false;
    for (size_t i = 0; i < match->filters.len; i++) {
        bool is_excluded = false;
        for (size_t j = 0; j < exclude->filters.len && !is_excluded; j++)
            is_excluded = value_equal(match->filters.items[i].written.value,
                                      exclude->filters.items[j].written.value);
        if (!is_excluded)
            return false;
    }
    return true;
}

bool legacy_read_filters(PolicyReader *reader, const Policy *policy, LegacyRule *rule) {
    Node exclude = node_field(rule->written, "exclude");
    if (!read_block(reader, policy, node_field(rule->written, "match"), true, &rule->match) ||
        !read_block(reader, policy, exclude, false, &rule->exclude))
        return false;
    if (!excludes_all_it_matches(rule))
        return true;
    diag_set_fix(reader->diag, "make `exclude` narrower, or remove the rule");
    return diag_fail(reader->diag, exclude.key_span, "the rule '%.*s' excludes all that it matches",
                     STR_ARG(rule->name));
}
