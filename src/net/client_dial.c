#include "net/client_dial.h"

#include "host/loop.h"
#include "net/client_socks.h"
#include "net/http.h"
#include "net/lookup.h"

#include <stdlib.h>

// How long to wait for one address before trying the next. An IPv6 address often never answers on a
// network without IPv6.
#define ADDRESS_TIMEOUT_MS 3000

struct Dial {
    const DialOptions *options;
    DialDone *done;
    void *data;
    DialStage stage;
    Arena arena;
    uv_timer_t timer;
    Lookup *lookup; // NULL unless it is in progress
    LookupResult found;
    size_t next_address;
    AddressClass server_class;
    Stream *stream;
    HttpParser parser;
    SocksState socks;
    Buf received;
    HttpFailure failure;
};

static void try_next_address(Dial *dial);

static bool uses_proxy(const Dial *dial) {
    return dial->options->proxy.scheme.len > 0;
}

static const Url *first_hop(const Dial *dial) {
    return uses_proxy(dial) ? &dial->options->proxy : &dial->options->server;
}

static void on_timer_closed(uv_handle_t *timer) {
    Dial *dial = timer->data;
    http_parser_free(&dial->parser);
    arena_free(&dial->arena);
    free(dial);
}

void dial_cancel(Dial *dial) {
    lookup_cancel(dial->lookup);
    stream_close(dial->stream);
    uv_close((uv_handle_t *)&dial->timer, on_timer_closed);
}

static void succeed(Dial *dial) {
    DialDone *done = dial->done;
    Stream *stream = dial->stream;
    dial->stream = NULL;
    if (dial->options->guard)
        dial->options->guard->reached = dial->server_class;
    dial_cancel(dial);
    done(dial->data, stream, NULL);
}

// Ends the dial. The caller has already put the message in dial->failure.diag.
static void fail(Dial *dial, HttpFailureKind kind) {
    DialDone *done = dial->done;
    Diag *diag = &dial->failure.diag;
    dial->failure.kind = kind;
    if (dial->stream)
        dial->failure.cause = stream_cause(dial->stream);
    if (uses_proxy(dial) && dial->stage != DIAL_SERVER_HANDSHAKE &&
        !dial->failure.address_refused) {
        dial->failure.kind = HTTP_FAILED_PROXY;
        diag_set(diag, NO_SPAN, "the proxy %s: %s",
                 str_chars(url_origin(&dial->arena, &dial->options->proxy)), diag->message);
    }
    dial_cancel(dial);
    done(dial->data, NULL, &dial->failure);
}

static void start_tls(Dial *dial, DialStage stage, SSL_CTX *context, Str name) {
    dial->stage = stage;
    if (!stream_start_tls(dial->stream, context, name, &dial->failure.diag))
        fail(dial, HTTP_FAILED_TLS);
}

static void start_server_session(Dial *dial) {
    const DialOptions *options = dial->options;
    Str host = str_slice(options->server.host, 0, str_find_char(options->server.host, '%'));
    if (url_is_https(&options->server))
        start_tls(dial, DIAL_SERVER_HANDSHAKE, options->server_tls,
                  options->server_name.len ? options->server_name : host);
    else
        succeed(dial);
}

static bool send_to_proxy(Dial *dial, const Buf *message) {
    if (message->failed)
        return diag_no_memory(&dial->failure.diag);
    return stream_write(dial->stream, buf_str(message)) ||
           diag_fail(&dial->failure.diag, NO_SPAN, "%s", stream_error(dial->stream));
}

static bool advance_socks(Dial *dial, Str piece) {
    Buf message = buf_in(&dial->arena);
    buf_add(&dial->received, piece);
    return socks_advance(&dial->socks, &dial->options->proxy, &dial->options->server,
                         &dial->received, &message, &dial->failure.diag) &&
           send_to_proxy(dial, &message);
}

static bool send_connect(Dial *dial) {
    const Url *proxy = &dial->options->proxy;
    Str address = url_address(&dial->arena, &dial->options->server);
    Buf request = buf_in(&dial->arena);
    buf_printf(&request, "CONNECT %.*s HTTP/1.1\r\nHost: %.*s\r\n", STR_ARG(address),
               STR_ARG(address));
    http_add_basic_auth(&request, "Proxy-Authorization", proxy->user, proxy->password);
    buf_add_cstr(&request, "\r\n");
    http_parser_expect(&dial->parser, STR("CONNECT"));
    return send_to_proxy(dial, &request);
}

