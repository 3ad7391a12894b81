#include "net/stream.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <unistd.h>

// How many bytes one stream may read before the other streams on its loop get a turn.
#define READ_TURN (256 * KIB)

// libuv only polls the socket, and this file does the reading. That lets OpenSSL fill its own
// buffer with no intermediate copy, and lets a short read show that the socket is empty without a
// second system call.
struct Stream {
    uv_poll_t *poll; // NULL while the stream is detached
    int fd, watched;
    StreamHandler *handler;
    void *owner;
    SSL *tls;
    SSL *tunnel; // the TLS session with an HTTPS proxy, inside which `tls` runs; owned by `tls`
    size_t read_allowance; // 0 once the socket is known to be empty
    Buf queue;             // unsent bytes, already encrypted
    size_t queue_sent;
    const char *error;
    StreamCause cause;
    bool connecting, handshaking, paused, has_received, at_end, shutting_down;
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(Stream *stream) {
    int events = 0;
    if (!stream->error && stream->poll) {
        if (stream->connecting || stream_queued(stream) > 0)
            events |= UV_WRITABLE;
        if (!stream->connecting && !stream->at_end && (stream->handshaking || !stream->paused))
            events |= UV_READABLE;
    }
    if (events == stream->watched)
        return;
    stream->watched = events;
    if (events)
        uv_poll_start(stream->poll, events, on_poll);
    else
        uv_poll_stop(stream->poll);
}

// A stream keeps its first error, here and in set_tls_error.
static void set_errno(Stream *stream, int number) {
    if (stream->error)
        return;
    stream->cause.system_error = number;
    stream->error = uv_strerror(uv_translate_sys_error(number));
}

static StreamRead socket_read(Stream *stream, char *buffer, size_t size, size_t *count) {
    if (stream->at_end)
        return STREAM_END;
    if (stream->read_allowance == 0)
        return STREAM_WAIT;
    ssize_t got = recv(stream->fd, buffer, size, 0);
    if (got > 0) {
        *count = (size_t)got;
        stream->has_received = true;
        bool more = *count == size && *count < stream->read_allowance;
        stream->read_allowance = more ? stream->read_allowance - *count : 0;
        return STREAM_DATA;
    }
    stream->read_allowance = 0;
    if (got == 0) {
        stream->at_end = true;
        return STREAM_END;
    }
    if (errno == EAGAIN || errno == EINTR)
        return STREAM_WAIT;
    set_errno(stream, errno);
    return STREAM_FAILED;
}

// Returns how many bytes the socket accepted.
static size_t socket_send(Stream *stream, Str bytes) {
    ssize_t sent = send(stream->fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        set_errno(stream, errno);
    return sent < 0 ? 0 : (size_t)sent;
}

static bool socket_write(Stream *stream, Str bytes) {
    if (stream_queued(stream) == 0)
        bytes = str_skip(bytes, socket_send(stream, bytes));
    if (bytes.len > 0 && !stream->error)
        buf_add(&stream->queue, bytes);
    if (stream->queue.failed)
        set_errno(stream, ENOMEM);
    return !stream->error;
}

// Says whether the queue is now empty.
static bool flush_queue(Stream *stream) {
    stream->queue_sent +=
        socket_send(stream, str_skip(buf_str(&stream->queue), stream->queue_sent));
    if (stream_queued(stream) > 0)
        return false;
    buf_free(&stream->queue);
    stream->queue_sent = 0;
    if (stream->shutting_down)
        shutdown(stream->fd, SHUT_WR);
    return true;
}

static int bio_read(BIO *bio, char *buffer, size_t size, size_t *count) {
    StreamRead result = socket_read(BIO_get_data(bio), buffer, size, count);
    BIO_clear_retry_flags(bio);
    if (result == STREAM_WAIT)
        BIO_set_retry_read(bio);
    return result == STREAM_DATA;
}

static int bio_write(BIO *bio, const char *bytes, size_t size, size_t *count) {
    BIO_clear_retry_flags(bio);
    *count = size;
    return socket_write(BIO_get_data(bio), (Str){bytes, size});
}

static long bio_control(BIO *bio, int command, long number, void *pointer) {
    (void)number, (void)pointer;
    const Stream *stream = BIO_get_data(bio);
    return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && stream->at_end);
}

static BIO_METHOD *bio_method;

static void make_bio_method(void) {
    bio_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
    if (!bio_method)
        return;
    BIO_meth_set_read_ex(bio_method, bio_read);
    BIO_meth_set_write_ex(bio_method, bio_write);
    BIO_meth_set_ctrl(bio_method, bio_control);
}

static void set_tls_error(Stream *stream) {
    unsigned long error = ERR_peek_error();
    int reason = ERR_GET_REASON(error);
    const char *text = openssl_reason();
    if (stream->error)
        return;
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        stream->cause.verify_error = SSL_get_verify_result(stream->tls);
        text = X509_verify_cert_error_string(stream->cause.verify_error);
    } else if (reason == SSL_R_WRONG_VERSION_NUMBER && stream->handshaking) {
        stream->cause.not_tls = true;
        text = "the peer does not speak TLS";
    } else if (reason == 0 && stream->at_end) {
        text = "the peer closed the connection";
    } else if (ERR_GET_LIB(error) == ERR_LIB_SSL && reason > SSL_AD_REASON_OFFSET &&
               reason <= SSL_AD_REASON_OFFSET + UINT8_MAX) {
        stream->cause.tls_alert = reason - SSL_AD_REASON_OFFSET;
    }
    stream->error = text;
}

