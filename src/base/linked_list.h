// base/linked_list.h: circular lists whose links lie inside their items, so that joining cannot
// fail.
#pragma once

#include "base/util.h"

// A list, or an item's place in one. Needs linked_list_init, and must not be copied afterwards.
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

// Does nothing to a link that is in no list.
static inline void linked_list_remove(ListLink *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    linked_list_init(link);
}

// Takes `link` out of any list that it was in.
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
