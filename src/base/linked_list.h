// base/linked_list.h: intrusive, circular, doubly linked lists. The links are members of the items,
// so adding an item allocates nothing and cannot fail.
#pragma once

#include "base/util.h"

// The head of a list, or the link inside an item. Call linked_list_init first, and do not copy a
// ListLink afterwards.
typedef struct ListLink {
    struct ListLink *next, *previous;
} ListLink;

#define LINKED_LIST_ITEM(link, T, member) ((T *)(void *)((char *)(link)-offsetof(T, member)))

static inline void linked_list_init(ListLink *link) {
    link->next = link->previous = link;
}

static inline bool linked_list_is_empty(const ListLink *list) {
    return list->next == list;
}

// Removes `link` from its list. Does nothing if it is in no list.
static inline void linked_list_remove(ListLink *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    linked_list_init(link);
}

// Appends `link` to `list`, after removing it from any list that it was in.
static inline void linked_list_append(ListLink *list, ListLink *link) {
    linked_list_remove(link);
    link->previous = list->previous;
    link->next = list;
    list->previous->next = link;
    list->previous = link;
}

static inline void linked_list_append_all(ListLink *list, ListLink *from) {
    while (!linked_list_is_empty(from))
        linked_list_append(list, from->next);
}
