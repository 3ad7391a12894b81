// source/config_map.h: ConfigMaps as policy sources (source/source.h).
//
// Each key of a policy ConfigMap is a file of policies and bindings, and a position in it is shown
// as CONFIGMAP/KEY:LINE:COLUMN. A pack gets its settings filled in. Other objects in the files are
// skipped with a warning. Pure; results live in the arena, which the caller checks.
#pragma once

#include "source/source.h"

KubeObjectRef config_map_ref(Value config_map);

// The source of one policy ConfigMap of the installation `name`. It points into the ConfigMap.
PolicySource config_map_source(Arena *arena, Str name, Value config_map);

// The sources of all policy ConfigMaps in the list `objects`. Other objects are skipped.
PolicySourceVec config_map_sources(Arena *arena, Str name, Value objects);

// The value of USHER_SOURCES_ANNOTATION. `objects` is a list in any order, of which only the names
// and the data of the policy ConfigMaps and of NAME-config count.
Str config_map_digest(Arena *arena, Str name, Value objects);
