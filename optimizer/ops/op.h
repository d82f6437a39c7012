/* The operators whose meaning we know. An operator is its domain and its type together. */
#ifndef OPTIMIZER_OPS_OP_H
#define OPTIMIZER_OPS_OP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MICROSOFT_DOMAIN "com.microsoft"
#define ANY_COUNT SIZE_MAX

/* Before this, arithmetic broadcast by other rules. */
#define OLDEST_KNOWN_OPSET 7

/*
 * Name, type, required inputs, most inputs, and the attributes that we know of. A node that does
 * not fit its row, such as one with an attribute from a future opset, is OP_UNKNOWN. "*" admits
 * any attribute, for operators that no pass looks into and whose shape no attribute changes.
 * Both tables are sorted by type.
 */
#define CONV_ATTRIBUTES "auto_pad dilations group kernel_shape pads strides"
#define POOL_ATTRIBUTES "auto_pad ceil_mode dilations kernel_shape pads strides"
#define REDUCE_ATTRIBUTES "axes keepdims noop_with_empty_axes"
#define RECURRENT_ATTRIBUTES "activation_alpha activation_beta clip direction hidden_size layout"
#define NORM_ATTRIBUTES "axis epsilon stash_type"

#define STANDARD_OPS(X)                                                                            \
    X(ABS, Abs, 1, 1, "")                                                                          \
    X(ACOS, Acos, 1, 1, "")                                                                        \
    X(ACOSH, Acosh, 1, 1, "")                                                                      \
    X(ADD, Add, 2, 2, "")                                                                          \
    X(AND, And, 2, 2, "")                                                                          \
    X(ARG_MAX, ArgMax, 1, 1, "axis keepdims select_last_index")                                    \
    X(ARG_MIN, ArgMin, 1, 1, "axis keepdims select_last_index")                                    \
    X(ASIN, Asin, 1, 1, "")                                                                        \
    X(ASINH, Asinh, 1, 1, "")                                                                      \
    X(ATAN, Atan, 1, 1, "")                                                                        \
    X(ATANH, Atanh, 1, 1, "")                                                                      \
    X(ATTENTION, Attention, 3, 7, "*")                                                             \
    X(AVERAGE_POOL, AveragePool, 1, 1, POOL_ATTRIBUTES " count_include_pad")                       \
    X(BATCH_NORM, BatchNormalization, 5, 5, "epsilon momentum spatial training_mode")              \
    X(BIT_SHIFT, BitShift, 2, 2, "*")                                                              \
    X(BITWISE_AND, BitwiseAnd, 2, 2, "")                                                           \
    X(BITWISE_NOT, BitwiseNot, 1, 1, "")                                                           \
    X(BITWISE_OR, BitwiseOr, 2, 2, "")                                                             \
    X(BITWISE_XOR, BitwiseXor, 2, 2, "")                                                           \
    X(CAST, Cast, 1, 1, "round_mode saturate to")                                                  \
    X(CAST_LIKE, CastLike, 2, 2, "round_mode saturate")                                            \
    X(CEIL, Ceil, 1, 1, "")                                                                        \
    X(CELU, Celu, 1, 1, "*")                                                                       \
    X(CLIP, Clip, 1, 3, "max min")                                                                 \
    X(COL2IM, Col2Im, 3, 3, "dilations pads strides")                                              \
    X(COMPRESS, Compress, 2, 2, "axis")                                                            \
    X(CONCAT, Concat, 1, ANY_COUNT, "axis")                                                        \
    X(CONSTANT, Constant, 0, 0, "value value_float value_floats value_int value_ints")             \
    X(CONSTANT_OF_SHAPE, ConstantOfShape, 1, 1, "value")                                           \
    X(CONV, Conv, 2, 3, CONV_ATTRIBUTES)                                                           \
    X(CONV_INTEGER, ConvInteger, 2, 4, CONV_ATTRIBUTES)                                            \
    X(CONV_TRANSPOSE, ConvTranspose, 2, 3, CONV_ATTRIBUTES " output_padding output_shape")         \
    X(COS, Cos, 1, 1, "")                                                                          \
    X(COSH, Cosh, 1, 1, "")                                                                        \
    X(CUM_SUM, CumSum, 2, 2, "exclusive reverse")                                                  \
    X(DEPTH_TO_SPACE, DepthToSpace, 1, 1, "blocksize mode")                                        \
    X(DEQUANTIZE, DequantizeLinear, 2, 3, "axis block_size output_dtype")                          \
    X(DIV, Div, 2, 2, "")                                                                          \
    X(DROPOUT, Dropout, 1, 3, "ratio seed")                                                        \
    X(DYNAMIC_QUANTIZE, DynamicQuantizeLinear, 1, 1, "")                                           \
    X(EINSUM, Einsum, 1, ANY_COUNT, "equation")                                                    \
    X(ELU, Elu, 1, 1, "*")                                                                         \
    X(EQUAL, Equal, 2, 2, "")                                                                      \
    X(ERF, Erf, 1, 1, "")                                                                          \
    X(EXP, Exp, 1, 1, "")                                                                          \
    X(EXPAND, Expand, 2, 2, "")                                                                    \
    X(EXPM1, Expm1, 1, 1, "")                                                                      \
    X(EYE_LIKE, EyeLike, 1, 1, "dtype k")                                                          \
    X(FLATTEN, Flatten, 1, 1, "axis")                                                              \
    X(FLOOR, Floor, 1, 1, "")                                                                      \
    X(GRU, GRU, 3, 6, RECURRENT_ATTRIBUTES " linear_before_reset")                                 \
    X(GATHER, Gather, 2, 2, "axis")                                                                \
    X(GATHER_ELEMENTS, GatherElements, 2, 2, "axis")                                               \
    X(GATHER_ND, GatherND, 2, 2, "batch_dims")                                                     \
    X(GELU, Gelu, 1, 1, "approximate")                                                             \
    X(GEMM, Gemm, 2, 3, "alpha beta transA transB")                                                \
    X(GLOBAL_AVERAGE_POOL, GlobalAveragePool, 1, 1, "")                                            \
    X(GLOBAL_LP_POOL, GlobalLpPool, 1, 1, "p")                                                     \
    X(GLOBAL_MAX_POOL, GlobalMaxPool, 1, 1, "")                                                    \
    X(GREATER, Greater, 2, 2, "")                                                                  \
    X(GREATER_OR_EQUAL, GreaterOrEqual, 2, 2, "")                                                  \
    X(GRID_SAMPLE, GridSample, 2, 2, "align_corners mode padding_mode")                            \
    X(GROUP_NORM, GroupNormalization, 3, 3, "epsilon num_groups stash_type")                       \
    X(HARD_SIGMOID, HardSigmoid, 1, 1, "*")                                                        \
    X(HARD_SWISH, HardSwish, 1, 1, "")                                                             \
    X(HARDMAX, Hardmax, 1, 1, "*")                                                                 \
    X(IDENTITY, Identity, 1, 1, "")                                                                \
    X(IF, If, 1, 1, "else_branch then_branch")                                                     \
    X(INSTANCE_NORM, InstanceNormalization, 3, 3, "epsilon")                                       \
    X(IS_INF, IsInf, 1, 1, "*")                                                                    \
    X(IS_NAN, IsNaN, 1, 1, "")                                                                     \
    X(LRN, LRN, 1, 1, "*")                                                                         \
    X(LSTM, LSTM, 3, 8, RECURRENT_ATTRIBUTES " input_forget")                                      \
    X(LAYER_NORM, LayerNormalization, 2, 3, NORM_ATTRIBUTES)                                       \
    X(LEAKY_RELU, LeakyRelu, 1, 1, "*")                                                            \
    X(LESS, Less, 2, 2, "")                                                                        \
    X(LESS_OR_EQUAL, LessOrEqual, 2, 2, "")                                                        \
    X(LOG, Log, 1, 1, "")                                                                          \
    X(LOG1P, Log1p, 1, 1, "")                                                                      \
    X(LOG_SOFTMAX, LogSoftmax, 1, 1, "*")                                                          \
    X(LOOP, Loop, 0, ANY_COUNT, "body")                                                            \
    X(LP_NORM, LpNormalization, 1, 1, "*")                                                         \
    X(LP_POOL, LpPool, 1, 1, POOL_ATTRIBUTES " p")                                                 \
    X(MAT_MUL, MatMul, 2, 2, "")                                                                   \
    X(MAT_MUL_INTEGER, MatMulInteger, 2, 4, "")                                                    \
    X(MAX, Max, 1, ANY_COUNT, "")                                                                  \
    X(MAX_POOL, MaxPool, 1, 1, POOL_ATTRIBUTES " storage_order")                                   \
    X(MEAN, Mean, 1, ANY_COUNT, "")                                                                \
    X(MIN, Min, 1, ANY_COUNT, "")                                                                  \
    X(MISH, Mish, 1, 1, "")                                                                        \
    X(MOD, Mod, 2, 2, "fmod")                                                                      \
    X(MUL, Mul, 2, 2, "")                                                                          \
    X(NEG, Neg, 1, 1, "")                                                                          \
    X(NON_ZERO, NonZero, 1, 1, "")                                                                 \
    X(NOT, Not, 1, 1, "")                                                                          \
    X(ONE_HOT, OneHot, 3, 3, "axis")                                                               \
    X(OR, Or, 2, 2, "")                                                                            \
    X(PRELU, PRelu, 2, 2, "")                                                                      \
    X(PAD, Pad, 1, 4, "mode pads value")                                                           \
    X(POW, Pow, 2, 2, "")                                                                          \
    X(QLINEAR_CONV, QLinearConv, 8, 9, CONV_ATTRIBUTES)                                            \
    X(QLINEAR_MAT_MUL, QLinearMatMul, 8, 8, "")                                                    \
    X(QUANTIZE, QuantizeLinear, 2, 3, "axis block_size output_dtype precision saturate")           \
    X(RMS_NORM, RMSNormalization, 2, 2, NORM_ATTRIBUTES)                                           \
    X(RNN, RNN, 3, 6, RECURRENT_ATTRIBUTES)                                                        \
    X(RANDOM_NORMAL_LIKE, RandomNormalLike, 1, 1, "*")                                             \
    X(RANDOM_UNIFORM_LIKE, RandomUniformLike, 1, 1, "*")                                           \
    X(RANGE, Range, 3, 3, "")                                                                      \
    X(RECIPROCAL, Reciprocal, 1, 1, "")                                                            \
    X(REDUCE_L1, ReduceL1, 1, 2, REDUCE_ATTRIBUTES)                                                \
    X(REDUCE_L2, ReduceL2, 1, 2, REDUCE_ATTRIBUTES)                                                \
    X(REDUCE_LOG_SUM, ReduceLogSum, 1, 2, REDUCE_ATTRIBUTES)                                       \
    X(REDUCE_LOG_SUM_EXP, ReduceLogSumExp, 1, 2, REDUCE_ATTRIBUTES)                                \
    X(REDUCE_MAX, ReduceMax, 1, 2, REDUCE_ATTRIBUTES)                                              \
    X(REDUCE_MEAN, ReduceMean, 1, 2, REDUCE_ATTRIBUTES)                                            \
    X(REDUCE_MIN, ReduceMin, 1, 2, REDUCE_ATTRIBUTES)                                              \
    X(REDUCE_PROD, ReduceProd, 1, 2, REDUCE_ATTRIBUTES)                                            \
    X(REDUCE_SUM, ReduceSum, 1, 2, REDUCE_ATTRIBUTES)                                              \
    X(REDUCE_SUM_SQUARE, ReduceSumSquare, 1, 2, REDUCE_ATTRIBUTES)                                 \
    X(RELU, Relu, 1, 1, "")                                                                        \
    X(RESHAPE, Reshape, 2, 2, "allowzero")                                                         \
    X(RESIZE, Resize, 1, 4,                                                                        \
      "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "               \
      "extrapolation_value keep_aspect_ratio_policy mode nearest_mode")                            \
    X(REVERSE_SEQUENCE, ReverseSequence, 2, 2, "batch_axis time_axis")                             \
    X(ROTARY, RotaryEmbedding, 3, 4, "interleaved num_heads rotary_embedding_dim")                 \
    X(ROUND, Round, 1, 1, "")                                                                      \
    X(STFT, STFT, 2, 4, "onesided")                                                                \
    X(SCAN, Scan, 0, ANY_COUNT,                                                                    \
      "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "               \
      "scan_output_directions")                                                                    \
    X(SCATTER, Scatter, 3, 3, "axis")                                                              \
    X(SCATTER_ELEMENTS, ScatterElements, 3, 3, "*")                                                \
    X(SCATTER_ND, ScatterND, 3, 3, "reduction")                                                    \
    X(SELU, Selu, 1, 1, "*")                                                                       \
    X(SEQUENCE_AT, SequenceAt, 2, 2, "")                                                           \
    X(SHAPE, Shape, 1, 1, "end start")                                                             \
    X(SIGMOID, Sigmoid, 1, 1, "")                                                                  \
    X(SIGN, Sign, 1, 1, "")                                                                        \
    X(SIMPLIFIED_NORM, SimplifiedLayerNormalization, 2, 2, NORM_ATTRIBUTES)                        \
    X(SIN, Sin, 1, 1, "")                                                                          \
    X(SINH, Sinh, 1, 1, "")                                                                        \
    X(SIZE, Size, 1, 1, "")                                                                        \
    X(SLICE, Slice, 1, 5, "axes ends starts")                                                      \
    X(SOFTMAX, Softmax, 1, 1, "axis")                                                              \
    X(SOFTPLUS, Softplus, 1, 1, "")                                                                \
    X(SOFTSIGN, Softsign, 1, 1, "")                                                                \
    X(SPACE_TO_DEPTH, SpaceToDepth, 1, 1, "*")                                                     \
    X(SPLIT, Split, 1, 2, "axis num_outputs split")                                                \
    X(SPLIT_TO_SEQUENCE, SplitToSequence, 1, 2, "axis keepdims")                                   \
    X(SQRT, Sqrt, 1, 1, "")                                                                        \
    X(SQUEEZE, Squeeze, 1, 2, "axes")                                                              \
    X(SUB, Sub, 2, 2, "")                                                                          \
    X(SUM, Sum, 1, ANY_COUNT, "")                                                                  \
    X(SWISH, Swish, 1, 1, "alpha")                                                                 \
    X(TAN, Tan, 1, 1, "")                                                                          \
    X(TANH, Tanh, 1, 1, "")                                                                        \
    X(TENSOR_SCATTER, TensorScatter, 2, 3, "axis mode")                                            \
    X(THRESHOLDED_RELU, ThresholdedRelu, 1, 1, "*")                                                \
    X(TILE, Tile, 2, 2, "")                                                                        \
    X(TOP_K, TopK, 1, 2, "axis k largest sorted")                                                  \
    X(TRANSPOSE, Transpose, 1, 1, "perm")                                                          \
    X(TRILU, Trilu, 1, 2, "upper")                                                                 \
    X(UNSQUEEZE, Unsqueeze, 1, 2, "axes")                                                          \
    X(UPSAMPLE, Upsample, 1, 2, "mode scales")                                                     \
    X(WHERE, Where, 3, 3, "")                                                                      \
    X(XOR, Xor, 2, 2, "")

