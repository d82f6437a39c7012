#include "optimizer/ops/op.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_MICROSOFT_OP OP_MS_ATTENTION

struct op_row {
    const char *type;
    size_t required, most;
    const char *attributes;
};

static const struct op_row rows[OP_COUNT] = {{"", 0, ANY_COUNT, "*"},
#define X(name, type, required, most, attributes) {#type, required, most, attributes},
                                             STANDARD_OPS(X) MICROSOFT_OPS(X)
#undef X
};

bool domain_is_default(const char *domain)
{
    return !domain || !*domain || !strcmp(domain, "ai.onnx");
}

static int compare_type(const void *type, const void *row)
{
    return strcmp(type, ((const struct op_row *)row)->type);
}

static enum op search(const char *type, enum op first, enum op end)
{
    const struct op_row *row = bsearch(type, rows + first, end - first, sizeof *rows, compare_type);
    return row ? (enum op)(row - rows) : OP_UNKNOWN;
}

enum op op_find(const char *domain, const char *type)
{
    if (domain_is_default(domain))
        return search(type, OP_UNKNOWN + 1, FIRST_MICROSOFT_OP);
    if (!strcmp(domain, MICROSOFT_DOMAIN))
        return search(type, FIRST_MICROSOFT_OP, OP_COUNT);
    return OP_UNKNOWN;
}

const char *op_type(enum op op)
{
    return rows[op].type;
}

bool op_is_microsoft(enum op op)
{
    return op >= FIRST_MICROSOFT_OP;
}

size_t op_required_inputs(enum op op, size_t listed)
{
    bool variadic = op == OP_CONCAT || op == OP_EINSUM || op == OP_MAX || op == OP_MEAN ||
                    op == OP_MIN || op == OP_SUM || op == OP_SCAN;
    return variadic ? listed : rows[op].required;
}

bool op_takes_inputs(enum op op, size_t count)
{
    return count >= rows[op].required && count <= rows[op].most;
}

size_t op_most_outputs(enum op op)
{
    switch (op) {
    case OP_UNKNOWN:
    case OP_IF:
    case OP_LOOP:
    case OP_SCAN:
    case OP_SPLIT:
        return ANY_COUNT;
    case OP_BATCH_NORM:
        return 5;
    case OP_ATTENTION:
    case OP_MS_GROUP_QUERY_ATTENTION:
    case OP_MS_MULTI_HEAD_ATTENTION:
    case OP_MS_SKIP_NORM:
    case OP_MS_SKIP_SIMPLIFIED_NORM:
        return 4;
    case OP_DYNAMIC_QUANTIZE:
    case OP_LAYER_NORM:
    case OP_LSTM:
    case OP_MS_EMBED_NORM:
        return 3;
    case OP_DROPOUT:
    case OP_GRU:
    case OP_MAX_POOL:
    case OP_MS_ATTENTION:
    case OP_MS_SKIP_GROUP_NORM:
    case OP_RNN:
    case OP_SIMPLIFIED_NORM:
    case OP_TOP_K:
        return 2;
    default:
        return 1;
    }
}

bool op_takes_attribute(enum op op, const char *name)
{
    const char *word = rows[op].attributes;
    if (*word == '*')
        return true;
    while (*word) {
        size_t length = strcspn(word, " ");
        if (length == strlen(name) && !strncmp(word, name, length))
            return true;
        word += length + (word[length] == ' ');
    }
    return false;
}

bool op_is_deterministic(enum op op)
{
    /* A subgraph may hold anything, and Dropout may be in training mode. */
    return op != OP_UNKNOWN && op != OP_RANDOM_NORMAL_LIKE && op != OP_RANDOM_UNIFORM_LIKE &&
           op != OP_DROPOUT && op != OP_IF && op != OP_LOOP && op != OP_SCAN;
}

bool op_is_quantization(enum op op)
{
    return op == OP_QUANTIZE || op == OP_DEQUANTIZE || op == OP_MS_QUANTIZE ||
           op == OP_MS_DEQUANTIZE;
}

bool op_only_reshapes(enum op op)
{
    return op == OP_RESHAPE || op == OP_FLATTEN || op == OP_SQUEEZE || op == OP_UNSQUEEZE;
}
