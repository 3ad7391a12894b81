// Runs the stages of admission in the API server's order: decoding, the mutating passes, the API
// server's own validation, and validating admission.
#include "data/diff.h"
#include "data/pointer.h"
#include "doctor/evidence/refusal.h"
#include "explain/cluster.h"
#include "explain/walk.h"
#include "offline/dry_run/manifest_edit.h"
#include "offline/dry_run/plugins.h"
#include "policy/review.h"

// The dry run is made first, so that each step can be compared with its result.
static void make_dry_run(ExplainWalk *walk) {
    ExplainCluster *cluster = walk->chain->cluster;
    DoctorDryRun *out = &walk->explanation->dry_run;
    if (!cluster)
        out->fetch = kube_fetch_failed(STR("there is no cluster"));
    else if (cluster->access.read_only)
        out->fetch = kube_fetch_failed(STR("--read-only makes none"));
    else if (walk->no_dry_run.len)
        out->fetch = kube_fetch_failed(walk->no_dry_run);
    else
        explain_dry_run(cluster, walk->input->writer, &walk->write, out);
}

// Whether the API server itself refused the dry run, and not a webhook or a policy.
static bool is_refused_by_server(const ExplainWalk *walk) {
    const DoctorDryRun *dry_run = &walk->explanation->dry_run;
    return dry_run->fetch.state == KUBE_FETCH_OK && !walk_is_admitted(walk) &&
           !symptom_failed_webhook(dry_run->message).len &&
           !str_contains(dry_run->message, STR("admission webhook \"")) &&
           !str_contains(dry_run->message, STR(" denied request: "));
}

// NamespaceLifecycle runs before any webhook or policy.
static void check_namespace(ExplainWalk *walk) {
    Matcher matcher = walk_matcher(walk);
    Value found;
    if (!walk->chain->cluster || walk->request.operation != OPERATION_CREATE ||
        !request_is_namespaced(&walk->request))
        return;
    Fact fact = match_namespace(&matcher, &found);
    if (fact.state == FACT_MISSING)
        walk_end(walk, fact.error);
    else if (str_is(value_text(found, "status.phase"), "Terminating"))
        walk_end(walk, STR("the namespace is being terminated"));
}

static void decode(ExplainWalk *walk) {
    const DoctorDryRun *dry_run = &walk->explanation->dry_run;
    Value decoded;
    Diag diag = {0};
    if (is_refused_by_server(walk) && (dry_run->status == 400 || dry_run->status == 404))
        walk_end(walk, dry_run->message);
    if (!value_is_set(walk->request.object))
        return;
    if (walk_decode(walk, NO_VALUE, walk->request.object, &decoded, &diag))
        walk->request.object = decoded;
    else
        walk_end(walk, str_copy(walk->arena, str_from(diag.message)));
}

// The volume that the ServiceAccount plugin has given the pod, or absent.
static Value token_volume_of(Value pod) {
    Value volumes = value_path(pod, "spec.volumes");
    for (size_t i = 0; i < value_item_count(volumes); i++)
        if (str_has_prefix(value_text(volumes.items[i], "name"), STR(PLUGINS_TOKEN_VOLUME)))
            return volumes.items[i];
    return NO_VALUE;
}

// The built-in plugins run before any policy or webhook, and a patch may rely on what they add. The
// dry run shows best whether a pod gets the token volume, since the plugin may be switched off.
static void run_plugins(ExplainWalk *walk) {
    const DoctorDryRun *dry_run = &walk->explanation->dry_run;
    AdmissionRequest *request = &walk->request;
    if (walk->ended || request->operation != OPERATION_CREATE || request->subresource.len ||
        review_is_document(walk->input->document))
        return;
    Value before = request->object;
    // What cannot be read is left out, and then shows among the dry run's other changes.
    request->object = plugins_mutate(walk->arena, &walk->chain->view, before);
    walk_take_fact_failure(walk);
    Value real = token_volume_of(dry_run->object);
    if (dry_run->ok ? !value_exists(real) : refusal_misses_token_volume(dry_run->message))
        request->object = plugins_drop_token(walk->arena, request->object);
}

static void mutate(ExplainWalk *walk) {
    Value decoded = walk->request.object;
    run_plugins(walk);
    Value with_plugins = walk->request.object;
    walk_policies(walk, EXPLAIN_MUTATING_POLICY, false);
    walk_mutating_webhooks(walk, false);
    walk_file_group(walk, EXPLAIN_MUTATING_WEBHOOK);
    if (walk->changed) {
        run_plugins(walk);
        walk_policies(walk, EXPLAIN_MUTATING_POLICY, true);
        walk_mutating_webhooks(walk, true);
    }
    walk->explanation->mutated = walk->explanation->object =
        value_same(decoded, with_plugins)
            ? walk->request.object
            : plugins_drop_token(
                  walk->arena,
                  manifest_replay_change(walk->arena, decoded, with_plugins, walk->request.object));
}

// ---- Comparing with the dry run ----

// Whether the step's changes are missing from the dry run's `result`: every path that the step
// changed still has its earlier value there, and no later step explains that.
static bool is_missing_from(const ExplainWalk *walk, const ExplainStep *step, Value result) {
    for (size_t i = 0; i < value_item_count(step->patch); i++) {
        Str path = value_text(step->patch.items[i], "path");
        Value got = pointer_get(walk->arena, result, path);
        if (!value_equal(got, pointer_get(walk->arena, step->before, path)) ||
            value_equal(got, pointer_get(walk->arena, walk->explanation->mutated, path)))
            return false;
    }
    return value_item_count(step->patch) > 0;
}

