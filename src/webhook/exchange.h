// webhook/exchange.h: one HTTP request on a connection, from its head to its reply.
#pragma once

#include "webhook/connection.h"

// Acts on what the connection's parser has found.
void exchange_handle(Connection *connection, HttpEvent event, Str data);

// Go on after a hold: the first after a move or a wait for room, the second after a wake.
void exchange_start_body(Connection *connection);
void exchange_judge(Connection *connection);

// Answers with an error, logs it, and ends the connection. `reason` must quote no body.
void exchange_abort(Connection *connection, int status, const char *reason);

// Frees what the request held.
void exchange_end(Connection *connection);
