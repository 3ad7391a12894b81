// server/room.h: the server-wide allowance for large bodies.
//
// A body takes its whole share before it is read, so half-read bodies never wait on each other.
// One that finds no room stays in the kernel's buffers and at its sender, and costs nothing here.
#pragma once

#include "server/connection.h"

// Takes the share that the connection's request needs: its length, or for a chunked body the most
// that a body may have. If there is no room, its worker will be rung when there may be.
MUST_USE bool room_reserve(Connection *connection);

void room_release(Connection *connection);

// Whether a request on any thread is waiting for room.
bool room_is_wanted(const Server *server);
