// source/fixtures.h: finds the objects in a folder of policies that are only there for its tests.
//
// Objects beside policies stand in for the cluster's own, in `serve` and `audit` too. The test
// files of other engines name further files, full of objects that are meant to be denied and that
// often share a name. None of those may be taken for a param, a Namespace or a lookup's answer.
#pragma once

#include "data/node.h"

// Removes from *documents the fixtures of `tests`. A file that is among the `named` paths holds
// none, and neither does a file with a policy in it. False if the arena is full.
MUST_USE bool fixtures_remove(Arena *arena, const NodeVec *tests, const StrVec *named,
                              NodeVec *documents);

// A gator Suite may try several constraints of one kind and name, and some that must be refused.
// This removes those that it marks as invalid. Of constraints with one name it keeps those that no
// Suite names, or else the first, and warns of the others. A file that is among the `named` paths
// loses nothing. False if the arena is full.
MUST_USE bool fixtures_remove_constraints(Arena *arena, const NodeVec *tests, const StrVec *named,
                                          NodeVec *documents, DiagVec *warnings);

// An exception in the folder of a test that names it may be meant only for that test, or may be a
// real one. It stays in force, and this warns of it unless its file is among the `named` paths.
// False if the arena is full.
MUST_USE bool fixtures_warn_of_exceptions(Arena *arena, const NodeVec *tests, const StrVec *named,
                                          const NodeVec *documents, DiagVec *warnings);