Value explain_without_server_fields(Arena *arena, Value object) {
    static const char *const paths[] = {
        "metadata.uid",        "metadata.resourceVersion", "metadata.creationTimestamp",
        "metadata.generation", "metadata.managedFields",   "status"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        object = value_with_path(arena, object, paths[i], NO_VALUE);
    return object;
}

// If the dry run passed, its result is exactly the object that validation sees.
static void use_dry_run_result(ExplainWalk *walk, Value result) {
    Explanation *explanation = walk->explanation;
    for (size_t i = 0; i < explanation->steps.len; i++)
        if (explain_step_is_webhook(explanation->steps.items[i]) &&
            is_missing_from(walk, explanation->steps.items[i], result))
            walk_note(walk, &explanation->steps.items[i]->notes,
                      STR("the dry run's result lacks this change, so the API server's own call "
                          "may be failing open: run doctor"));
    explanation->unexplained =
        diff_patch(walk->arena, explain_without_server_fields(walk->arena, explanation->mutated),
                   explain_without_server_fields(walk->arena, result));
    explanation->object = walk->request.object = result;
    walk->unknown_mutator = STR("");
}

static void prepare_validation(ExplainWalk *walk) {
    const DoctorDryRun *dry_run = &walk->explanation->dry_run;
    AdmissionRequest *request = &walk->request;
    if (dry_run->ok)
        use_dry_run_result(walk, dry_run->object);
    if (is_refused_by_server(walk) &&
        (dry_run->status == 422 || str_contains(dry_run->message, STR("violates PodSecurity"))))
        walk_end(walk, dry_run->message);
    if (request->operation != OPERATION_CREATE || request->name.len)
        return;
    request->name = object_name(request->object);
    Str prefix = value_text(request->object, "metadata.generateName");
    if (request->name.len || prefix.len == 0)
        return;
    request->name = str_concat(walk->arena, prefix, STR("xxxxx"));
    request->object =
        value_with_path(walk->arena, request->object, "metadata.name", value_string(request->name));
}

static void conclude(ExplainWalk *walk) {
    Explanation *explanation = walk->explanation;
    bool all_known = explanation->unchecked.len == 0;
    for (size_t i = 0; i < explanation->steps.len; i++) {
        ExplainStep *step = explanation->steps.items[i];
        all_known =
            all_known && step->outcome != EXPLAIN_CALLED && step->outcome != EXPLAIN_UNDECIDED;
        if (step->outcome == EXPLAIN_DENIED && walk_is_admitted(walk))
            walk_note(walk, &step->notes, STR("and yet the dry run passed it"));
    }
    if (walk->dry_run_is_partial && walk_is_admitted(walk))
        explanation->dry_run.fetch =
            kube_fetch_failed(STR("one passed, but a webhook may have sat it out"));
    if (explanation->dry_run.fetch.state != KUBE_FETCH_OK) {
        explanation->verdict = walk->ended ? EXPLAIN_VERDICT_DENIED
                               : all_known ? EXPLAIN_VERDICT_ALLOWED
                                           : EXPLAIN_VERDICT_UNKNOWN;
    } else if (walk_is_admitted(walk)) {
        explanation->verdict = EXPLAIN_VERDICT_ALLOWED;
    } else {
        explanation->verdict = EXPLAIN_VERDICT_DENIED;
        explanation->refusal = explanation->dry_run.message;
    }
    const ExplainInput *input = walk->input;
    bool is_live = value_exists(input->stored) || input->workload.len > 0;
    if (walk_is_admitted(walk) && !explanation->dry_run.ok && !is_live)
        walk_note(walk, &explanation->notes,
                  STR("the object exists already: try --operation UPDATE for a change to it"));
    if (value_exists(input->stored) && input->operation == OPERATION_UPDATE &&
        !value_exists(input->old_object))
        walk_note(walk, &explanation->notes,
                  STR("this is an update that changes nothing: for the policies that see only new "
                      "objects, try --operation CREATE"));
    for (size_t i = 0; input->workload.len == 0 && i < walk->chain->notes.len; i++)
        walk_note(walk, &explanation->notes, walk->chain->notes.items[i]);
    FileView *files = walk->chain->files;
    for (size_t i = 0; files && i < files->assumptions.len; i++)
        walk_note(walk, &explanation->notes, files->assumptions.items[i]);
}

bool explain(ExplainChain *chain, const ExplainInput *input, Explanation *out, Diag *diag) {
    ExplainWalk walk = {.arena = chain->arena, .chain = chain, .explanation = out, .input = input};
    *out = (Explanation){.unchecked = chain->unchecked, .workload = input->workload};
    if (chain->files)
        chain->files->assumptions = (StrVec){0};
    if (!walk_build_request(&walk, input, diag))
        return false;
    make_dry_run(&walk);
    if (!review_is_document(input->document))
        decode(&walk);
    check_namespace(&walk);
    out->request = walk.request;
    mutate(&walk);
    prepare_validation(&walk);
    walk_policies(&walk, EXPLAIN_VALIDATING_POLICY, false);
    walk_validating_webhooks(&walk);
    walk_file_group(&walk, EXPLAIN_VALIDATING_WEBHOOK);
    conclude(&walk);
    return !chain->arena->exhausted || diag_no_memory(diag);
}
