#include "controller/generate/reconciler.h"

#include "controller/generate/internal.h"
#include "host/clock.h"
#include "host/log.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"

#include <stdlib.h>

#define STATE_KEY STR("/") // the key of the pass that reads and saves the state
#define MAX_UNSAVED_MS 2000
#define MAX_MEMORY (256 * MIB)

// ---- What the other files share ----

void generate_enqueue(GenerateRunner *runner, Str trigger) {
    Buf key = {0};
    buf_printf(&key, "%.*s%s%.*s", STR_ARG(runner->key), trigger.len ? "/" : "", STR_ARG(trigger));
    controller_enqueue(&runner->generator->controller, key.failed ? runner->key : buf_str(&key));
    buf_free(&key);
}

void generate_report(GenerateRunner *runner, Str subject, const char *reason, const Diag *diag) {
    Background *background = runner->generator->background;
    Buf whole = {0};
    buf_printf(&whole, "%.*s/%.*s", STR_ARG(runner->key), STR_ARG(subject));
    if (diag)
        background_set_problem(background, runner->policy, buf_str(&whole), reason, diag);
    else
        background_clear_problem(background, runner->policy, buf_str(&whole));
    buf_free(&whole);
}

BackgroundMode generate_mode(const GenerateRunner *runner) {
    return background_mode(runner->generator->background,
                           (BoundPolicy){runner->policy, runner->policy->bindings});
}

static bool save_state(Generator *generator) {
    Diag diag = {0};
    generator->saved_at = clock_monotonic_millis();
    bool is_saved = state_store_save(generator->background, &diag);
    if (is_saved)
        background_clear_problem(generator->background, NULL, STR("state"));
    else
        background_set_problem(generator->background, NULL, STR("state"), GENERATE_FAILED, &diag);
    return is_saved;
}

void generate_save_soon(Generator *generator) {
    if (!state_store_is_changed(background_store(generator->background)))
        return;
    if (clock_monotonic_millis() - generator->saved_at < MAX_UNSAVED_MS || !save_state(generator))
        controller_enqueue(&generator->controller, STATE_KEY);
}

// ---- Runners ----

static GenerateRunner *find_runner(Generator *generator, Str key) {
    FOR_EACH_RUNNER(runner, generator) {
        if (str_eq(runner->key, key))
            return runner;
    }
    return NULL;
}

void generate_free_runner(GenerateRunner *runner) {
    runner->policy = NULL;
    (void)!generate_watch(runner, NO_VALUE);
    linked_list_remove(&runner->link);
    arena_free(&runner->watch_arena);
    arena_free(&runner->policy_arena);
    arena_free(&runner->arena);
    free(runner);
}

static GenerateRunner *add_runner(Generator *generator, Str key, const PolicyDialect *dialect,
                                  Str namespace_name, Str name) {
    GenerateRunner *runner = calloc(1, sizeof *runner);
    if (!runner)
        return NULL;
    *runner = (GenerateRunner){.generator = generator,
                               .dialect = dialect,
                               .arena = arena_make(MAX_MEMORY),
                               .policy_arena = arena_make(MAX_MEMORY),
                               .watch_arena = arena_make(MAX_MEMORY)};
    Arena *arena = &runner->arena;
    runner->key = str_copy(arena, key);
    runner->section = generate_section_of(arena, key);
    runner->namespace_name = str_copy(arena, namespace_name);
    runner->owner = generate_owner_named(arena, dialect->generated_labels, str_copy(arena, name));
    linked_list_init(&runner->link);
    linked_list_append(&generator->runners, &runner->link);
    if (!arena->exhausted)
        return runner;
    generate_free_runner(runner);
    return NULL;
}

static bool load_policy(Generator *generator, const Policy *policy) {
    const BackgroundPolicies *policies = background_policies(generator->background);
    GenerateRunner *runner = find_runner(generator, policy->key);
    if (!runner &&
        !(runner = add_runner(generator, policy->key, policy->type->dialect, policy->namespace_name,
                              object_name(policy->document.value))))
        return false;
    arena_reset(&runner->policy_arena);
    if (!scan_policy_init(&runner->policy_arena, policies->cluster, policies->set, policy,
                          !policies->config->ignores_engine_exclusions, NO_VALUE, &runner->input))
        return false;
    generate_report(runner, STR("removal"), NULL, NULL);
    runner->policy = policy;
    runner->is_deleted = false;
    return true;
}

