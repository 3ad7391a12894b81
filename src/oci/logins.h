// oci/logins.h: gets bearer tokens from token services, and credentials from helpers. Everybody who
// needs the same one shares one attempt, whose result is then kept for a time. Private to oci/.
#pragma once

#include "oci/hosts.h"

#define LOGINS_MAX_KEPT 512
#define LOGINS_MAX_HELPERS 16 // running at once

typedef struct {
    HostPool *hosts;
    ListLink pending, kept; // those that are kept, the least recently used first
    size_t kept_count, running_helpers;
} LoginCache;

typedef enum {
    LOGIN_OK,
    LOGIN_REFUSED, // this credential will not do, but another may
    LOGIN_FAILED,
} LoginOutcome;

typedef struct {
    LoginOutcome outcome;
    RegistryCredential issued; // a token is its `registry_token`
    int status;                // of the token service's reply, or 0
    // Why there is none. For a helper it is a predicate, and for a token service a sentence.
    Str problem, fix;
} LoginResult;

LoginResult login_result_copy(Arena *arena, const LoginResult *result);

typedef struct Login Login;

typedef struct LoginWaiter {
    // `result` lasts only for the call, which must not call back into the cache.
    void (*done)(struct LoginWaiter *waiter, const LoginResult *result);
    ListLink link;
    Login *login; // NULL unless it is waiting
} LoginWaiter;

typedef struct {
    RegistryHost *registry;
    Str path;
    const RegistryCredential *credential; // has no helper; is empty for an anonymous login
    Challenge challenge;
    Str rejected; // a token that the registry has just refused, and that must be replaced
} TokenRequest;

void login_cache_init(LoginCache *cache, HostPool *hosts);
void login_cache_free(LoginCache *cache); // nobody may be waiting

// Forgets what has expired.
void login_cache_sweep(LoginCache *cache);

// Whether login_get_token would now answer from what is kept, or wait for a login in progress.
bool login_is_known(LoginCache *cache, const TokenRequest *request);

// These two call waiter->done once, perhaps before they return. They keep no other argument.
void login_get_token(LoginCache *cache, const TokenRequest *request, LoginWaiter *waiter);
void login_ask_helper(LoginCache *cache, Str helper, Str registry, LoginWaiter *waiter);

// `done` does not run afterwards. An attempt for which nobody waits any longer is cancelled.
void login_stop_waiting(LoginWaiter *waiter);