static bool is_socks(const Dial *dial) {
    return str_is(dial->options->proxy.scheme, "socks5");
}

static void open_tunnel(Dial *dial) {
    dial->stage = DIAL_OPENING_TUNNEL;
    if (!is_socks(dial) && !url_is_https(&dial->options->server))
        succeed(dial); // plain requests are forwarded, and need no tunnel
    else if (!(is_socks(dial) ? advance_socks(dial, STR("")) : send_connect(dial)))
        fail(dial, HTTP_FAILED_PROXY);
}

static bool read_connect_reply(Dial *dial, Str piece, bool *is_open) {
    Diag *diag = &dial->failure.diag;
    Str unused;
    HttpEvent event = http_parse(&dial->parser, &piece, &unused);
    if (event == HTTP_MORE)
        return true;
    if (event != HTTP_HEAD)
        return diag_fail(diag, NO_SPAN, "it does not speak HTTP");
    int status = dial->parser.head.status;
    if (status == 407)
        diag_set_fix(diag, "give its URL the right user and password");
    *is_open = status / 100 == 2;
    return *is_open ||
           diag_fail(diag, NO_SPAN, "it answered CONNECT with %d %s", status, http_reason(status));
}

static void read_from_proxy(Dial *dial) {
    char buffer[1024];
    Str piece;
    StreamRead result;
    while ((result = stream_read(dial->stream, buffer, sizeof buffer, &piece)) == STREAM_DATA) {
        bool is_open = false;
        if (!(is_socks(dial) ? advance_socks(dial, piece)
                             : read_connect_reply(dial, piece, &is_open))) {
            fail(dial, HTTP_FAILED_PROXY);
            return;
        }
        if (is_open || dial->socks == SOCKS_DONE) {
            start_server_session(dial);
            return;
        }
    }
    if (result == STREAM_WAIT)
        return;
    diag_set(&dial->failure.diag, NO_SPAN, "%s",
             result == STREAM_END ? "it closed the connection" : stream_error(dial->stream));
    fail(dial, HTTP_FAILED_PROXY);
}

static void on_connected(Dial *dial) {
    const DialOptions *options = dial->options;
    uv_timer_stop(&dial->timer);
    if (!uses_proxy(dial))
        start_server_session(dial);
    else if (url_is_https(&options->proxy))
        start_tls(dial, DIAL_PROXY_HANDSHAKE, options->proxy_tls, options->proxy.host);
    else
        open_tunnel(dial);
}

static void on_stream_error(Dial *dial) {
    bool in_handshake = dial->stage == DIAL_SERVER_HANDSHAKE || dial->stage == DIAL_PROXY_HANDSHAKE;
    diag_set(&dial->failure.diag, NO_SPAN, "%s%s", in_handshake ? "TLS handshake failed: " : "",
             stream_error(dial->stream));
    dial->failure.cause = stream_cause(dial->stream);
    if (dial->stage == DIAL_CONNECTING)
        try_next_address(dial);
    else
        fail(dial, HTTP_FAILED_TLS);
}

static void on_stream_event(void *owner, StreamEvent event) {
    Dial *dial = owner;
    if (dial->stage == DIAL_SERVER_HANDSHAKE && dial->options->server_chain) {
        buf_clear(dial->options->server_chain);
        stream_add_peer_chain(dial->stream, dial->options->server_chain);
    }
    if (event == STREAM_CONNECTED)
        on_connected(dial);
    else if (event == STREAM_TLS_READY && dial->stage == DIAL_PROXY_HANDSHAKE)
        open_tunnel(dial);
    else if (event == STREAM_TLS_READY)
        succeed(dial);
    else if (event == STREAM_READABLE && dial->stage == DIAL_OPENING_TUNNEL)
        read_from_proxy(dial);
    else if (event == STREAM_ERROR || event == STREAM_NOT_TLS)
        on_stream_error(dial);
}

static void on_address_timeout(uv_timer_t *timer) {
    try_next_address(timer->data);
}

static AddressClass class_of(const SocketAddress *address) {
    Str bytes = address_bytes(address);
    IpAddress ip = {.len = (uint8_t)bytes.len};
    memcpy(ip.bytes, bytes.ptr, bytes.len);
    return address_classify(&ip);
}

static bool is_allowed(const Dial *dial, AddressClass address_class) {
    const AddressGuard *guard = dial->options->guard;
    return !guard || (guard->allowed & ADDRESS_BIT(address_class));
}

