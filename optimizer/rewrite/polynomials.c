#include "optimizer/rewrite/polynomials.h"

/* The one input that is no scalar constant, if the node is linear in it. */
static struct value *linear_input(const struct node *node)
{
    struct value *found = NULL;
    double scalar = 0;
    if (!terms_is_sum(node) && node->op != OP_MUL && node->op != OP_DIV && node->op != OP_NEG)
        return NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        if (value_scalar(node_input(node, i), &scalar))
            continue;
        if (found || (i && node->op == OP_DIV))
            return NULL;
        found = node_input(node, i);
    }
    return found;
}

struct value *polynomials_find_variable(const struct term_reader *reader, struct value *value)
{
    for (int depth = 0; depth < MAX_TERM_DEPTH; depth++) {
        bool is_shared = !value_only_reader(value);
        value = terms_strip(reader, value);
        const struct node *node = value->producer;
        if (is_shared || !value_only_reader(value) || !node ||
            node->graph != reader->match->root->graph || !linear_input(node))
            break;
        value = linear_input(node);
    }
    return terms_strip(reader, value);
}

struct cubic {
    double c[POLYNOMIAL_TERMS];
};

static bool multiply(struct cubic *a, const struct cubic *b)
{
    struct cubic product = {0};
    for (int i = 0; i < POLYNOMIAL_TERMS; i++) {
        for (int j = 0; j < POLYNOMIAL_TERMS; j++) {
            if (i + j < POLYNOMIAL_TERMS)
                product.c[i + j] += a->c[i] * b->c[j];
            else if (a->c[i] != 0 && b->c[j] != 0)
                return false;
        }
    }
    *a = product;
    return true;
}

static bool combine(const struct node *node, size_t input, struct cubic *a, const struct cubic *b)
{
    enum op op = node->op;
    const struct cubic base = *a;
    bool is_constant = b->c[1] == 0 && b->c[2] == 0 && b->c[3] == 0;
    if (op == OP_MUL)
        return multiply(a, b);
    if (op == OP_DIV)
        return is_constant && multiply(a, &(struct cubic){{1 / b->c[0]}});
    if (op == OP_POW)
        return is_constant && (b->c[0] == 2 || b->c[0] == 3) && multiply(a, &base) &&
               (b->c[0] == 2 || multiply(a, &base));
    for (int i = 0; i < POLYNOMIAL_TERMS; i++)
        a->c[i] += terms_weight(node, input) * b->c[i];
    return true;
}

static bool read_cubic(struct term_reader *reader, struct value *value, const struct value *x,
                       int depth, struct cubic *out)
{
    *out = (struct cubic){0};
    if (terms_strip(reader, value) == x) {
        out->c[1] = 1;
        return true;
    }
    if (terms_take_scalar(reader, value, &out->c[0]))
        return true;
    value = terms_skip(reader, value);
    struct node *node = value ? value->producer : NULL;
    if (!node || depth > MAX_TERM_DEPTH || --reader->steps_left < 0)
        return false;
    enum op op = node->op;
    bool is_sum = terms_is_sum(node);
    if ((!is_sum && op != OP_MUL && op != OP_DIV && op != OP_POW && op != OP_NEG) ||
        !terms_add_node(reader, node) ||
        !read_cubic(reader, node_input(node, 0), x, depth + 1, out))
        return false;
    struct cubic other = {{is_sum ? terms_weight(node, 0) : op == OP_NEG ? -1 : 1}};
    bool is_read = multiply(out, &other);
    for (size_t i = 1; is_read && i < node->input_count; i++)
        is_read = read_cubic(reader, node_input(node, i), x, depth + 1, &other) &&
                  combine(node, i, out, &other);
    return is_read;
}

bool polynomials_read(struct term_reader *reader, struct term term, const struct value *x,
                      double *coefficients)
{
    struct cubic cubic;
    reader->steps_left = MAX_TERM_STEPS;
    if (!read_cubic(reader, term.value, x, 0, &cubic))
        return false;
    for (int i = 0; i < POLYNOMIAL_TERMS; i++)
        coefficients[i] = term.factor * cubic.c[i] + 0.0; /* The sum turns -0 into 0. */
    return true;
}
