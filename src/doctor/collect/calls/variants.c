// doctor/collect/calls/variants.c: sends the variants that doctor/samples/variants.h builds.
#include "doctor/samples/variants.h"

#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"

static void send_variants(DoctorCollector *collector, DoctorWebhook *webhook) {
    Arena *arena = collector->arena;
    DoctorVariants *variants = webhook->variants;
    DoctorResponse plain = variant_response(arena, webhook, variants, VARIANT_PLAIN);
    if (plain.kind < RESPONSE_DENIED) {
        variants->fetch = kube_fetch_failed(plain.text);
        return;
    }
    for (DoctorVariantKind kind = VARIANT_PLAIN + 1; kind < VARIANT_COUNT; kind++) {
        DoctorVariant *variant = &variants->of[kind];
        variant_prepare(arena, collector->evidence, webhook, variants, kind);
        if (variant->applies && variants->direct)
            doctor_send_review(collector, webhook, variants->of[VARIANT_PLAIN].review.endpoint,
                               doctor_make_review(arena, webhook, &variant->request),
                               &variant->review, NULL, NULL);
        else if (variant->applies)
            doctor_send_dry_run(collector, &variant->request, &variant->dry_run, NULL, NULL);
    }
}

static DoctorVariants *begin(DoctorCollector *collector, DoctorWebhook *webhook) {
    webhook->variants = ARENA_NEW(collector->arena, DoctorVariants, 1);
    if (webhook->variants)
        *webhook->variants =
            (DoctorVariants){{KUBE_FETCH_OK}, .of[VARIANT_PLAIN] = {true, webhook->sample.request}};
    return webhook->variants;
}

void collect_variants_by_review(DoctorCollector *collector, DoctorWebhook *webhook,
                                const DoctorReview *review) {
    if (webhook->kind == WEBHOOK_CONVERSION || !begin(collector, webhook))
        return;
    webhook->variants->direct = true;
    DoctorVariant *plain = &webhook->variants->of[VARIANT_PLAIN];
    plain->review = *review;
    // Unlike the sample's objects, the objects that were sent have their defaults filled in.
    plain->request.object = value_path(review->sent, "request.object");
    plain->request.old_object = value_path(review->sent, "request.oldObject");
    send_variants(collector, webhook);
}

static KubeFetchStatus can_use_dry_runs(Arena *arena, const DoctorEvidence *evidence,
                                        const DoctorWebhook *webhook) {
    if (webhook->sample.fetch.state != KUBE_FETCH_OK)
        return kube_fetch_failed(webhook->sample.fetch.reason);
    if (webhook->dry_run->fetch.state != KUBE_FETCH_OK)
        return kube_fetch_failed(webhook->dry_run->fetch.reason);
    return doctor_can_repeat_dry_run(arena, evidence, &webhook->sample.request);
}

void collect_variants_by_dry_run(DoctorCollector *collector) {
    for (size_t i = 0; i < collector->evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &collector->evidence->webhooks.items[i];
        if (!webhook->examined || webhook->kind == WEBHOOK_CONVERSION || webhook->variants ||
            !begin(collector, webhook))
            continue;
        webhook->variants->fetch = can_use_dry_runs(collector->arena, collector->evidence, webhook);
        if (webhook->variants->fetch.state != KUBE_FETCH_OK)
            continue;
        webhook->variants->of[VARIANT_PLAIN].dry_run = *webhook->dry_run;
        send_variants(collector, webhook);
    }
}
