// webhook/http/connection.h: a client's connection: reading, pausing, handing off to a worker,
// timing out and closing. webhook/http/request.h interprets its requests. All of this runs on the
// thread of the connection's worker.
#pragma once

#include "facts/images/review.h"
#include "net/http.h"
#include "net/stream.h"
#include "webhook/http/worker.h"

typedef enum {
    CONNECTION_HANDSHAKE,
    CONNECTION_IDLE,
    CONNECTION_HEAD,
    CONNECTION_BODY,      // reading the body of a review, and then evaluating it
    CONNECTION_SKIP_BODY, // discarding the body of a request that is already answered
    CONNECTION_LINGER,    // the last reply is written, and the client has yet to close
    CONNECTION_CLOSED,
} ConnectionState;

// Why a connection is not being read.
typedef enum {
    PAUSE_NONE,
    PAUSE_HANDOFF, // it is on its way from the acceptor to `destination`
    PAUSE_MEMORY,  // its body is waiting for memory
    PAUSE_PENDING, // its review is waiting for jobs on other threads
    PAUSE_FLUSH,   // the client has not read the reply
} ConnectionPause;

// The request that a connection is in the middle of. Times in milliseconds are those of uv_now.
typedef struct {
    WebhookRouteKind route;
    char group[WEBHOOK_MAX_GROUP];
    size_t group_len;
    bool is_head;           // the method is HEAD
    bool owes_continue;     // the client is waiting for "100 Continue"
    uint64_t start_nanos;   // for the latency histogram
    uint64_t last_progress; // when bytes of the body last arrived, in milliseconds
    bool has_timeout;       // `wait_deadline` comes from the request's `?timeout=`
    uint64_t wait_deadline; // when a pending review stops waiting, in milliseconds
    Str body; // in the worker's read buffer if it came in one piece, or else in `body_copy`
    Buf body_copy;
    int64_t unix_nanos; // when the request was complete, so that every run has the same time
    ControlCaller caller;
    ImageReview *images;     // NULL unless a policy has asked a registry
    bool waits_for_registry; // as its last run found
} ServerRequest;

typedef struct {
    Worker *worker, *destination;
    ListLink place; // among the worker's connections
    ListLink queue; // among the connections that are paused for the same reason
    Stream *stream;
    HttpParser parser;
    Buf unread; // bytes that were read, but not yet parsed when the pause began
    ConnectionState state;
    ConnectionPause pause;
    uint64_t opened;   // when it was accepted
    uint64_t since;    // when `state` began
    uint64_t deadline; // when the pause ends
    size_t reserved;   // bytes of the memory budget that are reserved for its body
    size_t buffered;   // its other bytes, as memory_budget_count_buffers last counted them
    ServerRequest request;
} Connection;

static inline const WebhookLimits *connection_limits(const Connection *connection) {
    return &connection->worker->server->options.limits;
}

// Takes over a socket that the acceptor has accepted.
void connection_open(Worker *acceptor, int fd);

// Closes the oldest of the acceptor's connections, if it has one.
bool connection_evict(Worker *acceptor, const char *reason);

// The memory stays until connections_collect, so callers up the stack may still look at `state`.
void connection_close(Connection *connection);

void connection_set_state(Connection *connection, ConnectionState state);
void connection_pause(Connection *connection, ConnectionPause pause, uint64_t deadline);

// Sends bytes, or closes the connection and gives false.
bool connection_write(Connection *connection, Str bytes);

// Ends the request and enters the state `next`, which is CONNECTION_LINGER if that reply was the
// last.
void connection_replied(Connection *connection, ConnectionState next);

// When a wait that begins now must end: see LIMIT_WAIT_MILLIS.
uint64_t connection_wait_deadline(const Connection *connection);

// The worker's event loop calls these.
void connections_adopt(Worker *worker, ListLink *arrivals);
void connections_wake(Worker *worker, uint64_t request);
void connections_retry_memory(Worker *worker);
void connections_expire(Worker *worker);
void connections_close_all(Worker *worker);

// Frees the closed connections, and sends those that are being handed off to their workers. It must
// not be called from within a stream's callback.
void connections_collect(Worker *worker);
