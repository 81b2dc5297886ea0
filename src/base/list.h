/* An intrusive doubly linked list. A zeroed List is empty and a zeroed Link is in no list. */
#pragma once

#include "base/macro.h"

typedef struct Link {
    struct Link *next, *previous;
} Link;

typedef struct List {
    Link *first, *last;
    size_t count;
} List;

/* Only for a link that is in this list or in none. */
static inline bool list_contains(const List *list, const Link *link) {
    return link->previous || list->first == link;
}

static inline void list_append(List *list, Link *link) {
    if (list_contains(list, link))
        return;
    *link = (Link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

static inline void list_prepend(List *list, Link *link) {
    if (list_contains(list, link))
        return;
    *link = (Link){.next = list->first};
    *(list->first ? &list->first->previous : &list->last) = link;
    list->first = link;
    list->count++;
}

static inline void list_remove(List *list, Link *link) {
    if (!list_contains(list, link))
        return;
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (Link){};
    list->count--;
}

static inline void *link_item(Link *link, size_t offset) {
    return link ? (char *)link - offset : NULL;
}

#define list_item(link, type, member) ((type *)link_item(link, offsetof(type, member)))
#define list_first(list, type, member) list_item((list)->first, type, member)

/* The body may remove or free the current item, and no other. */
#define list_foreach(type, item, list, member)                                                               \
    for (typeof(type) *(item) = list_first(list, type, member), *item##_next;                                \
         (item) && (item##_next = list_item((item)->member.next, type, member), true); (item) = item##_next)
