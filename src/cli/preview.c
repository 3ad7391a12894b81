#include "cli/preview.h"

#include "data/build.h"
#include "data/diff.h"
#include "host/clock.h"
#include "host/zones.h"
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
    Str account = user, home, name;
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

RequestShape request_flags_read(const Args *args) {
    Arena *arena = args->arena;
    Str user = args_text(args, "as", DEFAULT_USER);
    StrVec groups = args_all(args, "as-group");
    return (RequestShape){
        .namespace_name = args_text(args, "namespace", "default"),
        .user_info = MAP_OF(arena, FIELD("username", value_string(user)),
                            FIELD("groups", groups_of(arena, user, &groups))),
        .time = request_time(clock_unix_nanos()),
    };
}

bool now_flags_read(const Args *args, RequestShape *shape, Diag *diag) {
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
    view.time_zone = zones_find;
    return view;
}

static bool fail_at(Node document, Diag *diag) {
    if (!diag->span.source)
        diag->span = (Span){document.span.source, document.span.start, 1};
    return false;
}

bool preview_request(Arena *arena, Node document, const RequestShape *shape,
                     const ClusterView *view, Request *out, Diag *diag) {
    bool is_made =
        review_is_document(document.value)
            ? request_from_review(arena, document.value, view, out, diag)
            : request_for_object(arena, document.value, shape->old_object, shape->namespace_name,
                                 shape->user_info, view, out, diag);
    out->time = shape->time;
    return is_made || fail_at(document, diag);
}

// The request's object has the namespace that the API server would give it. That was only
// assumed, so the result goes back to what the manifest said.
static Value restore_namespace(Arena *arena, Value given, Value sent, Value result) {
    static const char path[] = "metadata.namespace";
    if (value_same(sent, result))
        return given;
    Value written = value_path(given, path), assumed = value_path(sent, path);
    if (value_same(written, assumed) || !value_equal(assumed, value_path(result, path)))
        return result;
    return value_with_path(arena, result, path, written);
}

bool preview_admit(Arena *arena, const LoadedPolicies *policies, Node document,
                   const RequestShape *shape, Result *out, Diag *diag) {
    static const AdmitOptions options = {.phase = PHASE_BOTH, .judge_excluded = true};
    FileView state = {.cluster = policies->cluster};
    ClusterView view = preview_view(&state);
    if (!preview_request(arena, document, shape, &view, &out->request, diag))
        return false;
    if (admit(arena, policies->set, &out->request, &view, &options, &out->verdict, diag) !=
        ADMIT_DONE)
        return fail_at(document, diag);
    Value sent = out->request.object;
    out->given = review_is_document(document.value) ? sent : document.value;
    out->object = restore_namespace(arena, out->given, sent,
                                    value_exists(out->verdict.object) ? out->verdict.object : sent);
    out->patch = diff_patch(arena, out->given, out->object);
    out->assumptions = state.assumptions;
    return !arena->exhausted || diag_no_memory(diag) || fail_at(document, diag);
}
