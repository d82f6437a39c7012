/* Finds the nodes that only ONNX Runtime knows, and replaces them or says why they stay. */
#include <inttypes.h>
#include <string.h>

#include "optimizer/io/functions.h"
#include "optimizer/ir/edit.h"
#include "optimizer/passes/standard/standard.h"
#include "optimizer/rewrite/pass.h"

#define OLDEST_SPELLED_OPSET 11

#define CONV "auto_pad dilations group kernel_shape pads strides"
#define NORM "axis epsilon stash_type"
#define GROUP_NORM "activation channels_last epsilon groups"
#define ATTENTION "mask_filter_value num_heads scale unidirectional"

static const struct form_row {
    const char *type;
    bool (*spell)(struct spelling *s);
    const char *inputs; /* A letter each: x must be there, T too and has the type, - is optional. */
    const char *attributes;
} rows[] = {
    {"Attention", spell_packed_attention, "Tx----",
     ATTENTION " do_rotary past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim"},
    {"BiasAdd", spell_bias_add, "Txx", ""},
    {"BiasGelu", spell_gelu, "Tx", ""},
    {"BiasSplitGelu", spell_bias_split_gelu, "Tx", ""},
    {"EmbedLayerNormalization", spell_embed_norm, "x-Tx-x---", "epsilon mask_index_type"},
    {"FastGelu", spell_fast_gelu, "T-", ""},
    {"FusedConv", spell_fused_conv, "Tx--", CONV " activation activation_params"},
    {"FusedGemm", spell_fused_gemm, "Tx-",
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"},
    {"FusedMatMul", spell_fused_mat_mul, "Tx", "alpha transA transB transBatchA transBatchB"},
    {"Gelu", spell_gelu, "T", ""},
    {"GemmFastGelu", spell_gemm_fast_gelu, "Tx-", ""},
    {"GroupNorm", spell_group_norm, "Txx", GROUP_NORM},
    {"GroupQueryAttention", spell_group_query_attention, "T----xx-----",
     "do_rotary k_quant_type kv_cache_bit_width kv_num_heads local_window_size num_heads qk_output "
     "rotary_interleaved scale smooth_softmax softcap v_quant_type"},
    {"LayerNormalization", spell_layer_norm, "Tx-", NORM},
    {"MultiHeadAttention", spell_multi_head_attention, "T---------", ATTENTION},
    {"NhwcConv", spell_nhwc_conv, "Tx-", CONV},
    {"QuickGelu", spell_quick_gelu, "T", "alpha"},
    {"RotaryEmbedding", spell_rotary, "Txxx",
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},
    {"SimplifiedLayerNormalization", spell_rms_norm, "Tx", NORM},
    {"SkipGroupNorm", spell_group_norm, "Txxx-", GROUP_NORM},
    {"SkipLayerNormalization", spell_skip_layer_norm, "Txx--", "epsilon"},
    {"SkipSimplifiedLayerNormalization", spell_skip_rms_norm, "Txx-", "epsilon"},
    {"TransposeMatMul", spell_fused_mat_mul, "Tx", "alpha transA transB"},
};

/* That takes in com.microsoft.nchwc and com.ms.internal.nhwc, the layouts of one machine. */
static bool is_the_runtimes(const struct node *node)
{
    if (domain_is_default(node->domain))
        return op_has(node->op, TRAIT_NONSTANDARD) ||
               (op_has(node->op, TRAIT_PREDATES_STANDARD) &&
                node->graph->model->opset < op_rows[node->op].since);
    return (!strncmp(node->domain, MICROSOFT_DOMAIN, strlen(MICROSOFT_DOMAIN)) ||
            !strncmp(node->domain, "com.ms.", strlen("com.ms."))) &&
           !function_called_by(node);
}

static const struct form_row *row_of(const struct node *node)
{
    if (!domain_is_default(node->domain) && strcmp(node->domain, MICROSOFT_DOMAIN) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (!strcmp(node->type, rows[i].type))
            return &rows[i];
    return NULL;
}

static bool check_form(struct spelling *s, const struct form_row *row)
{
    size_t count = strlen(row->inputs);
    for (size_t i = 0; i < count || i < s->node->input_count; i++)
        if (operand(s, i) ? i >= count : i < count && row->inputs[i] != '-')
            return decline_feature(s, "these inputs");
    for (const struct attr *attr = s->node->attrs; attr; attr = attr->next)
        if (!attr->type || attr_is_odd_switch(attr) || !words_have(row->attributes, attr->name))
            return decline_feature(s, attr->name);
    s->dtype = operand(s, strcspn(row->inputs, "T"))->dtype;
    if (s->dtype != DTYPE_F32 && s->dtype != DTYPE_F16 && s->dtype != DTYPE_BF16 &&
        s->dtype != DTYPE_F64)
        return decline_feature(s, "an input that is not known to be a float");
    return true;
}

static bool is_read(const struct value *output)
{
    return output && (output->uses || output->pinned);
}

static bool spell(struct spelling *s)
{
    const struct node *node = s->node;
    const struct form_row *row = row_of(node);
    int64_t opset = node->graph->model->opset;
    if (!row)
        return decline(&s->why, WHY_TARGET, "%.100s.%.100s has no standard form", node->domain,
                       node->type);
    if (opset < OLDEST_SPELLED_OPSET)
        return decline(&s->why, WHY_TARGET,
                       "%s needs opset %" PRId64 ", and the model has %" PRId64,
                       "the standard form", (int64_t)OLDEST_SPELLED_OPSET, opset);
    if (!check_form(s, row) || !row->spell(s))
        return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (is_read(node->outputs[i]) && (i >= MAX_SPELLED_OUTPUTS || !s->results[i]))
            return decline_feature(s, "a further output that is read");
    return true;
}

static void replace(struct context *context, struct node *node)
{
    struct builder b = builder_at(context, node);
    struct spelling s = {.b = &b, .node = node};
    if (!spell(&s)) {
        builder_commit(&b);
        context_note(context, node, node, &s.why);
        return;
    }
    struct value *old[MAX_SPELLED_OUTPUTS];
    for (size_t i = 0; i < MAX_SPELLED_OUTPUTS; i++)
        old[i] = is_read(node_output(node, i)) ? node->outputs[i] : NULL;
    for (size_t i = 0; i < MAX_SPELLED_OUTPUTS; i++) {
        if (!old[i])
            continue;
        builder_replace(&b, old[i], s.results[i]);
        if (old[i]->producer != node)
            node_infer(old[i]->producer);
    }
    builder_commit(&b);
    context->rewrites++;
}

/* What follows a replaced node may only now get a shape, which the next one needs. */
static void visit(struct context *context, struct node *node, void *unused)
{
    (void)unused;
    enum family family = op_rows[node->op].family;
    if (is_the_runtimes(node) && !node_is_unused(node))
        replace(context, node);
    else if (context->rewrites && family != FAMILY_CONTROL && family != FAMILY_OPAQUE)
        node_infer(node);
}

static void run(struct context *context)
{
    context_visit(context, visit, NULL);
}

const struct pass standard_ops_pass = {
    .info.name = "standard_ops",
    .info.summary = "ONNX Runtime's own float operators become standard ones.",
    .info.usable_on = TARGET_BIT(TARGET_ONNX),
    .info.default_on = TARGET_BIT(TARGET_ONNX),
    .stage = STAGE_SIMPLIFY,
    .run = run,
};