// Calls the handler. Returns whether it may be given more events.
static bool emit(Stream *stream, StreamEvent event) {
    watch(stream);
    stream->handler(stream->owner, event);
    return stream->poll && !stream->error;
}

static bool continue_handshake(Stream *stream) {
    int result = SSL_do_handshake(stream->tls);
    if (result == 1) {
        stream->handshaking = false;
        return emit(stream, STREAM_TLS_READY);
    }
    if (SSL_get_error(stream->tls, result) == SSL_ERROR_WANT_READ) {
        watch(stream);
        return false;
    }
    if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST) {
        ERR_clear_error();
        SSL_free(stream->tls);
        stream->tls = NULL;
        stream->handshaking = false;
        return emit(stream, STREAM_NOT_TLS);
    }
    set_tls_error(stream);
    return emit(stream, STREAM_ERROR);
}

static void on_socket_error(Stream *stream) {
    stream->watched = 0; // libuv has stopped watching
    // Data that the peer sent before its reset can still be read, and often explains the reset.
    if (!stream->connecting && (stream->handshaking || !stream->paused)) {
        stream->read_allowance = SIZE_MAX;
        if (stream->handshaking && !continue_handshake(stream) && (!stream->poll || stream->error))
            return;
        if (!stream->handshaking && !stream->paused && !emit(stream, STREAM_READABLE))
            return;
    }
    int number = 0;
    socklen_t size = sizeof number;
    getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &number, &size);
    set_errno(stream, number ? number : ECONNRESET);
    emit(stream, STREAM_ERROR);
}

static bool on_writable(Stream *stream) {
    if (stream->connecting) {
        stream->connecting = false;
        return emit(stream, STREAM_CONNECTED);
    }
    if (stream_queued(stream) == 0)
        return true;
    bool emptied = flush_queue(stream);
    if (stream->error)
        return emit(stream, STREAM_ERROR);
    watch(stream);
    return !emptied || stream->handshaking || emit(stream, STREAM_FLUSHED);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    Stream *stream = poll->data;
    if (status < 0) {
        on_socket_error(stream);
        return;
    }
    if ((events & UV_WRITABLE) && !on_writable(stream))
        return;
    if (!(events & UV_READABLE))
        return;
    stream->read_allowance = READ_TURN;
    if (stream->handshaking && !continue_handshake(stream))
        return;
    if (!stream->paused && !stream->handshaking)
        emit(stream, STREAM_READABLE);
}

static void free_stream(Stream *stream) {
    SSL_free(stream->tls);
    buf_free(&stream->queue);
    free(stream);
}

// A closed stream is freed together with its libuv handle, so that it outlives the callback in
// which it was closed.
static void on_closed(uv_handle_t *handle) {
    if (handle->data)
        free_stream(handle->data);
    free(handle);
}

static void drop_handle(Stream *stream, Stream *to_free) {
    stream->poll->data = to_free;
    uv_close((uv_handle_t *)stream->poll, on_closed);
    stream->poll = NULL;
    stream->watched = 0;
}

void stream_detach(Stream *stream) {
    drop_handle(stream, NULL);
}

bool stream_attach(Stream *stream, uv_loop_t *loop, Diag *diag) {
    uv_poll_t *poll = malloc(sizeof *poll);
    int status = poll ? uv_poll_init_socket(loop, poll, stream->fd) : UV_ENOMEM;
    if (status < 0) {
        free(poll);
        return diag_fail(diag, NO_SPAN, "%s", uv_strerror(status));
    }
    poll->data = stream;
    stream->poll = poll;
    watch(stream);
    return true;
}

