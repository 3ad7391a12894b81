// webhook/http/request.h: one HTTP request on a connection, from its head to its reply.
#pragma once

#include "webhook/http/connection.h"

// Handles one event of the connection's HTTP parser.
void server_request_on_event(Connection *connection, HttpEvent event, Str data);

// Begins to read the body, or pauses the connection if the body must wait for memory.
void server_request_start_body(Connection *connection);

// Runs the review and replies, or pauses the connection if the run is pending.
void server_request_evaluate(Connection *connection);

// Answers with an error, logs it, and ends the connection. `reason` must not quote the body.
void server_request_abort(Connection *connection, int status, const char *reason);

// Frees what the request held.
void server_request_end(Connection *connection);
