// controller/registration/group_name.h: the name of a group, which ends the path of its webhook.
//
//     fail-0123456789-abcdef0123-r456789abcdef
//     |    |          |           |      |
//     |    key        members     |      nonce
//     |                           content
//     "fail" or "ignore", with "-wide" after it if the webhook is merged
//
// The part before "-r" is the *base*, and the rest is the *revision*. The base says which bound
// policies the webhook calls. The revision changes whenever one of them is edited, and its nonce
// keeps it from coming back when the edit is undone. So the API server's call tells a replica
// whether it has missed a change, even if the replica cannot reach the API server.
//
// The first release wrote no revision. Its names stay until a policy changes.
//
// Pure; results live in the arena, which the caller checks.
#pragma once

#include "data/value.h"

// "fail-KEY" or "ignore-KEY", which also names the webhook unless it is merged.
Str group_name_key(Arena *arena, bool fails_closed, bool is_merged, Value key);

// `members` is the list of their ids.
Str group_name_base(Arena *arena, Str key, Value members);

// The name up to the nonce, and the whole name.
Str group_name_with_content(Arena *arena, Str base, Value content);
Str group_name_with_nonce(Arena *arena, Str with_content, Value nonce);

// The beginnings of a name. Without a revision, the last two give the whole name.
Str group_name_key_of(Str name);
Str group_name_base_of(Str name);
Str group_name_content_of(Str name);

bool group_name_fails_closed(Str name);
bool group_name_is_merged(Str name);

// Whether usher could have registered a group with this name.
bool group_name_is_well_formed(Str name);
