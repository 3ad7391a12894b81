// net/stream.h: a TCP connection on a libuv loop, plain or with TLS, for servers and clients.
//
// The owner pulls: on STREAM_READABLE it calls stream_read until that says STREAM_WAIT, or until it
// pauses. So bytes land where the owner wants them, and a stream has no read buffer of its own.
// Writes never block: what the socket does not take is queued.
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
    // A server's handshake met an HTTP request. The stream is now plain, so that it can say so.
    STREAM_NOT_TLS,
    STREAM_ERROR, // connecting, the handshake or a queued write failed: see stream_error
} StreamEvent;

typedef enum {
    STREAM_DATA,
    STREAM_WAIT,   // nothing more until the next STREAM_READABLE
    STREAM_END,    // the peer has closed; writing may still work
    STREAM_FAILED, // see stream_error
} StreamRead;

typedef void StreamHandler(void *owner, StreamEvent event);

// Takes over a connected, non-blocking socket, and closes it if the result is NULL.
Stream *stream_adopt(uv_loop_t *loop, int fd, StreamHandler *handler, void *owner, Diag *diag);

// Starts connecting. NULL if that fails at once.
Stream *stream_connect(uv_loop_t *loop, const struct sockaddr *address, StreamHandler *handler,
                       void *owner, Diag *diag);

// Closes the socket, drops queued writes and frees the stream. No event follows. NULL is allowed.
// Every stream needs this, however it ended, and the loop must run once more afterwards.
void stream_close(Stream *stream);

// Passes the stream to another owner, as a pool of connections does.
void stream_set_handler(Stream *stream, StreamHandler *handler, void *owner);

// Move a stream to another thread. Leave on the old one, from outside the stream's handler.
void stream_detach(Stream *stream);
MUST_USE bool stream_attach(Stream *stream, uv_loop_t *loop, Diag *diag);

// Start a handshake on a connected stream, which may have carried plain bytes, such as a proxy's
// CONNECT. Do not read or write until STREAM_TLS_READY. `name` is the DNS name or the IP address
// that the server's certificate must cover. A second handshake runs inside the first, for an HTTPS
// proxy.
MUST_USE bool stream_accept_tls(Stream *stream, SSL_CTX *context, Diag *diag);
MUST_USE bool stream_start_tls(Stream *stream, SSL_CTX *context, Str name, Diag *diag);

// With STREAM_DATA, *out is the part of `buffer` that was filled. 16 KiB holds any TLS record.
StreamRead stream_read(Stream *stream, char *buffer, size_t size, Str *out);

// While paused there is no STREAM_READABLE. After resuming, read at once: TLS may hold bytes that
// the socket no longer announces.
void stream_pause(Stream *stream);
void stream_resume(Stream *stream);

// False if the stream is broken: see stream_error.
MUST_USE bool stream_write(Stream *stream, Str bytes);
size_t stream_queued(const Stream *stream);

// Tells the peer, after any queued writes, that no more will come. Later reads are good only for
// waiting for STREAM_END, which keeps a reset from destroying what was last written.
void stream_shutdown(Stream *stream);

// Whether the peer has sent anything at all.
bool stream_has_received(const Stream *stream);

// Why it broke, such as "connection refused", or NULL. And the errno, if the system said so.
const char *stream_error(const Stream *stream);
int stream_errno(const Stream *stream);

// Why the peer's certificate is not to be trusted, or NULL if it was verified.
const char *stream_verify_error(const Stream *stream);

// Appends the certificates that a server showed, as PEM, also after a failed handshake.
void stream_add_peer_chain(const Stream *stream, Buf *out);

AddressText stream_peer_address(const Stream *stream);
