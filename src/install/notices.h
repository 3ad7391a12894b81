// install/notices.h: what `usher install` tells the user about adoption and the controller. Pure.
// The caller checks the arena.
#pragma once

#include "install/rights.h"

// Warns of settings that would have no effect, and of what cannot be known without a cluster.
void notices_warn_of_settings(Arena *arena, const Installation *installation,
                              const InstallCluster *cluster, const InstallRights *rights,
                              DiagVec *out);

// Warns that the policies which are to be adopted have not been read.
void notices_warn_of_unknown_policies(Arena *arena, const Installation *installation, DiagVec *out);

// For each adopted engine, writes how many objects were taken, what is left to the engine while it
// runs, and the next step of the switch.
void notices_write_adoption(Arena *arena, Buf *out, const Installation *installation,
                            const InstallCluster *cluster);

// Writes that generated objects stay, if the controller goes together with policies that generate.
void notices_write_orphans(Buf *out, const Catalog *before, const InstallRights *rights);