Stream *stream_adopt(uv_loop_t *loop, int fd, StreamHandler *handler, void *owner, Diag *diag) {
    Stream *stream = malloc(sizeof *stream);
    if (!stream) {
        close(fd);
        diag_set(diag, NO_SPAN, "%s", uv_strerror(UV_ENOMEM));
        return NULL;
    }
    *stream = (Stream){.fd = fd, .handler = handler, .owner = owner};
    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (stream_attach(stream, loop, diag))
        return stream;
    close(fd);
    free(stream);
    return NULL;
}

// Enables TCP keep-alive, so that a watch, which can be silent for minutes, notices when its peer
// has vanished. The kernel sends no probes while written bytes are unacknowledged, and would
// retransmit those for 15 minutes, so they get the same minute.
static void keep_alive(int fd) {
    int on = 1, seconds = 15, probes = 3, total_ms = (1 + probes) * seconds * 1000;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &probes, sizeof probes);
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &total_ms, sizeof total_ms);
}

Stream *stream_connect(uv_loop_t *loop, const struct sockaddr *address, StreamHandler *handler,
                       void *owner, Diag *diag) {
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, address, address_size(address)) < 0 && errno != EINPROGRESS)) {
        int error = errno;
        diag_set(diag, NO_SPAN, "%s", uv_strerror(uv_translate_sys_error(error)));
        if (fd >= 0)
            close(fd);
        errno = error;
        return NULL;
    }
    keep_alive(fd);
    Stream *stream = stream_adopt(loop, fd, handler, owner, diag);
    if (stream) {
        stream->connecting = true;
        watch(stream);
    } else {
        errno = ENOMEM;
    }
    return stream;
}

void stream_close(Stream *stream) {
    if (!stream)
        return;
    if (stream->tls && stream_queued(stream) == 0)
        stream_shutdown(stream);
    int fd = stream->fd;
    if (stream->poll)
        drop_handle(stream, stream);
    else
        free_stream(stream);
    close(fd);
}

void stream_set_handler(Stream *stream, StreamHandler *handler, void *owner) {
    stream->handler = handler;
    stream->owner = owner;
}

static BIO *socket_bio(Stream *stream) {
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, make_bio_method);
    BIO *bio = bio_method ? BIO_new(bio_method) : NULL;
    if (bio) {
        BIO_set_data(bio, stream);
        BIO_set_init(bio, 1);
    }
    return bio;
}

static BIO *tunnel_bio(Stream *stream) {
    BIO *bio = BIO_new(BIO_f_ssl());
    if (bio) {
        stream->tunnel = stream->tls;
        // The tunnel is freed after the socket is closed, so it must not send a close_notify then.
        SSL_set_quiet_shutdown(stream->tunnel, 1);
        BIO_set_ssl(bio, stream->tunnel, BIO_CLOSE);
    }
    return bio;
}

static bool attach_tls(Stream *stream, SSL_CTX *context, Diag *diag) {
    // SSL_get_error consults this thread's error queue, so the queue must start empty.
    ERR_clear_error();
    SSL *tls = SSL_new(context);
    BIO *bio = !tls ? NULL : stream->tls ? tunnel_bio(stream) : socket_bio(stream);
    stream->handshaking = true;
    if (!bio) {
        SSL_free(tls);
        return diag_fail(diag, NO_SPAN, "cannot start TLS: %s", openssl_reason());
    }
    stream->tls = tls;
    SSL_set_bio(stream->tls, bio, bio);
    watch(stream);
    return true;
}

bool stream_accept_tls(Stream *stream, SSL_CTX *context, Diag *diag) {
    if (!attach_tls(stream, context, diag))
        return false;
    SSL_set_accept_state(stream->tls);
    return true;
}

static bool expect_name(SSL *tls, Str name) {
    X509_VERIFY_PARAM *checks = SSL_get0_param(tls);
    SocketAddress address;
    if (address_parse(name, 0, &address)) {
        Str bytes = address_bytes(&address);
        return X509_VERIFY_PARAM_set1_ip(checks, (const unsigned char *)bytes.ptr, bytes.len);
    }
    char host[256] = {0};
    str_take_suffix(&name, STR("."));
    if (name.len == 0 || name.len >= sizeof host)
        return false;
    memcpy(host, name.ptr, name.len);
    // As in Go, only subjectAltName counts.
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT |
                                                X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_host(checks, host, name.len) &&
           SSL_set_tlsext_host_name(tls, host);
}

