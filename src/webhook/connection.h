// webhook/connection.h: a client's connection: reading, holding, moving, timing out and closing.
// What its requests mean is exchange.h's concern. All of this runs on the thread of its worker.
#pragma once

#include "net/http.h"
#include "net/stream.h"
#include "webhook/worker.h"

typedef enum {
    STEP_HANDSHAKE,
    STEP_IDLE,
    STEP_HEAD,
    STEP_BODY,      // of a review, and then judging it
    STEP_SKIP_BODY, // of a request that is already answered
    STEP_LINGER,    // the last reply is written, and the client has yet to close
    STEP_CLOSED,
} Step;

// Why it is not reading.
typedef enum {
    HOLD_NONE,
    HOLD_MOVE,  // from the door to `destination`
    HOLD_ROOM,  // for its body
    HOLD_FACT,  // about the cluster
    HOLD_FLUSH, // the client has not taken the reply
} Hold;

// The request in hand.
typedef struct {
    RouteKind route;
    char group[DISPATCH_MAX_GROUP];
    size_t group_len;
    bool is_head;
    bool owes_continue;
    uint64_t start_nanos;
    uint64_t last_progress, wait_deadline; // in the loop's milliseconds
    Str body; // in the worker's read buffer if it came in one piece, or else in `gathered`
    Buf gathered;
    Ticket ticket;
} Exchange;

typedef struct {
    Worker *worker, *destination;
    Link place; // among the worker's connections
    Link queue; // among those with the same hold
    Stream *stream;
    HttpParser parser;
    Buf unread; // what had been read beyond the point where it was held
    Step step;
    Hold hold;
    uint64_t opened;   // in the loop's milliseconds
    uint64_t since;    // when the step began
    uint64_t deadline; // of the hold
    size_t reserved;   // its share of the room for bodies
    size_t buffered;   // what else it was last counted to keep
    Exchange exchange;
} Connection;

// Takes over a socket that the door has accepted.
void connection_open(Worker *door, int fd);

// Closes the oldest of the door's connections, if it has one.
bool connection_evict(Worker *door, const char *reason);

// The memory stays until connections_tidy, so callers up the stack may still look at `step`.
void connection_close(Connection *connection);

void connection_set_step(Connection *connection, Step step);
void connection_hold(Connection *connection, Hold hold, uint64_t deadline);

// Sends bytes, or closes the connection and gives false.
bool connection_write(Connection *connection, Str bytes);

// After a reply: goes on to `next`, which is STEP_LINGER if that reply was the last.
void connection_replied(Connection *connection, Step next);

// When a wait that begins now must end.
uint64_t connection_wait_deadline(const Connection *connection);

// For a worker's loop.
void connections_take_in(Worker *worker, Link *arrivals);
void connections_wake(Worker *worker, uint64_t request);
void connections_offer_room(Worker *worker);
void connections_expire(Worker *worker);
void connections_close_all(Worker *worker);

// Frees the closed and sends off the departing. Not from within a stream's handler.
void connections_tidy(Worker *worker);