static void fail_for_address(Dial *dial, AddressClass address_class) {
    dial->failure.address_refused = true;
    diag_set(&dial->failure.diag, NO_SPAN, "it is at %s", address_class_text(address_class));
    fail(dial, HTTP_FAILED_CONNECT);
}

static void try_next_address(Dial *dial) {
    dial->stage = DIAL_CONNECTING;
    uv_timer_stop(&dial->timer);
    stream_close(dial->stream);
    dial->stream = NULL;
    while (!dial->stream && dial->next_address < dial->found.count) {
        SocketAddress *address = &dial->found.addresses[dial->next_address++];
        address_set_port(address, first_hop(dial)->port);
        if (!uses_proxy(dial))
            dial->server_class = class_of(address);
        dial->stream = stream_connect(dial->timer.loop, &address->any, on_stream_event, dial,
                                      &dial->failure.diag);
        dial->failure.cause = (StreamCause){.system_error = dial->stream ? 0 : errno};
    }
    if (!dial->stream)
        fail(dial, HTTP_FAILED_CONNECT);
    else if (dial->next_address < dial->found.count)
        uv_timer_start(&dial->timer, on_address_timeout, ADDRESS_TIMEOUT_MS, 0);
}

// Returns whether any address is left. If none is, the first is still in its place.
static bool keep_allowed_addresses(Dial *dial) {
    LookupResult *found = &dial->found;
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (is_allowed(dial, class_of(&found->addresses[i])))
            found->addresses[kept++] = found->addresses[i];
    }
    found->count = kept;
    return kept > 0;
}

static void on_looked_up(void *data) {
    Dial *dial = data;
    dial->lookup = NULL;
    if (dial->found.error) {
        diag_set(&dial->failure.diag, NO_SPAN, "cannot look up %s: %s", first_hop(dial)->host.ptr,
                 dial->found.error);
        fail(dial, HTTP_FAILED_LOOKUP);
    } else if (uses_proxy(dial) || keep_allowed_addresses(dial)) {
        try_next_address(dial);
    } else {
        fail_for_address(dial, class_of(&dial->found.addresses[0]));
    }
}

// The class of the server, as far as its host shows it without a lookup.
static AddressClass class_as_written(Dial *dial) {
    Str host = dial->options->server.host;
    host = str_slice(host, 0, str_find_char(host, '%'));
    str_take_suffix(&host, STR("."));
    if (lookup_numeric(str_chars(str_copy(&dial->arena, host)), &dial->found))
        return class_of(&dial->found.addresses[0]);
    bool is_local = str_is(host, "localhost") || str_has_suffix(host, STR(".localhost"));
    return is_local ? ADDRESS_LOOPBACK : ADDRESS_PUBLIC;
}

static void look_up(uv_timer_t *timer) {
    Dial *dial = timer->data;
    if (uses_proxy(dial) && dial->options->guard) {
        dial->server_class = class_as_written(dial);
        if (!is_allowed(dial, dial->server_class)) {
            fail_for_address(dial, dial->server_class);
            return;
        }
    }
    const char *host = first_hop(dial)->host.ptr;
    // An IP address needs no DNS lookup, and so no thread.
    if (!lookup_numeric(host, &dial->found))
        dial->lookup = lookup_start(timer->loop, host, &dial->found, on_looked_up, dial);
    if (!dial->lookup)
        on_looked_up(dial);
}

Dial *dial_start(uv_loop_t *loop, const DialOptions *options, DialDone *done, void *data) {
    Dial *dial = malloc(sizeof *dial);
    if (!dial)
        return NULL;
    *dial = (Dial){.options = options, .done = done, .data = data};
    dial->arena = arena_make(MIB);
    dial->received = buf_in(&dial->arena);
    dial->parser = http_parser(HTTP_RESPONSES);
    loop_timer_init(loop, &dial->timer, dial);
    uv_timer_start(&dial->timer, look_up, 0, 0);
    return dial;
}

DialStage dial_current_stage(const Dial *dial) {
    return dial->stage;
}

const char *dial_stage_text(const Dial *dial) {
    if (dial->stage == DIAL_SERVER_HANDSHAKE)
        return "shaking hands for TLS";
    if (uses_proxy(dial))
        return dial->stage == DIAL_OPENING_TUNNEL ? "the proxy was connecting"
                                                  : "connecting to the proxy";
    return dial->stage == DIAL_LOOKING_UP ? "looking up the name" : "connecting";
}
