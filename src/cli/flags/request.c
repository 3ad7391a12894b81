#include "cli/flags/request.h"

#include "data/build.h"
#include "data/diff.h"
#include "host/clock.h"
#include "host/time_zones.h"
#include "offline/dry_run/workload.h"
#include "offline/lint/lint.h"
#include "policy/policy.h"
#include "policy/review.h"

#define DEFAULT_USER "usher"

const Flag request_flags[] = {
    {"namespace", 'n', "NAME", "The namespace of objects that name none (default: default)"},
    {"as", 0, "USER", "The user who makes the request (default: " DEFAULT_USER ")"},
    {"as-group", 0, "GROUP", "A group of that user", .repeats = true},
    {NULL},
};

const Flag now_flags[] = {
    {"now", 0, "TIME", "What usher.now() gives, as 2025-01-31T12:00:00Z (default: the present)"},
    {NULL},
};

// Those that the API server gives a user whom kubectl impersonates.
static Value groups_of(Arena *arena, Str user, const StrVec *given) {
    ListBuilder groups = {.arena = arena};
    for (size_t i = 0; i < given->len; i++)
        list_add(&groups, value_string(given->items[i]));
    Str account = {str_chars(user), user.len}, home, name;
    if (given->len == 0 && str_take_prefix(&account, STR("system:serviceaccount:")) &&
        str_cut(account, ':', &home, &name)) {
        list_add(&groups, value_cstr("system:serviceaccounts"));
        list_add(&groups, value_string(str_concat(arena, STR("system:serviceaccounts:"), home)));
    }
    Str known = STR("system:authenticated"), unknown = STR("system:unauthenticated");
    bool anonymous = str_is(user, "system:anonymous");
    if (!str_vec_has(given, unknown) && (anonymous || !str_vec_has(given, known)))
        list_add(&groups, value_string(anonymous ? unknown : known));
    return list_finish(&groups);
}

Value preview_user(Arena *arena, Str name, const StrVec *groups) {
    return MAP_OF(arena, FIELD("username", value_string(name)),
                  FIELD("groups", groups_of(arena, name, groups)));
}

DryRunOptions request_flags_read(const Args *args) {
    StrVec groups = args_all(args, "as-group");
    return (DryRunOptions){
        .namespace_name = args_text(args, "namespace", "default"),
        .user_info = preview_user(args->arena, args_text(args, "as", DEFAULT_USER), &groups),
        .time = request_time(clock_unix_nanos()),
    };
}

bool operation_flag_read(const Args *args, AdmissionOperation *out, Diag *diag) {
    Str given = args_text(args, "operation", args_has(args, "old") ? "UPDATE" : "CREATE");
    for (*out = OPERATION_CREATE; *out <= OPERATION_DELETE; (*out)++)
        if (str_eq_nocase(given, operation_name(*out)))
            return *out == OPERATION_UPDATE || !args_has(args, "old") ||
                   diag_fail(diag, NO_SPAN, "--old goes only with --operation UPDATE");
    diag_set_fix(diag, "for a CONNECT or a subresource, give an AdmissionReview as the FILE");
    return diag_fail(diag, NO_SPAN, "--operation must be CREATE, UPDATE or DELETE, not '%.*s'",
                     STR_ARG(given));
}

bool now_flags_read(const Args *args, DryRunOptions *shape, Diag *diag) {
    if (!args_has(args, "now"))
        return true;
    Str text = args_text(args, "now", "");
    shape->time = request_parse_time(text);
    return value_exists(shape->time) ||
           diag_fail(diag, NO_SPAN, "--now must be a time such as 2025-01-31T12:00:00Z, not '%.*s'",
                     STR_ARG(text));
}

ClusterView preview_view(FileView *state) {
    ClusterView view = file_view(state);
    view.time_zone = time_zones_find;
    return view;
}

// The packs' fields are not the user's to mend, whichever release of a CRD is given.
bool preview_lint_against(Arena *arena, LoadedPolicies *policies, const ClusterView *view,
                          Diag *diag) {
    for (size_t i = 0; i < policy_set_count(policies->set); i++) {
        const Policy *policy = policy_set_at(policies->set, i);
        bool is_packed = false;
        for (size_t j = 0; j < policies->pack_document_count; j++)
            is_packed |= value_same(policies->documents.items[j].value, policy->document.value);
        if (!is_packed && !lint_policy(arena, policy, view, &policies->warnings))
            return diag_no_memory(diag);
    }
    return true;
}

bool preview_lint(Arena *arena, LoadedPolicies *policies, Diag *diag) {
    FileView state = {.cluster = policies->cluster};
    ClusterView view = file_view(&state);
    return preview_lint_against(arena, policies, &view, diag);
}

static bool fail_at(Node document, Diag *diag) {
    if (!diag->span.source)
        diag->span = (Span){document.span.source, document.span.start, 1};
    return false;
}

