// Health checks and metrics, which the webhook server answers on a thread of its own.
#include "controller/background/internal.h"

#include "host/clock.h"
#include "webhook/tls/serving_cert.h"

// A scrape waits this long for the loop. Then it gets the metrics of the scrape before it.
#define METRICS_WAIT_MS 500
// A pass that lasts this long is stuck, and would otherwise keep the Lease for ever.
#define STUCK_PASS_MS 600000
#define CERTIFICATE_LIFETIME (SECONDS_PER_DAY * 10 * 365)
#define MAX_CONNECTIONS 32

// ---- On the server's thread ----

static const char *why_not_ready(void *data) {
    return ((const Background *)data)->why_not_ready;
}

static bool is_stuck(void *data) {
    uint64_t started_at = ((const Background *)data)->pass_started_at;
    return started_at && clock_monotonic_millis() - started_at > STUCK_PASS_MS;
}

// Only the first scrape waits for a loop that is busy, so that scrapes cannot delay health checks.
static void add_metrics(void *data, Buf *out) {
    MetricsExchange *metrics = &((Background *)data)->metrics;
    uv_mutex_lock(&metrics->lock);
    bool may_wait = !metrics->is_wanted;
    metrics->is_wanted = true;
    uv_async_send(&metrics->wakeup);
    while (may_wait && metrics->is_wanted)
        may_wait = uv_cond_timedwait(&metrics->written, &metrics->lock,
                                     METRICS_WAIT_MS * NANOS_PER_MILLI) == 0;
    buf_add(out, buf_str(&metrics->text));
    uv_mutex_unlock(&metrics->lock);
}

// ---- On the loop ----

static void write_metrics(uv_async_t *wakeup) {
    Background *background = wakeup->data;
    MetricsExchange *metrics = &background->metrics;
    Buf text = {0};
    background_add_metrics(background, &text);
    uv_mutex_lock(&metrics->lock);
    buf_free(&metrics->text);
    metrics->text = text;
    metrics->is_wanted = false;
    uv_cond_signal(&metrics->written);
    uv_mutex_unlock(&metrics->lock);
}

static bool open_exchange(Background *background, Diag *diag) {
    MetricsExchange *metrics = &background->metrics;
    int status = uv_mutex_init(&metrics->lock);
    if (status == 0)
        status = uv_cond_init(&metrics->written);
    if (status == 0)
        status =
            uv_async_init(kube_client_loop(background->client), &metrics->wakeup, write_metrics);
    if (status < 0)
        return diag_fail(diag, NO_SPAN, "cannot make the server: %s", uv_strerror(status));
    metrics->wakeup.data = background;
    return true;
}

bool background_open_endpoint(Background *background, Diag *diag) {
    WebhookServerOptions options = {.limits = WEBHOOK_DEFAULT_LIMITS,
                                    .facts = fact_client_resolver(background->cluster.facts),
                                    .images = background->given->images,
                                    .component = {.name = "controller",
                                                  .self = background,
                                                  .problem = why_not_ready,
                                                  .add_metrics = add_metrics,
                                                  .is_stuck = is_stuck}};
    options.limits.connections = MAX_CONNECTIONS;
    if (!open_exchange(background, diag))
        return false;
    background->server = webhook_server_new(&options, diag);
    Listeners listeners;
    if (!background->server ||
        !serving_cert_set_placeholder(STR("localhost"), CERTIFICATE_LIFETIME, STR(""),
                                      background->server, diag) ||
        !listen_open(&background->given->listen, &listeners, diag) ||
        !webhook_server_start(background->server, &listeners, diag))
        return false;
    LOG(LOG_INFO, "listening", log_str("urls", listen_urls(background->arena, &listeners)),
        log_int("port", address_port(&listeners.items[0].address)));
    return true;
}

void background_close_endpoint(Background *background) {
    MetricsExchange *metrics = &background->metrics;
    webhook_server_free(background->server);
    if (!metrics->wakeup.data)
        return;
    uv_close((uv_handle_t *)&metrics->wakeup, NULL);
    uv_cond_destroy(&metrics->written);
    uv_mutex_destroy(&metrics->lock);
    buf_free(&metrics->text);
}
