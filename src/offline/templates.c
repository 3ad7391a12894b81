#include "offline/templates.h"

#include "base/printable.h"
#include "data/build.h"
#include "k8s/object.h"
#include "k8s/warnings.h"
#include "offline/dry_run/dry_run.h"
#include "offline/dry_run/workload.h"
#include "policy/dialect/dialect.h"

typedef struct {
    const TemplateSetup *setup;
    TemplateVerdict *out;
} TemplateRun;

// ---- What the API server's plugins see of the cluster ----

static Fact builtin_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    (void)self;
    (void)arena;
    return (Fact){kinds_builtin(gvk, out) ? FACT_KNOWN : FACT_MISSING};
}

// The cluster's own schema has no defaults for built-in kinds, and is large.
static Fact builtin_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    (void)self;
    (void)arena;
    *out = schema_builtin(gvk);
    return (Fact){*out ? FACT_KNOWN : FACT_MISSING};
}

// Gives a list, or an absent Value if it cannot be read. Templates change seldom, so a server asks
// the API server each time and keeps no cache of every ServiceAccount.
static Value read_objects(const ClusterView *view, Arena *arena, const KindInfo *kind,
                          Str namespace_name, Str name) {
    if (view->recheck_params)
        return view->recheck_params(view->self, arena, kind, namespace_name, name, NO_VALUE);
    Value found = NO_VALUE;
    Fact fact = name.len ? view->get(view->self, arena, kind->gvk, namespace_name, name, &found)
                         : view->list(view->self, arena, kind->gvk, namespace_name, &found);
    if (fact.state != FACT_KNOWN)
        return fact.state == FACT_MISSING ? value_list(NULL, 0) : NO_VALUE;
    return name.len ? LIST_OF(arena, found) : found;
}

static Fact find_defaults(TemplateRun *run, Arena *arena, Gvk gvk, Str namespace_name, Str name,
                          Value *out) {
    KindInfo kind;
    if (!kinds_builtin(gvk, &kind))
        return (Fact){FACT_MISSING};
    *out = read_objects(run->setup->view, arena, &kind, namespace_name, name);
    if (value_exists(*out))
        return (Fact){FACT_KNOWN};
    str_vec_add_unique(arena, &run->out->unread, kind.resource);
    return (Fact){FACT_FAILED};
}

static Fact list_defaults(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    return find_defaults(self, arena, gvk, namespace_name, STR(""), out);
}

static Fact get_defaults(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name,
                         Value *out) {
    Value list = NO_VALUE;
    Fact fact = find_defaults(self, arena, gvk, namespace_name, name, &list);
    *out = value_at(list, 0);
    return fact.state == FACT_KNOWN && !value_exists(*out) ? (Fact){FACT_MISSING} : fact;
}

Str template_unread_text(Arena *arena, const StrVec *unread) {
    return str_format(arena,
                      "%.*s could not be read, so the pod template was judged without the defaults "
                      "that a pod gets from them",
                      STR_ARG(str_join(arena, unread, ", ")));
}

// ---- Judging ----

static bool run_phase(void *self, Arena *arena, const AdmissionRequest *given,
                      const AdmitOptions *options, Verdict *out, Diag *diag) {
    TemplateRun *run = self;
    const TemplateSetup *setup = run->setup;
    bool mutates = options->phase == ADMIT_MUTATE;
    const PolicySet *set = mutates ? setup->mutators : setup->validators;
    Verdict *kept = mutates ? &run->out->mutation : &run->out->validation;
    AdmissionRequest request = *given;
    request.purpose = setup->purpose;
    kept->object = request.object;
    if (set && !(setup->admit ? setup->admit(setup->self, arena, set, &request, options, kept, diag)
                              : admit(arena, set, &request, setup->view, options, kept, diag)))
        return false;
    *out = (Verdict){.allowed = true, .object = kept->object};
    // The results tell the dry run whether the mutated pod has yet to be decoded and defaulted.
    if (mutates)
        out->results = kept->results;
    return true;
}

static void blame_last_mutation(const Verdict *refusal, Verdict *mutation) {
    *mutation = *refusal;
    for (size_t i = mutation->results.len; i > 0; i--) {
        PolicyResult *result = &mutation->results.items[i - 1];
        if (policy_result_effect(result) != POLICY_EFFECT_MUTATED ||
            !str_eq(result->policy, refusal->denied_by))
            continue;
        result->outcome = POLICY_OUTCOME_ERROR;
        result->cause = POLICY_ERROR_DECODING;
        result->actions = ACTION_DENY;
        result->message = refusal->message;
        return;
    }
}

