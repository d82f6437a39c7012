#include "optimizer/rewrite/rule.h"

#include <math.h>
#include <string.h>

#include "optimizer/rewrite/right_side.h"
#include "optimizer/rewrite/search.h"

struct prepared_rule {
    struct parsed_rule parsed;
    bool roots[OP_COUNT];
};

static void list_roots(const struct pattern *pattern, bool *roots)
{
    for (size_t i = 0; i < MAX_ALTERNATIVES && pattern->ops[i]; i++)
        roots[pattern->ops[i]] = true;
    if (pattern->kind == PATTERN_PRODUCT)
        roots[OP_MUL] = roots[OP_DIV] = roots[OP_NEG] = true;
    if (pattern->kind == PATTERN_SUM)
        roots[OP_ADD] = roots[OP_SUB] = roots[OP_SUM] = roots[OP_MEAN] = true;
    for (size_t i = 0; pattern->kind == PATTERN_EITHER && i < pattern->child_count; i++)
        list_roots(pattern->children[i], roots);
}

/* A right side has one type and one output, and only an operator has further inputs. */
static bool is_complete(const struct rule *rule, const struct pattern *pattern)
{
    if (!rule->becomes)
        return rule->guard || rule->rewrite;
    return !rule->rewrite && !rule->through_casts && !rule->keeps_outputs &&
           (pattern->kind == PATTERN_OP || !strstr(rule->becomes, "..."));
}

static struct parsed_rule parse_rule(struct arena *arena, const struct rule *rule)
{
    struct parsed_rule parsed = {.rule = rule};
    parsed.pattern = pattern_parse(arena, rule->pattern, &parsed.names);
    if (!is_complete(rule, parsed.pattern))
        trap_raise(arena->trap, STATUS_INTERNAL,
                   "a fault in onnxfuse: the parts of the rule for '%s' do not go together",
                   rule->pattern);
    if (rule->becomes)
        parsed.right = pattern_parse_right(arena, rule->becomes, &parsed.names);
    return parsed;
}

static bool is_explained(const struct context *context, const struct node *anchor)
{
    for (const struct note *note = anchor->notes; note; note = note->next)
        if (note->run == context->run)
            return true;
    return false;
}

static void try_rule(struct context *context, struct node *node, void *data)
{
    const struct prepared_rule *prepared = data;
    if (!prepared->roots[node->op])
        return;
    const struct parsed_rule *parsed = &prepared->parsed;
    struct match m = {.context = context, .names = &parsed->names, .root = node};
    struct reason why = {0};
    if (match_search(&m, parsed, &why)) {
        if (parsed->rule->waits && !context->settled) {
            context->waiting = true;
            return;
        }
        struct builder b = builder_at(context, node);
        struct value *result =
            parsed->right ? right_side_build(&b, parsed->right, &m, parsed->pattern->child_count)
                          : parsed->rule->rewrite(&b, &m);
        if (result)
            builder_replace(&b, node->outputs[0], result);
        builder_commit(&b);
        context->rewrites++;
    } else if (why.given && !(parsed->rule->is_last_resort && is_explained(context, m.anchor))) {
        context_note(context, m.anchor, node, &why);
    }
}

/* The operators that the model has now. One sweep to list them can spare several to match. */
struct inventory {
    bool is_taken;
    size_t rewrites; /* Of the pass, at that time. */
    bool present[OP_COUNT];
};

static bool may_occur(const struct context *context, const struct prepared_rule *prepared,
                      struct inventory *inventory)
{
    const struct pattern *pattern = prepared->parsed.pattern;
    if (!pattern_may_occur(pattern, context->model->has_had))
        return false;
    if (!inventory->is_taken || inventory->rewrites != context->rewrites) {
        if (!prepared->parsed.rule[1].pattern)
            return true;
        *inventory = (struct inventory){.is_taken = true, .rewrites = context->rewrites};
        FOR_EACH_GRAPH (graph, context->model)
            FOR_EACH_NODE (node, graph)
                inventory->present[node->op] = true;
    }
    return pattern_may_occur(pattern, inventory->present);
}

void rules_run(struct context *context, const struct rule *rules)
{
    struct arena *scratch = context->model->scratch;
    struct inventory inventory = {0};
    for (const struct rule *rule = rules; rule->pattern; rule++) {
        struct arena_mark mark = arena_mark(scratch);
        struct prepared_rule prepared = {.parsed = parse_rule(scratch, rule)};
        list_roots(prepared.parsed.pattern, prepared.roots);
        if (may_occur(context, &prepared, &inventory))
            context_visit(context, try_rule, &prepared);
        arena_rewind(scratch, mark);
    }
}

struct value *match_value(const struct match *m, const char *name)
{
    int index = pattern_name_index(m->names, name);
    return index == NO_NAME ? NULL : m->values[index];
}

struct node *match_node(const struct match *m, const char *name)
{
    const struct value *value = match_value(m, name);
    return value ? value->producer : NULL;
}

double match_scalar(const struct match *m, const char *name)
{
    int index = pattern_name_index(m->names, name);
    return index == NO_NAME ? 1 : m->scalars[index];
}

const struct averaging *match_mean(const struct match *m, const char *name)
{
    int index = pattern_name_index(m->names, name);
    return index == NO_NAME || !m->values[index] ? NULL : &m->means[index];
}

enum dtype match_dtype(const struct match *m)
{
    return m->root->outputs[0]->dtype;
}

bool match_keeps_rank(const struct match *m, const struct value *x, struct reason *why)
{
    if (m->scalar_rank && m->scalar_rank > x->rank)
        return decline(why, WHY_SHAPE, "a constant of rank %d may raise the rank of %s",
                       m->scalar_rank, value_label(x));
    return true;
}

bool scalar_near(double found, double wanted, enum dtype dtype, int roundings)
{
    return fabs(found - wanted) <= fabs(wanted) * dtype_rounding(dtype) * roundings;
}
