// net/stream.h: a TCP connection on a libuv loop, plain or with TLS, for servers and clients.
//
// On STREAM_READABLE, the stream's owner calls stream_read until it returns STREAM_WAIT, or until
// the owner pauses the stream. Bytes are therefore read straight into the owner's buffer, and a
// stream has no read buffer of its own. Writes never block: bytes that the socket does not accept
// are queued.
//
// A stream belongs to its loop's thread. The handler runs only from the loop, never from inside one
// of these calls, and may itself call any of them. There are no deadlines here: owners set timers.
#pragma once

#include "net/address.h"
#include "net/tls.h"

#include <uv.h>

typedef struct Stream Stream;

typedef enum {
    STREAM_CONNECTED, // stream_connect has succeeded
    STREAM_TLS_READY, // the TLS handshake is done
    STREAM_READABLE,
    STREAM_FLUSHED, // the queue of writes has emptied
    // A TLS server received a plain HTTP request. The stream is now plain, so that the server can
    // answer with an HTTP error.
    STREAM_NOT_TLS,
    STREAM_ERROR, // connecting, the handshake or a queued write failed: see stream_error
} StreamEvent;

typedef enum {
    STREAM_DATA,
    STREAM_WAIT,   // nothing more until the next STREAM_READABLE
    STREAM_END,    // the peer has closed; writing may still work
    STREAM_FAILED, // see stream_error
} StreamRead;

// Why a stream failed, for code to branch on. A member that does not apply is zero.
typedef struct {
    int system_error;  // an errno, such as ECONNREFUSED
    long verify_error; // the X509_V_ERR_ code, if the handshake rejected the peer's certificate
    int tls_alert;     // the SSL_AD_ code of a fatal alert that the peer sent
    bool not_tls;      // the peer answered the handshake with something other than TLS
} StreamCause;

typedef void StreamHandler(void *owner, StreamEvent event);

// Takes over a connected, non-blocking socket, and closes it if the result is NULL.
Stream *stream_adopt(uv_loop_t *loop, int fd, StreamHandler *handler, void *owner, Diag *diag);

// Starts connecting. If that fails at once, returns NULL and sets errno.
Stream *stream_connect(uv_loop_t *loop, const struct sockaddr *address, StreamHandler *handler,
                       void *owner, Diag *diag);

// Closes the socket, drops queued writes and frees the stream. No event follows. NULL is allowed.
// Every stream must be closed, however it ended, and the loop must run once more afterwards.
void stream_close(Stream *stream);

// Passes the stream to another owner, as a pool of connections does.
void stream_set_handler(Stream *stream, StreamHandler *handler, void *owner);

// These move a stream to another thread. Call stream_detach on the old thread, from outside the
// stream's handler, and then stream_attach on the new thread.
void stream_detach(Stream *stream);
MUST_USE bool stream_attach(Stream *stream, uv_loop_t *loop, Diag *diag);

// These start a TLS handshake on a connected stream, which may already have carried plain bytes,
// such as a proxy's CONNECT. Do not read or write until STREAM_TLS_READY. `name` is the DNS name or
// the IP address that the server's certificate must cover. If the stream already has TLS, as it
// does with an HTTPS proxy, the second session runs inside the first.
MUST_USE bool stream_accept_tls(Stream *stream, SSL_CTX *context, Diag *diag);
MUST_USE bool stream_start_tls(Stream *stream, SSL_CTX *context, Str name, Diag *diag);

// If the result is STREAM_DATA, *out is the part of `buffer` that was filled. A buffer of 16 KiB
// holds any TLS record.
StreamRead stream_read(Stream *stream, char *buffer, size_t size, Str *out);

// A paused stream gets no STREAM_READABLE. After resuming, call stream_read at once: OpenSSL may
// have buffered bytes, for which the socket will not become readable again.
void stream_pause(Stream *stream);
void stream_resume(Stream *stream);

// Returns false if the stream has failed: see stream_error.
MUST_USE bool stream_write(Stream *stream, Str bytes);
size_t stream_queued(const Stream *stream);

// Half-closes the connection once the queued writes are sent. Afterwards, read only to wait for
// STREAM_END. Waiting avoids a TCP reset, which could discard the last bytes written.
void stream_shutdown(Stream *stream);

// Whether the peer has sent anything at all.
bool stream_has_received(const Stream *stream);

// Why the stream failed, such as "connection refused", or NULL if it has not failed.
const char *stream_error(const Stream *stream);
StreamCause stream_cause(const Stream *stream);

// Why the peer's certificate failed verification, or NULL if it was verified.
const char *stream_verify_error(const Stream *stream);

// Appends the certificates that a server showed, as PEM, also after a failed handshake.
void stream_add_peer_chain(const Stream *stream, Buf *out);

AddressText stream_peer_address(const Stream *stream);
