// cli/plugin.h: under the name kubectl-usher the binary is a kubectl plugin, and the commands that
// it prints must then start with "kubectl usher": there may be no `usher` on the PATH.
#pragma once

#include "base/buf.h"

// Call it once, with argv[0], before any other thread starts.
void plugin_detect(Str path);

// "usher" or "kubectl usher".
const char *plugin_program(void);

// Appends `text`, rewriting each command line in it, such as "usher check", to start with
// plugin_program().
void plugin_add_renamed(Buf *out, Str text);
