/* Numbers at the edges, and the tensors, declarations and attributes that hold them. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "optimizer/base/dtype.h"
#include "tests/fuzz/mutation.h"

#define MOST_ELEMENTS 4096

static int64_t any_int(struct mutation *m)
{
    static const int64_t edges[] = {INT64_MIN,
                                    INT64_MIN + 1,
                                    INT32_MIN,
                                    -65536,
                                    -9,
                                    7,
                                    8,
                                    9,
                                    16,
                                    32,
                                    64,
                                    255,
                                    65536,
                                    INT32_MAX,
                                    INT64_C(1) << 31,
                                    INT64_C(1) << 32,
                                    INT64_C(1) << 62,
                                    INT64_MAX - 1,
                                    INT64_MAX};
    return one_in(m, 4) ? ANY_OF(m, edges) : (int64_t)below(m, 8) - 3 + one_in(m, 2);
}

static float any_float(struct mutation *m)
{
    static const float edges[] = {0,      -0.0F,   1,        -1,       0.5F,      2,
                                  3,      1e-5F,   -1e4F,    65520,    1e19F,     -1e19F,
                                  1e-45F, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};
    return ANY_OF(m, edges);
}

static int32_t any_dtype(struct mutation *m)
{
    static const int32_t common[] = {DTYPE_F32, DTYPE_F32, DTYPE_F16,  DTYPE_I64,
                                     DTYPE_I64, DTYPE_I32, DTYPE_BOOL, DTYPE_I8};
    return one_in(m, 4) ? (int32_t)below(m, 30) : ANY_OF(m, common);
}

static size_t any_rank(struct mutation *m)
{
    return below(m, one_in(m, 12) ? 40 : 5);
}

static size_t element_bits(const Onnx__TensorProto *tensor)
{
    bool known = tensor->data_type >= 0 && tensor->data_type < DTYPE_COUNT;
    return known ? dtype_bits((enum dtype)tensor->data_type) : 0;
}

/* A zero lets the other dims be huge. SIZE_MAX if there would be too many. */
static size_t element_count(const Onnx__TensorProto *tensor)
{
    size_t count = 1;
    for (size_t i = 0; i < tensor->n_dims; i++)
        if (!tensor->dims[i])
            return 0;
    for (size_t i = 0; i < tensor->n_dims; i++)
        if (__builtin_mul_overflow(count, tensor->dims[i], &count) || count > MOST_ELEMENTS)
            return SIZE_MAX;
    return count;
}

static void change_element(struct mutation *m, Onnx__TensorProto *tensor, size_t index)
{
    size_t width = (element_bits(tensor) + 7) / 8;
    int64_t whole = any_int(m);
    float single = any_float(m);
    double wide = single;
    uint16_t halves[] = {0, 0x3c00, 0xbc00, 0x3800, 0x7bff, 0xfbff, 0x7c00, 0xfc00, 0x7e00, 1};
    const void *source = tensor->data_type == DTYPE_F32   ? (void *)&single
                         : tensor->data_type == DTYPE_F64 ? (void *)&wide
                         : tensor->data_type == DTYPE_F16 ? (void *)&ANY_OF(m, halves)
                                                          : &whole;
    if (width && width <= sizeof whole && tensor->raw_data.len >= width)
        memcpy(tensor->raw_data.data + index % (tensor->raw_data.len / width) * width, source,
               width);
    if (tensor->n_float_data)
        tensor->float_data[index % tensor->n_float_data] = single;
    if (tensor->n_double_data)
        tensor->double_data[index % tensor->n_double_data] = wide;
    if (tensor->n_int64_data)
        tensor->int64_data[index % tensor->n_int64_data] = whole;
    if (tensor->n_int32_data)
        tensor->int32_data[index % tensor->n_int32_data] = (int32_t)whole;
}

/* Gives the tensor as many elements as its dims say, by repeating those that it has. */
static void refill(struct mutation *m, Onnx__TensorProto *tensor)
{
    size_t count = element_count(tensor);
    if (count == SIZE_MAX)
        return;
    text old =
        tensor->n_float_data   ? (text){tensor->n_float_data * 4, (uint8_t *)tensor->float_data}
        : tensor->n_int64_data ? (text){tensor->n_int64_data * 8, (uint8_t *)tensor->int64_data}
                               : tensor->raw_data;
    size_t size = (count * element_bits(tensor) + 7) / 8;
    tensor->raw_data = (text){size, arena_alloc(m->arena, size, 1)};
    tensor->has_raw_data = true;
    tensor->n_float_data = tensor->n_double_data = tensor->n_int32_data = tensor->n_int64_data = 0;
    for (size_t i = 0; i < size && old.len; i++)
        tensor->raw_data.data[i] = old.data[i % old.len];
    for (size_t i = 0; i < count && !old.len; i++)
        change_element(m, tensor, i);
}