#define MICROSOFT_OPS(X)                                                                           \
    X(MS_ATTENTION, Attention, 2, 7, "*")                                                          \
    X(MS_BIAS_GELU, BiasGelu, 2, 2, "")                                                            \
    X(MS_BIAS_SPLIT_GELU, BiasSplitGelu, 2, 2, "")                                                 \
    X(MS_DEQUANTIZE, DequantizeLinear, 2, 3, "axis")                                               \
    X(MS_DYNAMIC_QUANTIZE_MAT_MUL, DynamicQuantizeMatMul, 3, 5, "")                                \
    X(MS_EMBED_NORM, EmbedLayerNormalization, 1, 9, "epsilon mask_index_type")                     \
    X(MS_FAST_GELU, FastGelu, 1, 2, "")                                                            \
    X(MS_GELU, Gelu, 1, 1, "")                                                                     \
    X(MS_GEMM_FAST_GELU, GemmFastGelu, 2, 3, "")                                                   \
    X(MS_GROUP_NORM, GroupNorm, 3, 3, "activation channels_last epsilon groups")                   \
    X(MS_GROUP_QUERY_ATTENTION, GroupQueryAttention, 1, ANY_COUNT, "*")                            \
    X(MS_MAT_MUL_INTEGER_TO_FLOAT, MatMulIntegerToFloat, 4, 7, "")                                 \
    X(MS_MAT_MUL_N_BITS, MatMulNBits, 3, 6, "*")                                                   \
    X(MS_MULTI_HEAD_ATTENTION, MultiHeadAttention, 1, 10, "*")                                     \
    X(MS_NHWC_CONV, NhwcConv, 2, 3, CONV_ATTRIBUTES)                                               \
    X(MS_QORDERED_ATTENTION, QOrderedAttention, 14, 20, "*")                                       \
    X(MS_QORDERED_GELU, QOrderedGelu, 3, 3, "order_X order_Y")                                     \
    X(MS_QORDERED_NORM, QOrderedLayerNormalization, 3, 5, "axis epsilon order_X order_Y")          \
    X(MS_QORDERED_MAT_MUL, QOrderedMatMul, 5, 8, "order_A order_B order_Y")                        \
    X(MS_QUANTIZE, QuantizeLinear, 2, 3, "axis")                                                   \
    X(MS_QUICK_GELU, QuickGelu, 1, 1, "alpha")                                                     \
    X(MS_ROTARY, RotaryEmbedding, 4, 4, "*")                                                       \
    X(MS_SKIP_GROUP_NORM, SkipGroupNorm, 4, 5, "activation channels_last epsilon groups")          \
    X(MS_SKIP_NORM, SkipLayerNormalization, 3, 5, "epsilon")                                       \
    X(MS_SKIP_SIMPLIFIED_NORM, SkipSimplifiedLayerNormalization, 3, 4, "epsilon")

enum op {
    OP_UNKNOWN,
#define X(name, type, required, most, attributes) OP_##name,
    STANDARD_OPS(X) MICROSOFT_OPS(X)
#undef X
        OP_COUNT
};

bool domain_is_default(const char *domain);

/* A NULL domain is the default one. */
enum op op_find(const char *domain, const char *type);
const char *op_type(enum op op);
bool op_is_microsoft(enum op op);

/* How many leading inputs must be present, given how many the node lists. */
size_t op_required_inputs(enum op op, size_t listed);
bool op_takes_inputs(enum op op, size_t count);
size_t op_most_outputs(enum op op);
bool op_takes_attribute(enum op op, const char *name);

/* Whether two nodes with the same inputs and attributes always give the same result. */
bool op_is_deterministic(enum op op);
bool op_is_quantization(enum op op);

/* Whether its result has the first input's elements in their order, under other dims. */
bool op_only_reshapes(enum op op);

#endif
