/* Changes to a graph that keep its use lists right. */
#ifndef OPTIMIZER_IR_EDIT_H
#define OPTIMIZER_IR_EDIT_H

#include "optimizer/ir/graph.h"

/* Points the use at another value, or at none. What it read before may now be unused. */
void use_set(struct use *use, struct value *value);

/* Gives the node more inputs if it has too few. What it read before may now be unused. */
void node_set_input(struct node *node, size_t index, struct value *value);

/* Whether it had such an attribute. */
bool node_drop_attr(struct node *node, const char *name);

/* Puts the node in its graph's list before `next`, or last if that is NULL. */
void node_insert(struct node *node, struct node *next);

/* Takes it out of the list and nothing else. It still knows its neighbours. */
void node_unlist(struct node *node);

bool node_is_unused(const struct node *node);

/* Removes the node, its subgraphs, and whatever only they needed. */
void node_remove(struct node *node);

/* Removes the value and its producer, and whatever only they needed, if nothing uses them. */
void value_release(struct value *value);

/* The same, and the nodes that go are added to `heirs`, unless that is NULL. */
void value_release_into(struct value *value, struct origins *heirs);

/*
 * Whether value_replace() can do without `old` altogether. An output of a graph keeps its name
 * and needs a producer of its own in that graph.
 */
bool value_can_replace(const struct value *old, const struct value *with);

/* Moves every use of `old` to `with`. Needs value_can_replace(). `old` is then to be released. */
void value_replace(struct value *old, struct value *with);

/* Hands `value` to the producer of `stand_in`, an unused value, which its old producer gets. */
void value_swap_producers(struct value *value, struct value *stand_in);

/* Moves a subgraph's nodes and initializers out into the graph of its owner, just before it. */
void graph_hoist(struct graph *graph);

#endif
