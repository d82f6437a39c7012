/* Follows the scores' axes through the Reshapes and Transposes between the two contractions. */
#ifndef OPTIMIZER_PASSES_ATTENTION_FRAMES_H
#define OPTIMIZER_PASSES_ATTENTION_FRAMES_H

#include "optimizer/shape/facts.h"

/*
 * A value, and the order in which its axes are [batch..., queries, keys]. Transposed like that, all
 * frames of a block hold the same rows in the same order.
 */
struct frame {
    const struct value *value;
    int order[MAX_RANK];
};

/* The value needs a known rank. */
struct frame frame_with_keys_at(const struct value *value, int axis);

/* The frame of an elementwise node's input or result, which has the same rank. */
struct frame frame_moved_to(struct frame frame, const struct value *value);

/* Crosses a node that reshapes or transposes, in either direction. False if that may part a row. */
bool frame_cross(struct frame *frame, const struct node *node);

int frame_rank(const struct frame *frame);
int frame_key_axis(const struct frame *frame);
bool frame_is_plain(const struct frame *frame);

/* These are in the frame's order. */
struct shape frame_shape(const struct frame *frame);
struct dim frame_dim(const struct frame *frame, int axis);

/* From a shape that broadcasts against the value to the frame's order and rank, and back. */
struct shape frame_turn(const struct frame *frame, struct shape shape);
struct shape frame_unturn(const struct frame *frame, struct shape shape);

#endif