Onnx__TensorProto *any_tensor(struct mutation *m, text name)
{
    Onnx__TensorProto *tensor = new_message(m, &onnx__tensor_proto__descriptor);
    tensor->name = name;
    tensor->has_name = tensor->has_data_type = true;
    /* Most constant operands are a few axes or sizes. */
    bool is_list = one_in(m, 2);
    tensor->data_type = is_list ? DTYPE_I64 : any_dtype(m);
    for (size_t rank = is_list ? 1 : below(m, 4); rank; rank--)
        APPEND(m, tensor, dims, one_in(m, 3) ? 1 : (int64_t)below(m, 5));
    refill(m, tensor);
    return tensor;
}

static void add_entry(struct mutation *m, Onnx__TensorProto *tensor, const char *key,
                      const char *value)
{
    Onnx__StringStringEntryProto *entry =
        new_message(m, &onnx__string_string_entry_proto__descriptor);
    entry->key = text_of(key);
    entry->value = text_of(value);
    entry->has_key = entry->has_value = true;
    APPEND(m, tensor, external_data, entry);
}

static void move_outside(struct mutation *m, Onnx__TensorProto *tensor)
{
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->has_raw_data = false;
    tensor->n_float_data = tensor->n_double_data = tensor->n_int32_data = tensor->n_int64_data = 0;
    add_entry(m, tensor, "location", one_in(m, 2) ? "data" : "absent");
    add_entry(m, tensor, "offset", arena_printf(m->arena, "%jd", (intmax_t)any_int(m)));
}

void change_tensor(struct mutation *m)
{
    Onnx__TensorProto *tensor = ANY_ITEM(m, m->tensors);
    size_t lot = below(m, 16), at = below(m, tensor->n_dims);
    if (lot < 7) {
        change_element(m, tensor, below(m, MOST_ELEMENTS));
        return;
    }
    if (lot < 8) {
        move_outside(m, tensor);
        return;
    }
    if (lot < 10)
        tensor->data_type = any_dtype(m);
    else if (lot < 12)
        INSERT(m, tensor, dims, at, one_in(m, 2) ? 1 : (int64_t)below(m, 4));
    else if (lot < 13)
        DROP_ANY(m, tensor, dims);
    else if (tensor->n_dims)
        tensor->dims[at] = one_in(m, 2) ? (int64_t)below(m, 3) : any_int(m);
    if (!tensor->n_external_data)
        refill(m, tensor);
}

static Onnx__TensorShapeProto__Dimension *any_dim(struct mutation *m)
{
    static const char *const symbols[] = {"B", "S", "N", "P", "P + S", "2*S", ""};
    Onnx__TensorShapeProto__Dimension *dim =
        new_message(m, &onnx__tensor_shape_proto__dimension__descriptor);
    size_t lot = below(m, 8);
    if (lot < 5) {
        dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dim->dim_value = lot < 3 ? (int64_t)below(m, 5) : any_int(m);
    } else if (lot < 7) {
        dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        dim->dim_param = text_of(ANY_OF(m, symbols));
    }
    return dim;
}

static Onnx__TensorShapeProto *any_shape(struct mutation *m)
{
    Onnx__TensorShapeProto *shape = new_message(m, &onnx__tensor_shape_proto__descriptor);
    for (size_t rank = any_rank(m); rank; rank--)
        APPEND(m, shape, dim, any_dim(m));
    return one_in(m, 6) ? NULL : shape;
}

Onnx__ValueInfoProto *any_declaration(struct mutation *m, text name)
{
    Onnx__TypeProto__Tensor *tensor = new_message(m, &onnx__type_proto__tensor__descriptor);
    tensor->has_elem_type = true;
    tensor->elem_type = any_dtype(m);
    tensor->shape = any_shape(m);
    Onnx__ValueInfoProto *declaration = new_message(m, &onnx__value_info_proto__descriptor);
    declaration->has_name = true;
    declaration->name = name;
    declaration->type = new_message(m, &onnx__type_proto__descriptor);
    declaration->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    declaration->type->tensor_type = tensor;
    return declaration;
}

