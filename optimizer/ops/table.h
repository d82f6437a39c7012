/*
 * The table of operators. op.h includes it to name them and op.c to fill in each struct op_row, so
 * it has no include guard. A row gives, in this order:
 *
 *   its name in C, and its type
 *   how many inputs it needs, how many it takes at most, and how many outputs it gives at most
 *   the attributes that we know of; "*" admits any, where no pass looks into the operator and no
 *     attribute changes its shape
 *   its family of shape rules, from enum family
 *   its float16 form: NO_HALF, EITHER_WIDTH, or the letters of its inputs and outputs
 *   its traits, or 0
 *   by name, the fields that few operators have, such as .written
 *
 * A node that does not fit its row, such as one with an attribute from a future opset, is
 * OP_UNKNOWN. Each domain is sorted by type.
 *
 * NO_HALF is on purpose for quantization, random numbers, running sums and products, rounding,
 * sampling at coordinates, signal transforms and trigonometry, which need float32's precision.
 */

OP(ABS, Abs, 1, 1, 1, "", SAME, HALF("T", "T"),
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS)
OP(ACOS, Acos, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(ACOSH, Acosh, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(ADD, Add, 2, 2, 1, "", BROADCAST, HALF("T", "T"),
   TRAIT_POINTWISE | TRAIT_COMMUTES | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(AND, And, 2, 2, 1, "", BROADCAST, NO_HALF,
   TRAIT_POINTWISE | TRAIT_COMMUTES | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_BOUNDS)
OP(ARG_MAX, ArgMax, 1, 1, 1, "axis keepdims select_last_index", INDEXING, HALF("T", "-"), 0)
OP(ARG_MIN, ArgMin, 1, 1, 1, "axis keepdims select_last_index", INDEXING, HALF("T", "-"), 0)
OP(ASIN, Asin, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(ASINH, Asinh, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(ATAN, Atan, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(ATANH, Atanh, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(ATTENTION, Attention, 3, 7, 4, "*", FUSED, HALF_CONTRACTS("TTttTt-", "TTtT"), TRAIT_ATTENDS,
   .written = {COMMON, FLOATS, 0, FLOATS}, .since = 23, .bias_input = 3, .rows = ROWS_ATTENTION,
   .past_input = 4)
OP(AVERAGE_POOL, AveragePool, 1, 1, 1, POOL_ATTRIBUTES " count_include_pad", SPATIAL,
   HALF("T", "T"), 0)
OP(BATCH_NORM, BatchNormalization, 5, 5, 5, "epsilon momentum spatial training_mode", SAME,
   HALF("Tt", "Tt"), 0)
OP(BIT_SHIFT, BitShift, 2, 2, 1, "*", BROADCAST, NO_HALF, 0)
OP(BITWISE_AND, BitwiseAnd, 2, 2, 1, "", BROADCAST, NO_HALF, 0)
OP(BITWISE_NOT, BitwiseNot, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(BITWISE_OR, BitwiseOr, 2, 2, 1, "", BROADCAST, NO_HALF, 0)
OP(BITWISE_XOR, BitwiseXor, 2, 2, 1, "", BROADCAST, NO_HALF, 0)
OP(CAST, Cast, 1, 1, 1, "round_mode saturate to", RETYPED, EITHER_WIDTH,
   TRAIT_POINTWISE | TRAIT_CASTS | TRAIT_CARRIES_CACHE | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(CAST_LIKE, CastLike, 2, 2, 1, "round_mode saturate", RETYPED, NO_HALF,
   TRAIT_CASTS | TRAIT_FOLDS_REALS)
OP(CEIL, Ceil, 1, 1, 1, "", SAME, NO_HALF, TRAIT_POINTWISE | TRAIT_FOLDS_REALS | TRAIT_NEEDS_DIGITS)
OP(CELU, Celu, 1, 1, 1, "*", SAME, NO_HALF, TRAIT_POINTWISE)
OP(CLIP, Clip, 1, 3, 1, "max min", SAME, HALF("T", "T"), TRAIT_POINTWISE,
   .written = {COMMON, COMMON, COMMON, COMMON})
OP(COL2IM, Col2Im, 3, 3, 1, "dilations pads strides", SPATIAL, NO_HALF, 0)
OP(COMPRESS, Compress, 2, 2, 1, "axis", INDEXING, HALF_MOVES("T-", "T"), 0)
OP(CONCAT, Concat, 1, ANY_COUNT, 1, "axis", LAYOUT, HALF_MOVES("T", "T"), TRAIT_VARIADIC)
OP(CONSTANT, Constant, 0, 0, 1, "value value_float value_floats value_int value_ints", CONSTANT,
   EITHER_WIDTH, 0)
OP(CONSTANT_OF_SHAPE, ConstantOfShape, 1, 1, 1, "value", LAYOUT, HALF_MOVES("-", "T"), 0)
OP(CONV, Conv, 2, 3, 1, CONV_ATTRIBUTES, SPATIAL, HALF_CONTRACTS("T", "T"), 0)
OP(CONV_INTEGER, ConvInteger, 2, 4, 1, CONV_ATTRIBUTES, SPATIAL, NO_HALF, 0)
OP(CONV_TRANSPOSE, ConvTranspose, 2, 3, 1, CONV_ATTRIBUTES " output_padding output_shape", SPATIAL,
   HALF_CONTRACTS("T", "T"), 0)
OP(COS, Cos, 1, 1, 1, "", SAME, NO_HALF, TRAIT_POINTWISE | TRAIT_BOUNDED | TRAIT_NEEDS_DIGITS)
OP(COSH, Cosh, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(CUM_SUM, CumSum, 2, 2, 1, "exclusive reverse", SAME, NO_HALF, TRAIT_COUNTS)
OP(DEPTH_TO_SPACE, DepthToSpace, 1, 1, 1, "blocksize mode", SPATIAL, HALF_MOVES("T", "T"), 0)
OP(DEQUANTIZE, DequantizeLinear, 2, 3, 1, "axis block_size output_dtype", RETYPED, NO_HALF,
   TRAIT_QUANTIZES | TRAIT_CARRIES_CACHE)
OP(DIV, Div, 2, 2, 1, "", BROADCAST, HALF("T", "T"),
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS)
/* It may be in training mode. */
OP(DROPOUT, Dropout, 1, 3, 2, "ratio seed", SAME, HALF("T-", "Tt"), TRAIT_MAY_VARY)
OP(DYNAMIC_QUANTIZE, DynamicQuantizeLinear, 1, 1, 3, "", RETYPED, NO_HALF, 0)
OP(EINSUM, Einsum, 1, ANY_COUNT, 1, "equation", CONTRACTION, HALF_CONTRACTS("T", "T"),
   TRAIT_VARIADIC | TRAIT_PRODUCT)
OP(ELU, Elu, 1, 1, 1, "*", SAME, HALF("T", "T"), TRAIT_POINTWISE)
OP(EQUAL, Equal, 2, 2, 1, "", TEST, HALF("T", "-"),
   TRAIT_POINTWISE | TRAIT_COMMUTES | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(ERF, Erf, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE | TRAIT_BOUNDED,
   .written = {COMMON, COMMON, COMMON, FLOATS}, .since = 9)
/* No opset has it and no runtime loads it, but tf2onnx writes it. */
OP(ERFC, Erfc, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE | TRAIT_BOUNDED)
OP(EXP, Exp, 1, 1, 1, "", SAME, NO_HALF, TRAIT_POINTWISE | TRAIT_GROWS)
OP(EXPAND, Expand, 2, 2, 1, "", LAYOUT, HALF_MOVES("T-", "T"), TRAIT_VIEW | TRAIT_CARRIES_CACHE)
OP(EXPM1, Expm1, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(EYE_LIKE, EyeLike, 1, 1, 1, "dtype k", RETYPED, NO_HALF, 0)
OP(FLATTEN, Flatten, 1, 1, 1, "axis", LAYOUT, HALF_MOVES("T", "T"), TRAIT_RESHAPES | TRAIT_VIEW)
OP(FLOOR, Floor, 1, 1, 1, "", SAME, NO_HALF,
   TRAIT_POINTWISE | TRAIT_FOLDS_REALS | TRAIT_NEEDS_DIGITS)
OP(GRU, GRU, 3, 6, 2, RECURRENT_ATTRIBUTES " linear_before_reset", SIGNAL,
   HALF_CONTRACTS("TTTT-T", "T"), 0)
OP(GATHER, Gather, 2, 2, 1, "axis", INDEXING, HALF_MOVES("T-", "T"),
   TRAIT_VIEW | TRAIT_CARRIES_CACHE)
OP(GATHER_ELEMENTS, GatherElements, 2, 2, 1, "axis", INDEXING, HALF_MOVES("T-", "T"), 0)
OP(GATHER_ND, GatherND, 2, 2, 1, "batch_dims", INDEXING, HALF_MOVES("T-", "T"), 0)
OP(GELU, Gelu, 1, 1, 1, "approximate", SAME, HALF("T", "T"), TRAIT_POINTWISE,
   .written = {COMMON, FLOATS, COMMON, FLOATS}, .since = 20)
OP(GEMM, Gemm, 2, 3, 1, "alpha beta transA transB", CONTRACTION, HALF_CONTRACTS("T", "T"),
   TRAIT_PRODUCT, .rows = ROWS_PRODUCT)
OP(GLOBAL_AVERAGE_POOL, GlobalAveragePool, 1, 1, 1, "", SPATIAL, HALF("T", "T"), 0)
OP(GLOBAL_LP_POOL, GlobalLpPool, 1, 1, 1, "p", SPATIAL, NO_HALF, 0)
OP(GLOBAL_MAX_POOL, GlobalMaxPool, 1, 1, 1, "", SPATIAL, HALF("T", "T"), 0)
OP(GREATER, Greater, 2, 2, 1, "", TEST, HALF("T", "-"),
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(GREATER_OR_EQUAL, GreaterOrEqual, 2, 2, 1, "", TEST, HALF("T", "-"),
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(GRID_SAMPLE, GridSample, 2, 2, 1, "align_corners mode padding_mode", SPATIAL, NO_HALF, 0)
OP(GROUP_NORM, GroupNormalization, 3, 3, 1, "epsilon num_groups stash_type", SAME, HALF("T", "T"),
   TRAIT_BOUNDED)
OP(HARD_SIGMOID, HardSigmoid, 1, 1, 1, "*", SAME, HALF("T", "T"), TRAIT_POINTWISE | TRAIT_BOUNDED,
   .written = {COMMON, COMMON, COMMON, COMMON})
OP(HARD_SWISH, HardSwish, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE,
   .written = {COMMON, COMMON, COMMON, COMMON}, .since = 14)
OP(HARDMAX, Hardmax, 1, 1, 1, "*", SAME, NO_HALF, 0)
OP(IDENTITY, Identity, 1, 1, 1, "", SAME, HALF_MOVES("T", "T"),
   TRAIT_POINTWISE | TRAIT_VIEW | TRAIT_CARRIES_CACHE)
OP(IF, If, 1, 1, ANY_COUNT, "else_branch then_branch", CONTROL, NO_HALF, TRAIT_MAY_VARY)
OP(INSTANCE_NORM, InstanceNormalization, 3, 3, 1, "epsilon", SAME, HALF("T", "T"), TRAIT_BOUNDED,
   .written = {COMMON, COMMON, COMMON, COMMON})
OP(IS_INF, IsInf, 1, 1, 1, "*", TEST, NO_HALF, TRAIT_POINTWISE)
OP(IS_NAN, IsNaN, 1, 1, 1, "", TEST, HALF("T", "-"), TRAIT_POINTWISE)
OP(LRN, LRN, 1, 1, 1, "*", SAME, HALF("T", "T"), 0)
OP(LSTM, LSTM, 3, 8, 3, RECURRENT_ATTRIBUTES " input_forget", SIGNAL, HALF_CONTRACTS("TTTT-T", "T"),
   0)
OP(LAYER_NORM, LayerNormalization, 2, 3, 3, NORM_ATTRIBUTES, SAME, HALF("T", "T-"),
   TRAIT_BOUNDED | TRAIT_PREDATES_STANDARD, .written = {COMMON, FLOATS, COMMON, FLOATS},
   .since = 17, .rows = ROWS_OF_ONE)
OP(LEAKY_RELU, LeakyRelu, 1, 1, 1, "*", SAME, HALF("T", "T"), TRAIT_POINTWISE)
OP(LESS, Less, 2, 2, 1, "", TEST, HALF("T", "-"),
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(LESS_OR_EQUAL, LessOrEqual, 2, 2, 1, "", TEST, HALF("T", "-"),
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(LOG, Log, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE)
OP(LOG1P, Log1p, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(LOG_SOFTMAX, LogSoftmax, 1, 1, 1, "*", SAME, HALF("T", "T"), 0, .rows = ROWS_OF_ONE)
OP(LOOP, Loop, 0, ANY_COUNT, ANY_COUNT, "body", CONTROL, NO_HALF, TRAIT_MAY_VARY)
OP(LP_NORM, LpNormalization, 1, 1, 1, "*", SAME, NO_HALF, TRAIT_BOUNDED, .rows = ROWS_OF_ONE)
OP(LP_POOL, LpPool, 1, 1, 1, POOL_ATTRIBUTES " p", SPATIAL, NO_HALF, 0)
OP(MAT_MUL, MatMul, 2, 2, 1, "", CONTRACTION, HALF_CONTRACTS("T", "T"), TRAIT_PRODUCT,
   .rows = ROWS_PRODUCT)
OP(MAT_MUL_INTEGER, MatMulInteger, 2, 4, 1, "", CONTRACTION, NO_HALF, TRAIT_INTEGER_PRODUCT,
   .rows = ROWS_PRODUCT)
OP(MAX, Max, 1, ANY_COUNT, 1, "", BROADCAST, HALF("T", "T"),
   TRAIT_VARIADIC | TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(MAX_POOL, MaxPool, 1, 1, 2, POOL_ATTRIBUTES " storage_order", SPATIAL, HALF("T-", "T-"), 0)
OP(MEAN, Mean, 1, ANY_COUNT, 1, "", BROADCAST, HALF("T", "T"), TRAIT_VARIADIC | TRAIT_POINTWISE)
OP(MIN, Min, 1, ANY_COUNT, 1, "", BROADCAST, HALF("T", "T"),
   TRAIT_VARIADIC | TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(MISH, Mish, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE)
OP(MOD, Mod, 2, 2, 1, "fmod", BROADCAST, NO_HALF,
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_NEEDS_DIGITS)
OP(MUL, Mul, 2, 2, 1, "", BROADCAST, HALF("T", "T"),
   TRAIT_POINTWISE | TRAIT_COMMUTES | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(NEG, Neg, 1, 1, 1, "", SAME, HALF("T", "T"),
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(NON_ZERO, NonZero, 1, 1, 1, "", INDEXING, NO_HALF, 0)
OP(NOT, Not, 1, 1, 1, "", SAME, NO_HALF,
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_BOUNDS)
OP(ONE_HOT, OneHot, 3, 3, 1, "axis", INDEXING, NO_HALF, 0)
OP(OR, Or, 2, 2, 1, "", BROADCAST, NO_HALF,
   TRAIT_POINTWISE | TRAIT_COMMUTES | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_BOUNDS)
OP(PRELU, PRelu, 2, 2, 1, "", BROADCAST, HALF("T", "T"), 0)
OP(PAD, Pad, 1, 4, 1, "mode pads value", LAYOUT, HALF_MOVES("T-T-", "T"), 0)
OP(POW, Pow, 2, 2, 1, "", RETYPED, HALF("Tt", "T"), TRAIT_POINTWISE | TRAIT_FOLDS_REALS)
OP(QLINEAR_CONV, QLinearConv, 8, 9, 1, CONV_ATTRIBUTES, SPATIAL, NO_HALF, 0)
OP(QLINEAR_MAT_MUL, QLinearMatMul, 8, 8, 1, "", CONTRACTION, NO_HALF, TRAIT_INTEGER_PRODUCT,
   .rows = ROWS_PRODUCT)
OP(QUANTIZE, QuantizeLinear, 2, 3, 1, "axis block_size output_dtype precision saturate", RETYPED,
   NO_HALF, TRAIT_QUANTIZES)
OP(RMS_NORM, RMSNormalization, 2, 2, 1, NORM_ATTRIBUTES, RETYPED, HALF("tT", "T-"), TRAIT_BOUNDED,
   .written = {COMMON, FLOATS, 0, FLOATS}, .since = 23, .rows = ROWS_OF_ONE)
OP(RNN, RNN, 3, 6, 2, RECURRENT_ATTRIBUTES, SIGNAL, HALF_CONTRACTS("TTTT-T", "T"), 0)
OP(RANDOM_NORMAL_LIKE, RandomNormalLike, 1, 1, 1, "*", RETYPED, NO_HALF, TRAIT_MAY_VARY)
OP(RANDOM_UNIFORM_LIKE, RandomUniformLike, 1, 1, 1, "*", RETYPED, NO_HALF, TRAIT_MAY_VARY)
OP(RANGE, Range, 3, 3, 1, "", INDEXING, NO_HALF, TRAIT_NEEDS_DIGITS | TRAIT_COUNTS)
OP(RECIPROCAL, Reciprocal, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE | TRAIT_FOLDS_REALS)
OP(REDUCE_L1, ReduceL1, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, NO_HALF, TRAIT_GROWS)
OP(REDUCE_L2, ReduceL2, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, NO_HALF, TRAIT_GROWS)
OP(REDUCE_LOG_SUM, ReduceLogSum, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, NO_HALF, 0)
OP(REDUCE_LOG_SUM_EXP, ReduceLogSumExp, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, NO_HALF, 0)
OP(REDUCE_MAX, ReduceMax, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, HALF("T-", "T"), 0)
OP(REDUCE_MEAN, ReduceMean, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, HALF("T-", "T"), 0)
OP(REDUCE_MIN, ReduceMin, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, HALF("T-", "T"), 0)
OP(REDUCE_PROD, ReduceProd, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, NO_HALF, TRAIT_GROWS)
OP(REDUCE_SUM, ReduceSum, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, HALF("T-", "T"), 0)
OP(REDUCE_SUM_SQUARE, ReduceSumSquare, 1, 2, 1, REDUCE_ATTRIBUTES, REDUCTION, NO_HALF, TRAIT_GROWS)
OP(RELU, Relu, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE)
OP(RESHAPE, Reshape, 2, 2, 1, "allowzero", LAYOUT, HALF_MOVES("T-", "T"),
   TRAIT_RESHAPES | TRAIT_VIEW | TRAIT_CARRIES_CACHE | TRAIT_REQUANTIZED)
OP(RESIZE, Resize, 1, 4, 1,
   "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
   "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
   SPATIAL, HALF("T-", "T"), 0)
OP(REVERSE_SEQUENCE, ReverseSequence, 2, 2, 1, "batch_axis time_axis", SAME, HALF_MOVES("T-", "T"),
   0)
OP(ROTARY, RotaryEmbedding, 3, 4, 1, "interleaved num_heads rotary_embedding_dim", SAME,
   HALF("TTT-", "T"), 0, .written = {COMMON, FLOATS, 0, FLOATS}, .since = 23, .rows = ROWS_PLACED)
OP(ROUND, Round, 1, 1, 1, "", SAME, NO_HALF, TRAIT_POINTWISE | TRAIT_NEEDS_DIGITS)
OP(STFT, STFT, 2, 4, 1, "onesided", SIGNAL, NO_HALF, 0)
OP(SCAN, Scan, 0, ANY_COUNT, ANY_COUNT,
   "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
   "scan_output_directions",
   CONTROL, NO_HALF, TRAIT_VARIADIC | TRAIT_MAY_VARY)
OP(SCATTER, Scatter, 3, 3, 1, "axis", SAME, HALF_MOVES("T-T-", "T"), 0)
OP(SCATTER_ELEMENTS, ScatterElements, 3, 3, 1, "*", SAME, HALF_MOVES("T-T-", "T"), 0)
OP(SCATTER_ND, ScatterND, 3, 3, 1, "reduction", SAME, HALF_MOVES("T-T-", "T"), 0)
OP(SELU, Selu, 1, 1, 1, "*", SAME, HALF("T", "T"), TRAIT_POINTWISE)
OP(SEQUENCE_AT, SequenceAt, 2, 2, 1, "", INDEXING, NO_HALF, 0)
OP(SHAPE, Shape, 1, 1, 1, "end start", INDEXING, EITHER_WIDTH, TRAIT_MEASURES)
OP(SIGMOID, Sigmoid, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE | TRAIT_BOUNDED)
OP(SIGN, Sign, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE | TRAIT_BOUNDED)
/* ONNX Runtime keeps it in the default domain. */
OP(SIMPLIFIED_NORM, SimplifiedLayerNormalization, 2, 2, 2, NORM_ATTRIBUTES, RETYPED,
   HALF("tT", "T-"), TRAIT_NONSTANDARD | TRAIT_BOUNDED, .written = {COMMON, FLOATS, COMMON, 0},
   .rows = ROWS_OF_ONE)
OP(SIN, Sin, 1, 1, 1, "", SAME, NO_HALF, TRAIT_POINTWISE | TRAIT_BOUNDED | TRAIT_NEEDS_DIGITS)
OP(SINH, Sinh, 1, 1, 1, "", SAME, NO_HALF, 0)
OP(SIZE, Size, 1, 1, 1, "", INDEXING, EITHER_WIDTH, TRAIT_MEASURES)
OP(SLICE, Slice, 1, 5, 1, "axes ends starts", LAYOUT, HALF_MOVES("T-", "T"),
   TRAIT_VIEW | TRAIT_CARRIES_CACHE | TRAIT_REQUANTIZED)
OP(SOFTMAX, Softmax, 1, 1, 1, "axis", SAME, HALF("T", "T"), TRAIT_BOUNDED, .rows = ROWS_OF_ONE)
OP(SOFTPLUS, Softplus, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE)
OP(SOFTSIGN, Softsign, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE | TRAIT_BOUNDED)
OP(SPACE_TO_DEPTH, SpaceToDepth, 1, 1, 1, "*", SPATIAL, HALF_MOVES("T", "T"), 0)
OP(SPLIT, Split, 1, 2, ANY_COUNT, "axis num_outputs split", LAYOUT, HALF_MOVES("T-", "T"),
   TRAIT_VIEW | TRAIT_CARRIES_CACHE)
/* SequenceAt's rule looks back at it. */
OP(SPLIT_TO_SEQUENCE, SplitToSequence, 1, 2, 1, "axis keepdims", OPAQUE, NO_HALF, 0)
OP(SQRT, Sqrt, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE | TRAIT_FOLDS_REALS)
OP(SQUEEZE, Squeeze, 1, 2, 1, "axes", LAYOUT, HALF_MOVES("T-", "T"),
   TRAIT_RESHAPES | TRAIT_VIEW | TRAIT_CARRIES_CACHE | TRAIT_REQUANTIZED)
OP(SUB, Sub, 2, 2, 1, "", BROADCAST, HALF("T", "T"),
   TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS | TRAIT_FOLDS_REALS | TRAIT_FOLDS_BOUNDS)
OP(SUM, Sum, 1, ANY_COUNT, 1, "", BROADCAST, HALF("T", "T"), TRAIT_VARIADIC | TRAIT_POINTWISE)
OP(SWISH, Swish, 1, 1, 1, "alpha", SAME, HALF("T", "T"), TRAIT_POINTWISE)
OP(TAN, Tan, 1, 1, 1, "", SAME, NO_HALF, TRAIT_NEEDS_DIGITS)
OP(TANH, Tanh, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE | TRAIT_BOUNDED)
OP(TENSOR_SCATTER, TensorScatter, 2, 3, 1, "axis mode", SAME, HALF_MOVES("TT-", "T"), 0)
OP(THRESHOLDED_RELU, ThresholdedRelu, 1, 1, 1, "*", SAME, HALF("T", "T"), TRAIT_POINTWISE)
OP(TILE, Tile, 2, 2, 1, "", LAYOUT, HALF_MOVES("T-", "T"), TRAIT_VIEW)
OP(TOP_K, TopK, 1, 2, 2, "axis k largest sorted", INDEXING, HALF("T-", "T-"), 0)
OP(TRANSPOSE, Transpose, 1, 1, 1, "perm", LAYOUT, HALF_MOVES("T", "T"),
   TRAIT_VIEW | TRAIT_CARRIES_CACHE | TRAIT_REQUANTIZED)
OP(TRILU, Trilu, 1, 2, 1, "upper", SAME, HALF_MOVES("T-", "T"), 0)
OP(UNSQUEEZE, Unsqueeze, 1, 2, 1, "axes", LAYOUT, HALF_MOVES("T-", "T"),
   TRAIT_RESHAPES | TRAIT_VIEW | TRAIT_CARRIES_CACHE | TRAIT_REQUANTIZED)
OP(UPSAMPLE, Upsample, 1, 2, 1, "mode scales", SPATIAL, HALF("T-", "T"), 0)
OP(WHERE, Where, 3, 3, 1, "", RETYPED, HALF_MOVES("-T", "T"), TRAIT_POINTWISE)
OP(XOR, Xor, 2, 2, 1, "", BROADCAST, NO_HALF, TRAIT_POINTWISE | TRAIT_FOLDS_INTEGERS)

/* com.microsoft */
OP(MS_ATTENTION, Attention, 2, 7, 2, "*", FUSED, HALF_CONTRACTS("TTT-TT-", "T"), TRAIT_ATTENDS,
   .written = {COMMON, COMMON, COMMON, 0}, .key_mask_input = 3, .bias_input = 5,
   .rows = ROWS_ATTENTION, .past_input = 4)
OP(MS_BIAS_GELU, BiasGelu, 2, 2, 1, "", SAME, HALF("T", "T"), 0,
   .written = {COMMON, FLOATS, COMMON, 0}, .rows = ROWS_OF_ONE)
OP(MS_BIAS_SPLIT_GELU, BiasSplitGelu, 2, 2, 1, "", FUSED, HALF("T", "T"), 0,
   .written = {0, COMMON, 0, 0}, .rows = ROWS_OF_ONE)
OP(MS_DEQUANTIZE, DequantizeLinear, 2, 3, 1, "axis", RETYPED, NO_HALF, TRAIT_QUANTIZES)
OP(MS_DYNAMIC_QUANTIZE_MAT_MUL, DynamicQuantizeMatMul, 3, 5, 1, "", CONTRACTION, NO_HALF,
   TRAIT_INTEGER_PRODUCT)
OP(MS_EMBED_NORM, EmbedLayerNormalization, 1, 9, 3, "epsilon mask_index_type", FUSED,
   HALF("--TTTTT-", "T-T"), TRAIT_BOUNDED, .written = {F32, COMMON, COMMON, 0})
OP(MS_FAST_GELU, FastGelu, 1, 2, 1, "", SAME, HALF("T", "T"), 0,
   .written = {COMMON, FLOATS, COMMON, 0}, .rows = ROWS_OF_ONE)
OP(MS_GELU, Gelu, 1, 1, 1, "", SAME, HALF("T", "T"), TRAIT_POINTWISE,
   .written = {COMMON, FLOATS, COMMON, 0})
OP(MS_GEMM_FAST_GELU, GemmFastGelu, 2, 3, 1, "", CONTRACTION, HALF_CONTRACTS("T", "T"), 0,
   .written = {0, 0, FLOATS, 0}, .rows = ROWS_PRODUCT)
OP(MS_GROUP_NORM, GroupNorm, 3, 3, 1, "activation channels_last epsilon groups", SAME,
   HALF("T--T", "T"), TRAIT_BOUNDED, .written = {0, COMMON, 0, 0})
/* Not every build for ROCm has it. */
OP(MS_GROUP_QUERY_ATTENTION, GroupQueryAttention, 1, ANY_COUNT, 4, "*", FUSED,
   HALF_CONTRACTS("TTTtt--TT-TT-", "TttT"), TRAIT_ATTENDS, .written = {COMMON, F16 | BF16, 0, 0},
   .bias_input = 10)
OP(MS_MAT_MUL_INTEGER_TO_FLOAT, MatMulIntegerToFloat, 4, 7, 1, "", CONTRACTION, NO_HALF,
   TRAIT_INTEGER_PRODUCT, .written = {F32, 0, 0, 0}, .rows = ROWS_PRODUCT)
OP(MS_MAT_MUL_N_BITS, MatMulNBits, 3, 6, 1, "*", CONTRACTION, HALF_CONTRACTS("T-Tt-T", "T"), 0,
   .written = {F32, COMMON, 0, 0}, .rows = ROWS_PRODUCT)
/* On ROCm it throws unless tuning is on. */
OP(MS_MULTI_HEAD_ATTENTION, MultiHeadAttention, 1, 10, 4, "*", FUSED,
   HALF_CONTRACTS("TTTT-TTT-", "T"), TRAIT_ATTENDS, .written = {COMMON, COMMON, 0, 0},
   .key_mask_input = 4, .bias_input = 5, .rows = ROWS_ATTENTION, .past_input = 6)
OP(MS_NHWC_CONV, NhwcConv, 2, 3, 1, CONV_ATTRIBUTES, SPATIAL, HALF_CONTRACTS("T", "T"), 0,
   .written = {0, COMMON, 0, 0})
OP(MS_QORDERED_ATTENTION, QOrderedAttention, 14, 20, 1, "*", CONTRACTION, NO_HALF, 0,
   .written = {0, I8, 0, 0})
OP(MS_QORDERED_GELU, QOrderedGelu, 3, 3, 1, "order_X order_Y", SAME, NO_HALF, 0,
   .written = {0, I8, 0, 0})
OP(MS_QORDERED_NORM, QOrderedLayerNormalization, 3, 5, 1, "axis epsilon order_X order_Y", SAME,
   NO_HALF, 0, .written = {0, I8, 0, 0})
OP(MS_QORDERED_MAT_MUL, QOrderedMatMul, 5, 8, 1, "order_A order_B order_Y", CONTRACTION, NO_HALF, 0,
   .written = {0, I8, 0, 0})
OP(MS_QUANTIZE, QuantizeLinear, 2, 3, 1, "axis", RETYPED, NO_HALF, TRAIT_QUANTIZES)
OP(MS_QUICK_GELU, QuickGelu, 1, 1, 1, "alpha", SAME, HALF("T", "T"), TRAIT_POINTWISE,
   .written = {COMMON, FLOATS, COMMON, 0})
OP(MS_ROTARY, RotaryEmbedding, 4, 4, 1, "*", SAME, HALF("T-T", "T"), 0,
   .written = {COMMON, FLOATS, COMMON, 0}, .rows = ROWS_PLACED)
OP(MS_SKIP_GROUP_NORM, SkipGroupNorm, 4, 5, 2, "activation channels_last epsilon groups", FUSED,
   HALF("T--T", "T"), TRAIT_BOUNDED, .written = {0, COMMON, 0, 0})
OP(MS_SKIP_NORM, SkipLayerNormalization, 3, 5, 4, "epsilon", FUSED, HALF("T", "T--T"),
   TRAIT_BOUNDED, .written = {COMMON, FLOATS, COMMON, 0}, .rows = ROWS_OF_TWO)
OP(MS_SKIP_SIMPLIFIED_NORM, SkipSimplifiedLayerNormalization, 3, 4, 4, "epsilon", FUSED,
   HALF("T", "T--T"), TRAIT_BOUNDED, .written = {COMMON, FLOATS, COMMON, 0}, .rows = ROWS_OF_TWO)
