#include "policy/eval/context.h"

#include "data/build.h"
#include "k8s/lookup.h"
#include "policy/eval/confinement.h"
#include "policy/eval/images.h"

// The API server's cost budgets are for one run of one policy, and a request may have any number of
// such runs. The API server ends a slow request at its deadline. The engine has no clock, so it
// limits the sum of all costs and steps instead. This much work takes some seconds.
#define MAX_REQUEST_WORK (3 * (uint64_t)CEL_STEP_LIMIT)
#define TOO_MUCH_WORK "the policies would take too long over this request"

static Value value_or_error(Fact fact, Value value) {
    return fact.state == FACT_KNOWN ? value : cel_error_from(fact.error);
}

// The namespace that the running policy is confined to, or empty.
static Str own_namespace(const EvalContext *context) {
    return context->policy ? context->policy->namespace_name : STR("");
}

static Fact may_review(const EvalContext *context, Arena *arena, Value spec) {
    Str own = own_namespace(context);
    return own.len ? confinement_check_review(&context->matcher, arena, own, spec)
                   : (Fact){FACT_KNOWN};
}

static Value post_access_review(void *self, Arena *arena, Value spec) {
    const ClusterView *view = ((EvalContext *)self)->matcher.view;
    if (!view->review_access)
        return cel_error_from(STR("there is no authorizer to ask"));
    Value status = NO_VALUE;
    Fact fact = may_review(self, arena, spec);
    if (fact.state == FACT_KNOWN)
        fact = view->review_access(view->self, arena, spec, &status);
    return value_or_error(fact, status);
}

static Value review_access(void *self, Arena *arena, Value spec) {
    const ClusterView *view = ((EvalContext *)self)->matcher.view;
    if (!view->review_access) {
        context_halt(self, HALT_FAILED, STR("it asks the authorizer"));
        return cel_error_from(STR("there is no authorizer to ask"));
    }
    Fact fact = may_review(self, arena, spec);
    if (fact.state != FACT_KNOWN)
        return cel_error_from(fact.error);
    Value status = NO_VALUE;
    fact = view->review_access(view->self, arena, spec, &status);
    if (fact.state == FACT_KNOWN)
        return status;
    // A made-up decision would lead the expression on to questions that the real one may not need.
    if (view_is_pending(view))
        return cel_error_from(fact.error);
    Str error = fact.error.len ? fact.error : STR("there is no authorizer to ask");
    // A policy such as `!check.allowed()` would admit a write because the check got no answer. So
    // in a policy that fails closed, such a decision is neither allowed nor denied.
    const Policy *policy = ((EvalContext *)self)->policy;
    bool is_unknown = fact.state == FACT_FAILED && policy && policy->fails_closed;
    return MAP_OF(arena, FIELD("allowed", is_unknown ? value_null() : value_bool(false)),
                  FIELD("evaluationError", value_string(error)));
}

static Str time_zone(void *self, Str name) {
    const ClusterView *view = ((EvalContext *)self)->matcher.view;
    return view->time_zone ? view->time_zone(name) : STR("");
}

static bool gets_namespace_of_request(const AdmissionRequest *request, const CelLookup *lookup) {
    return lookup->acts_as_request && lookup->by_name && lookup->namespace_name.len == 0 &&
           request_is_namespaced(request) && str_eq(lookup->name, request->namespace_name) &&
           gvk_eq(lookup_kind(lookup), NAMESPACE_KIND);
}

// The request proves that its Namespace exists, even if a cache has not yet heard of it or the
// files leave it out. The view's `get` allows for both.
static Fact get_namespace(const ClusterView *view, Arena *arena, const CelLookup *lookup,
                          Value *out) {
    Value object = NO_VALUE;
    Fact fact = view->get(view->self, arena, NAMESPACE_KIND, STR(""), lookup->name, &object);
    *out = lookup_filter(arena, lookup, LIST_OF(arena, object));
    return fact.state == FACT_FAILED ? fact : (Fact){FACT_KNOWN};
}

