// webhook/http/connection.h: a client's connection: reading, holding, moving, timing out and
// closing. What its requests mean is exchange.h's concern. All of this runs on the thread of its
// worker.
#pragma once

#include "net/http.h"
#include "net/stream.h"
#include "webhook/http/worker.h"

typedef enum {
    CONNECTION_HANDSHAKE,
    CONNECTION_IDLE,
    CONNECTION_HEAD,
    CONNECTION_BODY,      // of a review, and then judging it
    CONNECTION_SKIP_BODY, // of a request that is already answered
    CONNECTION_LINGER,    // the last reply is written, and the client has yet to close
    CONNECTION_CLOSED,
} ConnectionState;

// Why it is not reading.
typedef enum {
    PAUSE_NONE,
    PAUSE_HANDOFF, // from the door to `destination`
    PAUSE_MEMORY,  // for its body
    PAUSE_PENDING, // about the cluster
    PAUSE_FLUSH,   // the client has not taken the reply
} ConnectionPause;

// The request in hand.
typedef struct {
    WebhookRouteKind route;
    char group[WEBHOOK_MAX_GROUP];
    size_t group_len;
    bool is_head;
    bool owes_continue;
    uint64_t start_nanos;
    uint64_t last_progress, wait_deadline; // in the loop's milliseconds
    Str body; // in the worker's read buffer if it came in one piece, or else in `gathered`
    Buf body_copy;
    int64_t unix_nanos; // when the request was complete, so that every run has the same time
    ControlCaller caller;
} ServerRequest;

typedef struct {
    Worker *worker, *destination;
    ListLink place; // among the worker's connections
    ListLink queue; // among those with the same hold
    Stream *stream;
    HttpParser parser;
    Buf unread; // what had been read beyond the point where it was held
    ConnectionState state;
    ConnectionPause pause;
    uint64_t opened;   // in the loop's milliseconds
    uint64_t since;    // when the step began
    uint64_t deadline; // of the hold
    size_t reserved;   // its share of the room for bodies
    size_t buffered;   // what else it was last counted to keep
    ServerRequest request;
} Connection;

// Takes over a socket that the door has accepted.
void connection_open(Worker *acceptor, int fd);

// Closes the oldest of the door's connections, if it has one.
bool connection_evict(Worker *acceptor, const char *reason);

// The memory stays until connections_collect, so callers up the stack may still look at `step`.
void connection_close(Connection *connection);

void connection_set_state(Connection *connection, ConnectionState state);
void connection_pause(Connection *connection, ConnectionPause pause, uint64_t deadline);

// Sends bytes, or closes the connection and gives false.
bool connection_write(Connection *connection, Str bytes);

// After a reply: goes on to `next`, which is CONNECTION_LINGER if that reply was the last.
void connection_replied(Connection *connection, ConnectionState next);

// When a wait that begins now must end.
uint64_t connection_wait_deadline(const Connection *connection);

// For a worker's loop.
void connections_adopt(Worker *worker, ListLink *arrivals);
void connections_wake(Worker *worker, uint64_t request);
void connections_retry_memory(Worker *worker);
void connections_expire(Worker *worker);
void connections_close_all(Worker *worker);

// Frees the closed and sends off the departing. Not from within a stream's handler.
void connections_collect(Worker *worker);
