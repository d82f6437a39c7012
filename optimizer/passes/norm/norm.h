/* The parts of the layer_norm and rms_norm passes. */
#ifndef OPTIMIZER_PASSES_NORM_NORM_H
#define OPTIMIZER_PASSES_NORM_NORM_H

#include "optimizer/passes/norm/formula.h"

/* norm.c: declines unless gamma and beta, or ones in their place, fit x's last `count` axes. */
bool check_last_axes(const struct match *m, const struct value *x, int count, struct reason *why);

/* The fused node over those axes, in norm_type(). */
struct node *stage_norm(struct builder *b, const struct match *m, struct value *x, int count);

/* batch_form.c: each row is a channel of a BatchNormalization that is fed its own statistics. */
#define BATCH_FORM                                                                                 \
    "image=Reshape(batch=BatchNormalization(x=*Reshape|Unsqueeze(source), one, zero, "             \
    "mean=mean(x), " MEAN_SQUARE(CENTRED("mean2")) "))"
bool batch_form_guard(const struct match *m, struct reason *why);
struct value *batch_form_rewrite(struct builder *b, const struct match *m);

/* statistics.c: LayerNormalization also gives the mean and the inverse deviation. */
bool norm_gives(const struct match *m, const struct value *inner);
void give_statistics(struct builder *b, const struct match *m, struct node *norm);

/* near_misses.c */
bool explain_epsilon(const struct match *m, struct reason *why);
bool explain_power(const struct match *m, struct reason *why);
bool explain_layer_norm(const struct match *m, struct reason *why);
bool explain_rms_norm(const struct match *m, struct reason *why);

#endif