static Value look_up(void *self, Arena *arena, const CelLookup *asked) {
    const Matcher *matcher = &((EvalContext *)self)->matcher;
    Str own = own_namespace(self);
    CelLookup lookup = *asked;
    if (lookup.is_in_own_namespace && own.len == 0)
        return cel_error_from(STR("the expression is in no namespaced policy"));
    if (lookup.is_in_own_namespace)
        lookup.namespace_name = own;
    Fact fact =
        own.len ? confinement_check_lookup(matcher, arena, own, &lookup) : (Fact){FACT_KNOWN};
    Value found = NO_VALUE;
    if (fact.state == FACT_KNOWN)
        fact = gets_namespace_of_request(matcher->request, &lookup)
                   ? get_namespace(matcher->view, arena, &lookup, &found)
                   : lookup_answer(arena, matcher->view, &lookup, &found);
    return value_or_error(fact, found);
}

static Value image_metadata(void *self, Arena *arena, Str reference) {
    (void)arena;
    ImageAnswer answer;
    Fact fact = images_ask(self, (ImageQuestion){IMAGE_METADATA, reference}, &answer);
    return fact.state == FACT_KNOWN ? answer.metadata : images_error(fact);
}

// A request that is made up offline has no uid of its own, so the object's name is included too.
static Str nonce(void *self, Arena *arena) {
    EvalContext *context = self;
    const AdmissionRequest *request = context->matcher.request;
    return str_format(arena, "%zu %lld.%u %.*s %.*s %.*s/%.*s %.*s", context->nonce_count++,
                      (long long)request->time.integer, request->time.len, STR_ARG(request->uid),
                      STR_ARG(request->kind.kind), STR_ARG(request->namespace_name),
                      STR_ARG(request->name),
                      STR_ARG(context->policy ? context->policy->key : STR("")));
}

void context_init(EvalContext *context, Arena *arena, const AdmissionRequest *request,
                  const ClusterView *view) {
    *context = (EvalContext){
        .arena = arena,
        .matcher = {.arena = arena, .view = view, .request = request, .object = request->object},
        .host = {.self = context,
                 .review_access = review_access,
                 .time_zone = time_zone,
                 .look_up = look_up,
                 .nonce = nonce,
                 .post_access_review = post_access_review,
                 .image_metadata = image_metadata,
                 .now = request->time},
        .work_limit = MAX_REQUEST_WORK,
    };
}

EvalContext *context_of(const CelEval *eval) {
    return eval->host && eval->host->look_up == look_up ? eval->host->self : NULL;
}

void context_halt(EvalContext *context, EvalHalt halt, Str error) {
    if (context->halt != HALT_NONE)
        return;
    context->halt = halt;
    context->halt_error = error;
}

void context_notify(const EvalContext *context, PolicyEvent event) {
    event.matcher = &context->matcher;
    if (!context_is_halted(context))
        context->observer->observe(context->observer->self, &event);
}

bool context_result(const EvalContext *context, Diag *diag) {
    if (context->arena->exhausted)
        return diag_no_memory(diag);
    if (view_is_pending(context->matcher.view))
        return diag_fail(diag, NO_SPAN, "the cluster has yet to answer");
    if (context->halt == HALT_FAILED)
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(context->halt_error));
    return true;
}

// A charge that passed a limit was for work that was then not done, so only the limit is counted.
void context_count_work(EvalContext *context, const CelEval *eval) {
    context->work += (eval->cost < eval->cost_limit ? eval->cost : eval->cost_limit) +
                     (eval->steps < CEL_STEP_LIMIT ? eval->steps : CEL_STEP_LIMIT);
    if (context->work > context->work_limit)
        context_halt(context, HALT_FAILED, STR(TOO_MUCH_WORK));
}