bool preview_request(Arena *arena, Node document, const DryRunOptions *shape,
                     const ClusterView *view, AdmissionRequest *out, Diag *diag) {
    bool is_made =
        review_is_document(document.value)
            ? request_from_review(arena, document.value, view, out, diag)
            : request_for_object(arena, document.value, shape->old_object, shape->namespace_name,
                                 shape->user_info, view, out, diag);
    out->time = shape->time;
    return is_made || fail_at(document, diag);
}

static bool admit_review(Arena *arena, const PolicySet *set, Node review,
                         const DryRunOptions *shape, const ClusterView *view, AdmitOptions options,
                         PreviewResult *out, Diag *diag) {
    if (!preview_request(arena, review, shape, view, &out->request, diag) ||
        !admit(arena, set, &out->request, view, &options, &out->verdict, diag))
        return false;
    out->given = out->request.object;
    out->object = out->sendable = out->verdict.object;
    return true;
}

static bool admit_manifest(Arena *arena, const PolicySet *set, Node manifest,
                           const DryRunOptions *shape, const ClusterView *view,
                           AdmitOptions options, PreviewResult *out, Diag *diag) {
    DryRunResult write;
    if (!dry_run_manifest(arena, set, manifest, shape, view, options, &write, &out->unknown_fields,
                          diag))
        return false;
    out->request = write.request;
    out->verdict = write.verdict;
    out->given = value_is_set(write.written) ? manifest.value : value_null();
    out->object = write.written;
    out->sendable = write.sendable;
    out->removes_nothing = write.removes_nothing;
    return true;
}

// A trace has a view of its own, so that what it asks adds no assumption.
typedef struct {
    AdmitOptions options;
    FileView trace_state;
    ClusterView trace_view;
    Tracer *tracer;
} Watch;

static bool start_watch(Arena *arena, const LoadedPolicies *policies, const DryRunOptions *shape,
                        Watch *out, Diag *diag) {
    *out = (Watch){{.phase = ADMIT_BOTH, .evaluate_excluded = true, .observer = shape->observer},
                   {policies->cluster},
                   preview_view(&out->trace_state)};
    if (!shape->trace)
        return true;
    out->tracer = tracer_start(arena, policies->set, &out->trace_view, shape->trace, &out->options);
    return out->tracer || diag_no_memory(diag);
}

static bool finish(Arena *arena, Node document, const Watch *watch, PreviewResult *result,
                   Diag *diag) {
    if (watch->tracer && !tracer_finish(watch->tracer, &result->request, &result->trace, diag))
        return fail_at(document, diag);
    result->patch = diff_patch(arena, result->given, result->object);
    return !arena->exhausted || diag_no_memory(diag) || fail_at(document, diag);
}

bool preview_admit(Arena *arena, const LoadedPolicies *policies, Node document,
                   const DryRunOptions *shape, PreviewResult *out, Diag *diag) {
    FileView state = {.cluster = policies->cluster};
    ClusterView view = preview_view(&state);
    out->is_review = review_is_document(document.value);
    Watch watch;
    if (!start_watch(arena, policies, shape, &watch, diag) ||
        !(out->is_review ? admit_review : admit_manifest)(arena, policies->set, document, shape,
                                                          &view, watch.options, out, diag))
        return fail_at(document, diag);
    out->assumptions = state.assumptions;
    return finish(arena, document, &watch, out, diag);
}

static bool has_rule_for_pods(const PolicySet *set) {
    PolicyCursor mutating = policy_set_find(set, true, STR("pods"));
    PolicyCursor validating = policy_set_find(set, false, STR("pods"));
    return policy_cursor_next(&mutating) || policy_cursor_next(&validating);
}

bool preview_template(Arena *arena, const LoadedPolicies *policies, Node document,
                      const DryRunOptions *shape, PreviewResult *workload, Diag *diag) {
    WorkloadPod pod;
    document.value = workload->object;
    if (workload->is_review || !has_rule_for_pods(policies->set) ||
        !workload_pod(arena, document, workload->verdict.object, &pod))
        return true;
    PreviewResult *result = ARENA_NEW(arena, PreviewResult, 1);
    if (!result)
        return diag_no_memory(diag);
    *result = (PreviewResult){workload->file, span_position(pod.template.key_span).line,
                              .workload = workload, .path = pod.path};
    FileView state = {.cluster = policies->cluster, .assumptions = workload->assumptions};
    ClusterView view = preview_view(&state);
    DryRunOptions creation = {.user_info = pod.user_info, .time = shape->time};
    DryRunResult write;
    Watch watch;
    if (!start_watch(arena, policies, shape, &watch, diag) ||
        !dry_run_derived(arena, policies->set, pod.pod, pod.manifest, &creation, &view,
                         watch.options, &write, diag))
        return fail_at(pod.template, diag);
    result->request = write.request;
    result->verdict = write.verdict;
    result->given = pod.manifest;
    result->object = write.written;
    workload->assumptions = state.assumptions;
    workload->template = result;
    return finish(arena, document, &watch, result, diag);
}
