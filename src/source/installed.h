// source/installed.h: loads the policies of an installation, in the same way as `usher serve
// --register`: its config, its ConfigMaps, and the objects of the engines that it adopts. Policies
// from flags, or none, can take the place of the installation. Every call blocks.
#pragma once

#include "kube/session.h"
#include "source/adopted_list.h"
#include "source/catalog.h"
#include "source/files.h"

typedef struct {
    Str name, namespace_name;
    UsherConfigOverlay overlay;
    // If set, these and their options take the place of the installation, of which nothing is
    // read. They may hold no policy, and must outlive the catalog. Load them with `is_partial` if
    // they may name adopted policies.
    const LoadedPolicies *files;
    const Catalog *previous, *previous_native; // have the last good versions; may be NULL
    bool needs_installation;                   // if there is none, nothing adopted is listed either
    bool keeps_status;                         // as in AdoptedListOptions
    KubeAdvice advice;                         // who lacks a permission, if one is missing
} InstalledOptions;

typedef struct {
    Value config_map;        // NAME-config; absent if there is none
    Value config_maps;       // a list of those that hold policies
    PolicyEngineVec engines; // those that were listed, which may include `native_engine`
    AdoptedObjects adopted;
    // What `catalog_load` takes, with the overlay applied to its config. A caller may change the
    // sources first, to see what a change would do.
    CatalogInput input;
    CatalogInput native_input; // likewise for the API server's own policies, if they are adopted
    Str digest;                // changes whenever a catalog that is loaded from these would
    bool is_forbidden;         // after a failure: the ConfigMaps may not be read
} InstalledSources;

// *out lives in `arena`. A kind that cannot be listed does not fail the call: it is in
// out->adopted.unread, and becomes a problem of the catalog.
MUST_USE bool installed_read(Arena *arena, KubeSession *session, const InstalledOptions *options,
                             InstalledSources *out, Diag *diag);

// Whether the installation has a config or a policy ConfigMap.
static inline bool installed_exists(const InstalledSources *sources) {
    return value_exists(sources->config_map) || value_item_count(sources->config_maps) > 0;
}

typedef struct {
    Catalog catalog;
    // The API server's own policies, with none of the installation's selectors and exclusions.
    // NULL unless they are adopted.
    const Catalog *native;
} InstalledPolicies;

// Compiles what was read. *out lives in `arena`, and points only into the `files`. An invalid
// source does not fail the call: it is listed in the catalog's problems.
MUST_USE bool installed_load(Arena *arena, const InstalledSources *sources, InstalledPolicies *out,
                             Diag *diag);

// Gets the ConfigMap that the installation has for a pack.
KubeFetched installed_fetch_pack(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                                 Str pack);