void change_declaration(struct mutation *m)
{
    Onnx__ValueInfoProto *declaration = ANY_ITEM(m, m->declarations);
    const Onnx__TypeProto *type = declaration->type;
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) {
        *declaration = *any_declaration(m, declaration->name);
        return;
    }
    Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    size_t lot = below(m, 10), at = shape ? below(m, shape->n_dim) : 0;
    if (lot < 1)
        type->tensor_type->elem_type = any_dtype(m);
    else if (lot < 2 || !shape)
        type->tensor_type->shape = any_shape(m);
    else if (lot < 3 || !shape->n_dim)
        INSERT(m, shape, dim, at, any_dim(m));
    else if (lot < 4)
        DROP_ANY(m, shape, dim);
    else
        shape->dim[at] = any_dim(m);
}

static text any_word(struct mutation *m)
{
    static const char *const words[] = {
        "",           "NOTSET",    "SAME_UPPER",  "SAME_LOWER",      "VALID",   "constant",
        "reflect",    "tanh",      "none",        "linear",          "nearest", "bidirectional",
        "not_larger", "ij,jk->ik", "...ij,...jk", "bhid,bhjd->bhij", "ii->i",   "a...,->...a",
        "->"};
    return text_of(ANY_OF(m, words));
}

/* The type that operators expect, going by the attribute's name. */
static Onnx__AttributeProto__AttributeType usual_type(struct mutation *m, text name)
{
    const char *word = arena_printf(m->arena, " %s ", arena_text(m->arena, name.data, name.len));
    if (strstr(" axes dilations ends kernel_shape output_padding output_shape pads perm split "
               "starts strides value_ints ",
               word))
        return ATTRIBUTE_TYPE(INTS);
    if (strstr(" alpha beta epsilon max min scale value_float ", word))
        return ATTRIBUTE_TYPE(FLOAT);
    if (strstr(" approximate auto_pad direction equation keep_aspect_ratio_policy mode ", word))
        return ATTRIBUTE_TYPE(STRING);
    if (strstr(" scales value_floats ", word))
        return ATTRIBUTE_TYPE(FLOATS);
    return strcmp(word, " value ") ? ATTRIBUTE_TYPE(INT) : ATTRIBUTE_TYPE(TENSOR);
}

Onnx__AttributeProto *any_attribute(struct mutation *m, text name)
{
    Onnx__AttributeProto *attribute = new_message(m, &onnx__attribute_proto__descriptor);
    attribute->name = name;
    attribute->has_name = attribute->has_type = true;
    attribute->type = one_in(m, 10) ? (unsigned)below(m, 15) : usual_type(m, name);
    attribute->has_i = attribute->type == ATTRIBUTE_TYPE(INT);
    attribute->i = one_in(m, 4) ? any_dtype(m) : any_int(m);
    attribute->has_f = attribute->type == ATTRIBUTE_TYPE(FLOAT);
    attribute->f = any_float(m);
    attribute->has_s = attribute->type == ATTRIBUTE_TYPE(STRING);
    attribute->s = any_word(m);
    if (attribute->type == ATTRIBUTE_TYPE(TENSOR) && !one_in(m, 10))
        attribute->t = any_tensor(m, text_of(""));
    for (size_t count = any_rank(m); count; count--) {
        if (attribute->type == ATTRIBUTE_TYPE(INTS))
            APPEND(m, attribute, ints, any_int(m));
        else if (attribute->type == ATTRIBUTE_TYPE(FLOATS))
            APPEND(m, attribute, floats, any_float(m));
    }
    return attribute;
}

void change_attribute(struct mutation *m)
{
    Onnx__AttributeProto *attribute = ANY_ITEM(m, m->attributes);
    size_t lot = below(m, 8), at = below(m, attribute->n_ints);
    if (attribute->n_ints && lot < 3) {
        attribute->ints[at] = any_int(m);
    } else if (attribute->n_ints && lot < 5) {
        int64_t first = attribute->ints[0];
        attribute->ints[0] = attribute->ints[at];
        attribute->ints[at] = first;
    } else if (attribute->n_ints && lot < 6) {
        INSERT(m, attribute, ints, at, any_int(m));
    } else if (attribute->n_ints && lot < 7) {
        DROP_ANY(m, attribute, ints);
    } else if (attribute->s.len && lot < 4) {
        size_t place = below(m, attribute->s.len);
        attribute->s =
            (text){attribute->s.len, arena_copy(m->arena, attribute->s.data, attribute->s.len, 1)};
        attribute->s.data[place] = (uint8_t)ANY_OF(m, "abdhijk.,-> Z");
    } else {
        *attribute = *any_attribute(m, attribute->name);
    }
}