bool template_judge(Arena *arena, const TemplateSetup *setup, Value workload, TemplateVerdict *out,
                    Diag *diag) {
    *out = (TemplateVerdict){.mutation.allowed = true, .validation.allowed = true};
    WorkloadPod pod;
    if (!workload_pod(arena, node_make(workload, NULL), workload, &pod))
        return true;
    TemplateRun run = {setup, out};
    ClusterView defaults = {.self = &run,
                            .kind = builtin_kind,
                            .schema = builtin_schema,
                            .get = get_defaults,
                            .list = list_defaults};
    DryRunOptions creation = {.user_info = pod.user_info,
                              .time = setup->time,
                              .engine = &(DryRunEngine){&run, run_phase}};
    AdmitOptions options = setup->options;
    options.ignores_denials = true;
    DryRunResult result = {0};
    if (!dry_run(arena, NULL, node_make(pod.pod, NULL), pod.manifest, &creation, &defaults, options,
                 &result, diag))
        return false;
    // run_phase allows everything, so only the decoding of the mutated pod can have refused it.
    if (!result.verdict.allowed)
        blame_last_mutation(&result.verdict, &out->mutation);
    return true;
}

// ---- Which requests are due ----

#define CONTROLLER_ACCOUNT "system:serviceaccount:kube-system:"
// The controllers' user, where they have no ServiceAccounts of their own.
#define CONTROLLER_MANAGER "system:kube-controller-manager"

const char template_due_expression[] =
    "request.operation == 'CREATE' ? !(request.userInfo.username in ['" CONTROLLER_ACCOUNT
    "deployment-controller', '" CONTROLLER_ACCOUNT "cronjob-controller', '" CONTROLLER_MANAGER
    "'] && request.kind.kind in ['ReplicaSet', 'Job']) : "
    "has(oldObject.metadata.deletionTimestamp) ? false : request.kind.kind == 'CronJob' ? "
    "object.spec.jobTemplate.spec.template != oldObject.spec.jobTemplate.spec.template : "
    "object.spec.template != oldObject.spec.template";

// The user decides, since anybody can write an ownerReference.
static bool is_created_by_controller(const AdmissionRequest *request, const WorkloadKind *kind) {
    Str user = value_text(request->user_info, "username"), account = user;
    const WorkloadKind *owner = workload_owner_kind(kind);
    return owner && (str_is(user, CONTROLLER_MANAGER) ||
                     (str_take_prefix(&account, STR(CONTROLLER_ACCOUNT)) &&
                      str_is(account, owner->controller)));
}

bool template_is_due(const AdmissionRequest *request) {
    const WorkloadKind *kind = workload_kind_of(request->kind);
    if (!kind || request->subresource.len > 0)
        return false;
    if (request->operation == OPERATION_CREATE)
        return !is_created_by_controller(request, kind);
    // The update that removes a finalizer must pass, even if some mutation changes the template.
    return request->operation == OPERATION_UPDATE &&
           !value_is_set(value_path(request->old_object, "metadata.deletionTimestamp")) &&
           !value_equal(value_path(request->object, kind->template_path),
                        value_path(request->old_object, kind->template_path));
}

// ---- The verdict on the workload ----

static bool may_have_judges(const PolicySet *set) {
    return policy_set_options(set)->workloads != WORKLOADS_OFF ||
           policy_set_needs(set)->templates.len > 0;
}

static BoundPolicyVec find_judges(Arena *arena, const PolicySet *set) {
    BoundPolicyVec judges = {0};
    PolicyCursor cursor = policy_set_find(set, POLICY_VALIDATING, STR("pods"));
    for (const Policy *policy; (policy = policy_cursor_next(&cursor));)
        for (size_t i = 0; i < policy->binding_count; i++)
            if (policy->bindings[i].workloads != WORKLOADS_OFF)
                (void)VEC_PUSH(arena, &judges, (BoundPolicy){policy, &policy->bindings[i]});
    return judges;
}

static bool can_deny(const BoundPolicyVec *judges) {
    for (size_t i = 0; i < judges->len; i++) {
        const PolicyBinding *binding = judges->items[i].binding;
        if (binding->workloads == WORKLOADS_DENY && !binding->warn_only &&
            (binding->actions & ACTION_DENY))
            return true;
    }
    return false;
}

// An error of the policy itself has no binding, and denies if any binding would.
static bool may_deny_workload(BoundPolicy source) {
    if (source.binding)
        return source.binding->workloads == WORKLOADS_DENY;
    for (size_t i = 0; i < source.policy->binding_count; i++)
        if (source.policy->bindings[i].workloads == WORKLOADS_DENY)
            return true;
    return false;
}

// Turns a result about the pod into one about the workload. `subject` names the template.
static void address_result(Arena *arena, Str subject, const char *path, PolicyResult *result) {
    bool is_withheld = (result->actions & ACTION_DENY) && !may_deny_workload(result->source);
    result->template_path = path;
    result->warning = STR("");
    if (is_withheld)
        result->actions = (result->actions & ACTION_AUDIT) | ACTION_WARN;
    if (result->actions)
        result->message =
            str_format(arena, "%.*s%s: %.*s", STR_ARG(subject),
                       is_withheld ? ", whose pods will be denied" : "", STR_ARG(result->message));
}