// A policy that has a record and is not loaded may have been deleted while no controller ran.
static bool add_recorded_runners(Generator *generator, Arena *arena) {
    StrVec keys =
        state_store_keys(background_store(generator->background), arena, GENERATE_POLICY_SECTION);
    for (size_t i = 0; i < keys.len; i++) {
        GeneratePolicyRecord record = generate_read_policy(generator, arena, keys.items[i]);
        const PolicyDialect *dialect = policy_dialect_of(MAP_OF(
            arena, FIELD("apiVersion", value_string(gvk_api_version(arena, record.document_kind))),
            FIELD("kind", value_string(record.document_kind.kind))));
        if (dialect && dialect->generated_labels && !find_runner(generator, keys.items[i]) &&
            !add_runner(generator, keys.items[i], dialect, record.namespace_name, record.name))
            return false;
    }
    return !arena->exhausted;
}

// ---- Passes ----

// A controller that has no generating policy may lack the permission, and then reports nothing.
static bool read_state(Generator *generator, Arena *arena) {
    if (generator->has_read_state)
        return true;
    Diag diag = {0};
    generator->has_read_state = state_store_load(generator->background, &diag) &&
                                (add_recorded_runners(generator, arena) || diag_no_memory(&diag));
    FOR_EACH_RUNNER(runner, generator) {
        generate_report(runner, STR("state"), GENERATE_FAILED,
                        generator->has_read_state ? NULL : &diag);
        if (generator->has_read_state)
            generate_enqueue(runner, STR(""));
    }
    return generator->has_read_state;
}

static ReconcileResult reconcile(void *data, Str key) {
    Generator *generator = data;
    Arena *arena = &generator->controller.arena;
    if (str_eq(key, STATE_KEY))
        return read_state(generator, arena) && save_state(generator) ? RECONCILE_DONE
                                                                     : RECONCILE_FAILED;
    Str policy_key, trigger;
    bool has_slash = str_cut(key, '/', &policy_key, &trigger);
    GenerateRunner *runner = find_runner(generator, policy_key);
    if (!runner || !generator->has_read_state)
        return RECONCILE_DONE;
    ReconcileResult result = trigger.len > 0  ? generate_reconcile_trigger(runner, arena, trigger)
                             : has_slash      ? generate_end_sweep(runner)
                             : runner->policy ? generate_reconcile_policy(runner, arena)
                                              : generate_reconcile_removal(runner, arena);
    generate_save_soon(generator);
    return result;
}

// This cannot wait for the policy's pass. Another reconciler may write the policy's status first,
// and the policy may be deleted right after a change that orphans its objects.
static void note_policy(GenerateRunner *runner, Arena *arena) {
    GeneratePolicyRecord record = {0};
    if (runner->generator->has_read_state)
        record = generate_read_policy(runner->generator, arena, runner->key);
    Diag reported_by_pass = {0};
    if (record.exists) {
        generate_describe_policy(runner, arena, &record);
        (void)!generate_write_policy(runner, arena, &record, &reported_by_pass);
    } else {
        (void)!generate_find_when_written(runner, arena, &reported_by_pass);
    }
}

static void on_policies_change(void *self) {
    Generator *generator = self;
    const PolicySet *set = background_policies(generator->background)->set;
    FOR_EACH_RUNNER(runner, generator) {
        runner->policy = NULL;
        runner->is_ready = false;
    }
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy->kind == POLICY_GENERATING && !load_policy(generator, policy))
            LOG(LOG_ERROR, "cannot run a generating policy, since memory has run out",
                log_str("policy", policy->name));
    }
    Arena scratch = arena_make(MAX_MEMORY);
    controller_enqueue(&generator->controller, STATE_KEY);
    FOR_EACH_RUNNER(runner, generator) {
        arena_reset(&scratch);
        if (runner->policy)
            note_policy(runner, &scratch);
        generate_enqueue(runner, STR(""));
    }
    arena_free(&scratch);
}