bool stream_start_tls(Stream *stream, SSL_CTX *context, Str name, Diag *diag) {
    if (!attach_tls(stream, context, diag))
        return false;
    if (!expect_name(stream->tls, name))
        return diag_fail(diag, NO_SPAN, "'%.*s' is not a server's name", STR_ARG(name));
    // With nothing to read, this sends the ClientHello and cannot finish the handshake.
    stream->read_allowance = 0;
    if (SSL_get_error(stream->tls, SSL_connect(stream->tls)) != SSL_ERROR_WANT_READ)
        set_tls_error(stream);
    watch(stream);
    return !stream->error || diag_fail(diag, NO_SPAN, "%s", stream->error);
}

static StreamRead tls_read(Stream *stream, char *buffer, size_t size, size_t *count) {
    bool held = SSL_has_pending(stream->tls) || (stream->tunnel && SSL_has_pending(stream->tunnel));
    if (stream->read_allowance == 0 && !stream->at_end && !held)
        return STREAM_WAIT;
    if (SSL_read_ex(stream->tls, buffer, size, count))
        return STREAM_DATA;
    switch (SSL_get_error(stream->tls, 0)) {
    case SSL_ERROR_WANT_READ:
        return STREAM_WAIT;
    case SSL_ERROR_ZERO_RETURN:
        stream->at_end = true;
        return STREAM_END;
    default:
        set_tls_error(stream);
        return STREAM_FAILED;
    }
}

StreamRead stream_read(Stream *stream, char *buffer, size_t size, Str *out) {
    if (stream->error)
        return STREAM_FAILED;
    size_t count = 0;
    StreamRead result = stream->tls && !stream->shutting_down
                            ? tls_read(stream, buffer, size, &count)
                            : socket_read(stream, buffer, size, &count);
    *out = (Str){buffer, count};
    watch(stream);
    return result;
}

void stream_pause(Stream *stream) {
    stream->paused = true;
    watch(stream);
}

void stream_resume(Stream *stream) {
    stream->paused = false;
    stream->read_allowance = READ_TURN;
    watch(stream);
}

bool stream_write(Stream *stream, Str bytes) {
    size_t count = 0;
    if (stream->error || bytes.len == 0)
        return !stream->error;
    if (!stream->tls)
        socket_write(stream, bytes);
    else if (!SSL_write_ex(stream->tls, bytes.ptr, bytes.len, &count))
        set_tls_error(stream);
    watch(stream);
    return !stream->error;
}

size_t stream_queued(const Stream *stream) {
    return stream->queue.len - stream->queue_sent;
}

void stream_shutdown(Stream *stream) {
    if (stream->shutting_down || stream->error)
        return;
    stream->shutting_down = true;
    if (stream->tls && !stream->handshaking && SSL_shutdown(stream->tls) < 0)
        ERR_clear_error();
    if (stream_queued(stream) == 0)
        shutdown(stream->fd, SHUT_WR);
    // Ignore an error here: the next read reports a peer that is already gone.
    stream->error = NULL;
    stream->cause = (StreamCause){0};
    watch(stream);
}

bool stream_has_received(const Stream *stream) {
    return stream->has_received;
}

const char *stream_error(const Stream *stream) {
    return stream->error;
}

StreamCause stream_cause(const Stream *stream) {
    return stream->cause;
}

const char *stream_verify_error(const Stream *stream) {
    long result = stream->tls ? SSL_get_verify_result(stream->tls) : X509_V_OK;
    if (result != X509_V_OK)
        return X509_verify_cert_error_string(result);
    return stream->tls && SSL_get0_peer_certificate(stream->tls) ? NULL : "none was presented";
}

void stream_add_peer_chain(const Stream *stream, Buf *out) {
    const CertStack *chain = stream->tls ? SSL_get_peer_cert_chain(stream->tls) : NULL;
    for (int i = 0; i < sk_X509_num(chain); i++)
        pem_add_cert(out, sk_X509_value(chain, i));
}

AddressText stream_peer_address(const Stream *stream) {
    SocketAddress address = {0};
    socklen_t size = sizeof address;
    if (getpeername(stream->fd, &address.any, &size) < 0)
        return (AddressText){"unknown"};
    return address_text(&address);
}
