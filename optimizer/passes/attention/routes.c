/* Finds the cheapest way from the graph as it is to the layouts that a fused node wants, and back.
 */
#include "optimizer/passes/attention/plan.h"

const struct chain *attention_chain(const struct attention *a, int operand)
{
    return operand == QUERY ? &a->query : operand == KEY ? &a->key : &a->value;
}

int64_t plan_folds(const struct plan *plan)
{
    return plan->op == OP_MS_MULTI_HEAD_ATTENTION ? plan->group : 1;
}

struct shape plan_shape(const struct plan *plan, struct dim length, struct dim size)
{
    return (struct shape){4, {plan->batch, dim_of(plan->heads), length, size}};
}

/* The standard operator wants the queries in the form that the keys have. */
static bool splits_queries(const struct plan *plan)
{
    return plan->op == OP_ATTENTION && plan->form == KEYS_SPLIT;
}

/* From [batch..., length, size] to [batch, heads / group, group, length, size]. */
static bool split_heads(struct view *view, struct dim batch, int64_t heads, int64_t group)
{
    struct shape now = view_shape(view);
    struct shape grouped = {5,
                            {batch, dim_of(heads / group), dim_of(group), now.dims[now.rank - 2],
                             now.dims[now.rank - 1]}};
    return view_reshape(view, &grouped);
}

/* From there to [batch, group * length, heads * size], or to [batch, heads, group * length, size].
 */
static bool join_group(struct view *view, bool merges)
{
    static const int heads_last[] = {0, 2, 3, 1, 4};
    struct shape now = view_shape(view);
    struct dim rows = dim_mul(now.dims[2], now.dims[3]);
    if (!merges)
        return view_reshape(view,
                            &(struct shape){4, {now.dims[0], now.dims[1], rows, now.dims[4]}});
    view_permute(view, heads_last, 5);
    return view_reshape(view,
                        &(struct shape){3, {now.dims[0], rows, dim_mul(now.dims[1], now.dims[4])}});
}

static bool shape_query(struct view *view, const struct plan *plan)
{
    return split_heads(view, plan->batch, plan->heads, plan_folds(plan)) &&
           join_group(view, !splits_queries(plan));
}

static bool shape_key(struct view *view, const struct plan *plan)
{
    return split_heads(view, plan->key_batch, plan->heads, plan->group) &&
           view_drop_repeats(view, 2) && join_group(view, plan->form == KEYS_MERGED);
}

static bool shape_fresh_key(struct view *view, const struct plan *plan)
{
    return split_heads(view, plan->key_batch, plan->heads / plan->group, 1) &&
           join_group(view, true);
}

static void consider(struct route *best, const struct cut *cut, const struct shape *base,
                     const struct view *view, const struct sizes *sizes)
{
    struct relayout relayout;
    if (relayout_plan(base, view, sizes, &relayout) &&
        (!best->cut || cut->kept_cost + relayout.cost <= best->cost))
        *best = (struct route){cut, *base, relayout, cut->kept_cost + relayout.cost};
}

static bool route_in(const struct site *site, const struct plan *plan, const struct chain *chain,
                     bool (*shape)(struct view *, const struct plan *), struct route *best)
{
    best->cut = NULL;
    for (int i = 0; i < chain->count; i++) {
        struct view view = chain->cuts[i].view;
        if (sizes_can_build(&site->sizes, &chain->cuts[i].expansion) && shape(&view, plan))
            consider(best, &chain->cuts[i], &chain->cuts[i].shape, &view, &site->sizes);
    }
    return best->cut != NULL;
}

/* Whether the fused node would need copies of keys that the products read in place. */
static bool multiplies_keys(const struct site *site, const struct plan *plan, int operand)
{
    struct view view = attention_chain(&site->a, operand)->cuts[0].view;
    bool may_repeat_heads = !target_allows(site->context, FORM_FOLDED_GROUPS);
    if (!split_heads(&view, plan->key_batch, plan->heads, plan->group))
        return false;
    for (int i = 0; i < view.count; i++) {
        int axis = view.factors[i].axis;
        if (dim_is(view.factors[i].stride, 0) && (!axis || (axis == 1 && !may_repeat_heads)))
            return true;
    }
    return false;
}

/* The present must be the very tensor that the fused node would make. */
static bool route_cached(const struct site *site, const struct plan *plan, int operand,
                         struct route *route)
{
    const struct cut *present = site->cache.present[operand];
    struct shape shape = value_shape(present->value);
    struct view whole = view_of(&shape);
    struct view view = present->view;
    return shape_key(&view, plan) && view_equal(&view, &whole) &&
           route_in(site, plan, &site->cache.fresh[operand], shape_fresh_key, route);
}

/* The second contraction's result, as a view of the fused node's. */
static bool view_result(const struct attention *a, const struct plan *plan, struct shape *fused,
                        struct view *view)
{
    static const int heads_first[] = {0, 3, 1, 2, 4};
    struct dim size = dim_of(a->value_size);
    struct dim folds = dim_of(plan_folds(plan));
    struct dim heads = dim_of(plan->heads / plan_folds(plan));
    if (splits_queries(plan)) {
        *fused = plan_shape(plan, a->queries, size);
        *view = view_of(fused);
    } else {
        *fused = (struct shape){3, {plan->batch, dim_mul(folds, a->queries), dim_mul(heads, size)}};
        *view = view_of(&(struct shape){5, {plan->batch, folds, a->queries, heads, size}});
        view_permute(view, heads_first, 5);
    }
    struct shape frame = a->weight_frame;
    frame.dims[frame.rank - 1] = size;
    if (!view_reshape(view, &frame))
        return false;
    view_permute(view, a->result_axes, frame.rank);
    return true;
}

bool plan_result(const struct site *site, struct plan *plan, int first, int end)
{
    struct route *best = &plan->result;
    const struct chain *chain = &site->a.result;
    struct shape fused;
    struct view view;
    best->cut = NULL;
    if (!view_result(&site->a, plan, &fused, &view))
        return false;
    for (int i = 0; i < end; i++) {
        struct value *value = chain->cuts[i].value;
        if (i && (!shape_uses_can_move(chain->cuts[i - 1].value, &site->sizes) ||
                  (op_has(value->producer->op, TRAIT_VIEW) && !view_follow(&view, value))))
            break;
        if (i >= first)
            consider(best, &chain->cuts[i], &fused, &view, &site->sizes);
    }
    return best->cut != NULL;
}

bool plan_routes(const struct site *site, struct plan *plan)
{
    if (!route_in(site, plan, &site->a.query, shape_query, &plan->operands[QUERY]) ||
        !plan_result(site, plan, 0, site->a.result.count))
        return false;
    plan->cost = plan->operands[QUERY].cost + plan->result.cost;
    for (int i = KEY; i <= VALUE; i++) {
        struct route *route = &plan->operands[i];
        if (multiplies_keys(site, plan, i))
            return false;
        if (plan->form == KEYS_CACHED
                ? !route_cached(site, plan, i, route)
                : !route_in(site, plan, attention_chain(&site->a, i), shape_key, route))
            return false;
        plan->cost += route->cost;
    }
    return true;
}