// ---- Facts ----

// An empty `key` stands for any object of the kind.
static bool looks_up(const Policy *policy, const KindInfo *kind, Str key) {
    Str namespace_name, name;
    if (!str_cut(key, '/', &namespace_name, &name))
        name = key;
    for (size_t i = 0; i < policy->lookups.len; i++) {
        const CelLookup *lookup = &policy->lookups.items[i];
        PolicyAccess access = policy_access_of_lookup(lookup, ACCESS_LOOKUP);
        Str where = policy->namespace_name.len ? policy->namespace_name : access.namespace_name;
        const CelExpr *named = lookup->name_argument;
        bool is_other =
            (kind->namespaced && where.len > 0 && !str_eq(where, namespace_name)) ||
            (named && named->kind == CEL_EXPR_LITERAL && !str_eq(value_str(named->value), name));
        if (policy_access_has_kind(&access, kind) && (key.len == 0 || !is_other))
            return true;
    }
    return false;
}

static void enqueue_triggers_in(GenerateRunner *runner, Str namespace_name) {
    Arena scratch = arena_make(MAX_MEMORY);
    for (size_t i = 0; i < runner->triggers.len; i++) {
        const KubeStore *store = kube_informer_store(runner->triggers.items[i]->informer);
        Value triggers = store ? kube_store_list(store, &scratch, namespace_name) : NO_VALUE;
        for (size_t j = 0; j < value_item_count(triggers); j++)
            generate_enqueue(
                runner, generate_trigger_key(&scratch, generate_trigger_of(triggers.items[j])));
    }
    arena_free(&scratch);
}

static void on_fact_change(void *self, Gvk kind, Str key) {
    Generator *generator = self;
    const KubeDiscovery *discovery = background_policies(generator->background)->discovery;
    const KubeResource *resource = kube_discovery_kind(discovery, kind);
    if (!resource && !(resource = kube_discovery_find(discovery, kind, true)))
        return;
    bool is_namespace = gvk_eq(kind, NAMESPACE_KIND);
    FOR_EACH_RUNNER(runner, generator) {
        if (!runner->is_ready)
            continue;
        const PolicyBinding *binding = runner->policy->bindings;
        bool reads_namespace = runner->policy->reads & 1u << INPUT_NAMESPACE_OBJECT ||
                               match_reads_namespace(&runner->policy->match) ||
                               policy_set_selectors(runner->input.set) ||
                               binding->exceptions.len > 0;
        bool affects_all = looks_up(runner->policy, &resource->info, key) ||
                           (is_namespace && (runner->is_waiting || key.len == 0));
        for (size_t i = 0; i < binding->exceptions.len; i++)
            affects_all |= looks_up(&binding->exceptions.items[i]->own, &resource->info, key);
        if (affects_all)
            generate_enqueue(runner, STR(""));
        else if (is_namespace && reads_namespace)
            enqueue_triggers_in(runner, key);
    }
}

// ---- The reconciler ----

static void close_generator(void *self) {
    Generator *generator = self;
    for (ListLink *link = generator->runners.next, *next; link != &generator->runners;
         link = next) {
        next = link->next;
        generate_free_runner(LINKED_LIST_ITEM(link, GenerateRunner, link));
    }
    controller_close(&generator->controller);
    loop_limiter_free(&generator->limiter);
    free(generator);
}

static bool open_generator(Background *background, void **self, Diag *diag) {
    static const ControllerOptions options = {reconcile, .first_backoff_ms = 200,
                                              .max_backoff_ms = 60000};
    Generator *generator = calloc(1, sizeof *generator);
    if (!generator)
        return diag_no_memory(diag);
    *self = generator;
    generator->background = background;
    linked_list_init(&generator->runners);
    linked_list_init(&generator->watches);
    return background_open_controller(background, &generator->controller, &options, generator) ||
           diag_no_memory(diag);
}

const BackgroundReconciler generate_reconciler = {
    .name = "generate",
    .open = open_generator,
    .on_policies_change = on_policies_change,
    .on_fact_change = on_fact_change,
    .close = close_generator,
};
