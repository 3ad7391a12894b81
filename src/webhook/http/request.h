// webhook/http/request.h: one HTTP request on a connection, from its head to its reply.
#pragma once

#include "webhook/http/connection.h"

// Acts on what the connection's parser has found.
void server_request_on_event(Connection *connection, HttpEvent event, Str data);

// Go on after a hold: the first after a move or a wait for room, the second after a wake.
void server_request_start_body(Connection *connection);
void server_request_evaluate(Connection *connection);

// Answers with an error, logs it, and ends the connection. `reason` must quote no body.
void server_request_abort(Connection *connection, int status, const char *reason);

// Frees what the request held.
void server_request_end(Connection *connection);
