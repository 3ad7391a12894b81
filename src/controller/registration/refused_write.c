#include "controller/registration/refused_write.h"

static Str resource_version(const WebhookConfiguration *configuration) {
    return value_text(configuration->object, "metadata.resourceVersion");
}

static void add_change(RefusedWrite *self, const RefusalChange *change) {
    Arena *arena = &self->arena;
    (void)VEC_PUSH(arena, &self->changes,
                   (RefusalChange){requirement_copy(arena, change->wanted),
                                   requirement_copy(arena, change->accepted),
                                   str_copy(arena, change->error)});
}

bool refused_write_keep(RefusedWrite *self, const Registration *registration, AdmissionPhase phase,
                        const RefusalSearch *search, const WebhookRequirementVec *accepted,
                        uint64_t now) {
    RefusedWrite found = {.arena = arena_make(REFUSED_WRITE_MAX_MEMORY),
                          .expires_at = now + REFUSED_WRITE_HOLDS_MS};
    Arena *arena = &found.arena;
    found.sources_digest = str_copy(arena, registration->sources_digest);
    found.adopted_digest = str_copy(arena, registration->adopted_digest);
    found.resource_version =
        str_copy(arena, resource_version(&registration->configurations[phase]));
    for (size_t i = 0; i < accepted->len; i++)
        (void)VEC_PUSH(arena, &found.accepted, requirement_copy(arena, accepted->items[i]));
    for (size_t i = 0; i < self->changes.len; i++)
        add_change(&found, &self->changes.items[i]);
    // Only some replicas have the last good version of an invalid source. If those reported its
    // bindings, they and the others would keep overwriting each other's status.
    for (size_t i = 0; i < search->changes.len; i++) {
        const RefusalChange *change = &search->changes.items[i];
        if (change->error.len > 0 &&
            !requirement_invalid_source(registration->catalog, &change->wanted))
            add_change(&found, change);
    }
    refused_write_forget(self);
    *self = found;
    if (self->arena.exhausted)
        refused_write_forget(self);
    return self->expires_at > 0;
}

bool refused_write_holds(RefusedWrite *self, const Registration *registration, AdmissionPhase phase,
                         uint64_t now) {
    // If another replica has written since, it may have registered what this one could not.
    if (now >= self->expires_at || !str_eq(self->sources_digest, registration->sources_digest) ||
        !str_eq(self->adopted_digest, registration->adopted_digest) ||
        !str_eq(self->resource_version, resource_version(&registration->configurations[phase])))
        refused_write_forget(self);
    return self->expires_at > 0;
}

void refused_write_follow(RefusedWrite *self, const WebhookConfiguration *written) {
    if (self->expires_at > 0)
        self->resource_version = str_copy(&self->arena, resource_version(written));
}

void refused_write_forget(RefusedWrite *self) {
    arena_free(&self->arena);
    *self = (RefusedWrite){0};
}
