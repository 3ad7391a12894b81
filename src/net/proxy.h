// net/proxy.h: which proxy the environment chooses for a server, by the rules of Go programs.
#pragma once

#include "net/url.h"

// The values of HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
typedef struct {
    Str https, http, exceptions;
} ProxySettings;

// Each variable is also tried in lower case.
ProxySettings proxy_settings_from_environment(void);

// *out has no scheme if no proxy applies, which is always so for localhost and loopback addresses.
MUST_USE bool proxy_choose(Arena *arena, const ProxySettings *settings, const Url *server, Url *out,
                           Diag *diag);
