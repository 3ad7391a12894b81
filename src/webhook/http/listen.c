#include "webhook/http/listen.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>
#include <uv.h>

#define KUBELET_PORT 10250
#define FREE_PORT_ATTEMPTS 20

typedef struct {
    struct {
        SocketAddress address;
        bool optional;
    } items[LISTEN_MAX_ADDRESSES];
    size_t len;
} ListenPlan;

static bool plan_add(ListenPlan *plan, Str text, bool optional, Diag *diag) {
    SocketAddress address;
    if (!address_parse(text, 0, &address)) {
        diag_set_fix(diag, "give an IP address such as 0.0.0.0 or ::, and the port with --port");
        return diag_fail(diag, NO_SPAN, "cannot bind '%.*s': it is not an IP address",
                         STR_ARG(text));
    }
    for (size_t i = 0; i < plan->len; i++)
        if (str_eq(address_bytes(&plan->items[i].address), address_bytes(&address)))
            return true;
    if (plan->len == LISTEN_MAX_ADDRESSES)
        return diag_fail(diag, NO_SPAN, "cannot bind more than %d addresses", LISTEN_MAX_ADDRESSES);
    plan->items[plan->len].address = address;
    plan->items[plan->len++].optional = optional;
    return true;
}

static bool plan_add_both(ListenPlan *plan, bool everywhere, Diag *diag) {
    return plan_add(plan, everywhere ? STR("0.0.0.0") : STR("127.0.0.1"), false, diag) &&
           plan_add(plan, everywhere ? STR("::") : STR("::1"), true, diag);
}

static bool make_plan(const ListenOptions *options, ListenPlan *plan, Diag *diag) {
    for (size_t i = 0; i < options->addresses.len; i++) {
        Str text = options->addresses.items[i];
        if (!(str_is(text, "localhost") ? plan_add_both(plan, false, diag)
                                        : plan_add(plan, text, false, diag)))
            return false;
    }
    return plan->len > 0 || plan_add_both(plan, options->everywhere, diag);
}

// Gives 0 or an errno. SO_REUSEPORT is not set, because two servers could then share a port
// unnoticed.
static int open_socket(Listener *listener, bool alone) {
    struct sockaddr *address = &listener->address.any;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    int on = 1, v6_only = !alone;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address->sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &v6_only, sizeof v6_only);
    socklen_t size = address_size(address);
    if (bind(fd, address, size) || listen(fd, SOMAXCONN) || getsockname(fd, address, &size)) {
        int error = errno;
        close(fd);
        return error;
    }
    listener->fd = fd;
    return 0;
}

static void describe(const SocketAddress *address, int error, Diag *diag) {
    AddressText text = address_text(address);
    diag_set(diag, NO_SPAN, "cannot listen on %s: %s", text.text,
             uv_strerror(uv_translate_sys_error(error)));
    unsigned port = address_port(address);
    if (error == EADDRINUSE)
        diag_set_fix(diag, "choose another --port, or stop the program that has port %u%s", port,
                     port == KUBELET_PORT ? " (on a Kubernetes node, that is the kubelet)" : "");
    else if (error == EACCES)
        diag_set_fix(diag, "a port below 1024 needs privileges: choose another --port");
    else if (error == EADDRNOTAVAIL)
        diag_set_fix(diag, "--bind must be an address of this machine");
}

static int open_all(const ListenPlan *plan, uint16_t port, Listeners *out, SocketAddress *failed) {
    for (size_t i = 0; i < plan->len; i++) {
        Listener listener = {.address = plan->items[i].address};
        if (listener.address.any.sa_family == AF_INET6)
            listener.address.v6.sin6_port = htons(port);
        else
            listener.address.v4.sin_port = htons(port);
        int error = open_socket(&listener, plan->len == 1);
        if (error == 0) {
            out->items[out->len++] = listener;
            port = address_port(&listener.address);
        } else if (!plan->items[i].optional || (error != EAFNOSUPPORT && error != EADDRNOTAVAIL)) {
            *failed = listener.address;
            listen_close(out);
            return error;
        }
    }
    return 0;
}

bool listen_open(const ListenOptions *options, Listeners *out, Diag *diag) {
    ListenPlan plan = {0};
    *out = (Listeners){0};
    if (!make_plan(options, &plan, diag))
        return false;
    for (int attempt = 1;; attempt++) {
        SocketAddress failed = {0};
        int error = open_all(&plan, options->port, out, &failed);
        if (error == 0)
            return true;
        // A port that was free on the first address may be taken on the second.
        if (error != EADDRINUSE || options->port != 0 || attempt == FREE_PORT_ATTEMPTS) {
            describe(&failed, error, diag);
            return false;
        }
    }
}

Str listen_urls(Arena *arena, const Listeners *listeners) {
    Buf urls = buf_in(arena);
    for (size_t i = 0; i < listeners->len; i++) {
        AddressText address = address_text(&listeners->items[i].address);
        buf_printf(&urls, "%shttps://%s", i > 0 ? " " : "", address.text);
    }
    return buf_str(&urls);
}

bool listen_queue_is_within(int fd, size_t most) {
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
        return false;
    // For a listening socket, Linux puts the queue's length and its capacity in these fields.
    return info.tcpi_unacked <= most && info.tcpi_unacked < info.tcpi_sacked / 2;
}

void listen_close(Listeners *listeners) {
    while (listeners->len > 0)
        close(listeners->items[--listeners->len].fd);
}