// The links between a binding's results are relative, so they survive being moved.
static void merge_verdict(Arena *arena, const Verdict *added, Verdict *verdict) {
    if (verdict->allowed && !added->allowed) {
        verdict->allowed = false;
        verdict->code = added->code;
        verdict->reason = added->reason;
        verdict->message = added->message;
        verdict->details = added->details;
        verdict->denied_by = added->denied_by;
    }
    for (size_t i = 0; i < added->results.len; i++)
        (void)VEC_PUSH(arena, &verdict->results, added->results.items[i]);
    for (size_t i = 0; i < added->warnings.len; i++)
        (void)VEC_PUSH(arena, &verdict->warnings, added->warnings.items[i]);
    warnings_filter(arena, &verdict->warnings);
    MapBuilder annotations = map_builder_from(arena, added->audit_annotations);
    for (size_t i = 0; i < value_member_count(verdict->audit_annotations); i++)
        map_put(&annotations, verdict->audit_annotations.members[i].key,
                verdict->audit_annotations.members[i].value);
    verdict->audit_annotations = value_unless_empty(map_finish(&annotations));
}

static void add_warning(Arena *arena, Str subject, const char *what, Str cause, Verdict *verdict) {
    Buf text = buf_in(arena);
    buf_printf(&text, "%.*s%s: %.*s", STR_ARG(subject), what, STR_ARG(cause));
    (void)VEC_PUSH(arena, &verdict->warnings, policy_finish_warning(&text));
}

static Verdict verdict_on_workload(Arena *arena, const AdmissionRequest *request, Str subject,
                                   const TemplateVerdict *pod) {
    Verdict verdict = {.object = request->object, .results = pod->validation.results};
    for (size_t i = 0; i < verdict.results.len; i++)
        address_result(arena, subject, workload_kind_of(request->kind)->template_path,
                       &verdict.results.items[i]);
    verdict_derive(arena, request, VERDICT_MUTATIONS_SILENT, &verdict);
    if (pod->unread.len > 0 && (!verdict.allowed || verdict.warnings.len > 0))
        add_warning(arena, template_unread_text(arena, &pod->unread), "",
                    STR("give usher's ServiceAccount the permission to list them"), &verdict);
    if (pod->mutation.denied_by.len > 0)
        add_warning(arena, subject, ", on whose pods a mutation will fail", pod->mutation.message,
                    &verdict);
    return verdict;
}

// In warn mode the workload arrives without the changes that enforce mode would have made to it.
static bool judge_as_enforced(Arena *arena, const TemplateSetup *setup,
                              const AdmissionRequest *request, bool warn_only, TemplateVerdict *out,
                              Diag *diag) {
    AdmitOptions mutating = setup->options;
    mutating.phase = ADMIT_MUTATE;
    Verdict mutated = {.object = request->object};
    if (warn_only &&
        !admit(arena, setup->mutators, request, setup->view, &mutating, &mutated, diag))
        return false;
    Value workload = mutated.object;
    if (object_namespace(workload).len == 0)
        workload = value_with_path(arena, workload, "metadata.namespace",
                                   value_string(request->namespace_name));
    return template_judge(arena, setup, workload, out, diag);
}

bool template_admit(Arena *arena, const PolicySet *all, const PolicySet *judges,
                    const AdmissionRequest *request, const ClusterView *view,
                    const AdmitOptions *options, Verdict *verdict, Diag *diag) {
    if (!(options->phase & ADMIT_VALIDATE) || verdict->excluded || !may_have_judges(judges) ||
        !template_is_due(request))
        return true;
    BoundPolicyVec members = find_judges(arena, judges);
    if (members.len == 0)
        return true;
    TemplateSetup setup = {.mutators = all,
                           .view = view,
                           .options.observer = options->observer,
                           .options.applies_engine_exclusions = options->applies_engine_exclusions,
                           .time = request->time};
    if (!policy_set_subset(arena, judges, &members, &setup.validators))
        return diag_no_memory(diag);
    Str name = request->name.len ? request->name : object_name(request->object);
    Str subject =
        str_format(arena, "pod template (%s) of %.*s %.*s/%.*s",
                   workload_kind_of(request->kind)->template_path, STR_ARG(request->kind.kind),
                   STR_ARG(request->namespace_name), STR_ARG(name));
    TemplateVerdict pod;
    Verdict added = {.allowed = true};
    Diag cause = {0};
    if (judge_as_enforced(arena, &setup, request, options->warn_only, &pod, &cause))
        added = verdict_on_workload(arena, request, subject, &pod);
    else if (view_is_pending(view) || (can_deny(&members) && !options->warn_only))
        return diag_fail(diag, NO_SPAN, "%.*s: %s", STR_ARG(subject), cause.message);
    else
        add_warning(arena, subject, " could not be judged", str_from(cause.message), &added);
    if (!added.allowed && options->warn_only)
        verdict_turn_denial_into_warning(arena, &added);
    merge_verdict(arena, &added, verdict);
    return true;
}
