/* Reads the whole declared type of an input or output. The passes need only part of it. */
#include "onnx.pb-c.h"
#include "optimizer/io/reader.h"

static const char *element_name(int32_t code)
{
    return dtype_name(dtype_from_code(code));
}

/* read_declaration() has bounded the depth. */
static const char *type_name(struct arena *arena, const Onnx__TypeProto *type)
{
    switch (type ? type->value_case : ONNX__TYPE_PROTO__VALUE__NOT_SET) {
    case ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE:
        return element_name(type->tensor_type->elem_type);
    case ONNX__TYPE_PROTO__VALUE_SPARSE_TENSOR_TYPE:
        return arena_printf(arena, "sparse<%s>", element_name(type->sparse_tensor_type->elem_type));
    case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE:
        return arena_printf(arena, "sequence<%s>",
                            type_name(arena, type->sequence_type->elem_type));
    case ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE:
        return arena_printf(arena, "optional<%s>",
                            type_name(arena, type->optional_type->elem_type));
    case ONNX__TYPE_PROTO__VALUE_MAP_TYPE:
        return arena_printf(arena, "map<%s,%s>", element_name(type->map_type->key_type),
                            type_name(arena, type->map_type->value_type));
    case ONNX__TYPE_PROTO__VALUE_OPAQUE_TYPE:
        return "opaque";
    default:
        return dtype_name(DTYPE_UNKNOWN);
    }
}

static const Onnx__TensorShapeProto *shape_of(const Onnx__TypeProto *type)
{
    if (type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return type->tensor_type->shape;
    if (type->value_case == ONNX__TYPE_PROTO__VALUE_SPARSE_TENSOR_TYPE)
        return type->sparse_tensor_type->shape;
    return NULL;
}

static struct port_dim read_dim(struct wire *wire, const Onnx__TensorShapeProto__Dimension *dim)
{
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
        return (struct port_dim){dim->dim_value, NULL};
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
        dim->dim_param.len)
        return (struct port_dim){-1, wire_decoded_name(wire, dim->dim_param)};
    return (struct port_dim){-1, NULL};
}

static const Onnx__TypeProto *decode_type(struct wire *wire, const struct kept *kept)
{
    struct picked picked = {0};
    for (const struct extent *extent = kept->first; extent; extent = extent->next) {
        struct range rest = {extent->offset, extent->offset + extent->size};
        for (struct field field; wire_next(wire, &rest, &field);)
            if (field_of_bytes(&field) == DECLARATION_TYPE)
                wire_pick_range(wire, &picked, field.body);
    }
    return wire_decode(wire, &picked, &onnx__type_proto__descriptor,
                       kept->first ? kept->first->offset : 0);
}

struct port read_port(struct wire *wire, const struct declaration *declaration)
{
    struct model *model = wire->model;
    struct arena_mark mark = arena_mark(model->scratch);
    const Onnx__TypeProto *type = decode_type(wire, &declaration->kept);
    const Onnx__TensorShapeProto *shape = shape_of(type);
    struct port port = {
        .name = declaration->name,
        .type = type_name(model->arena, type),
        .has_shape = shape != NULL,
    };
    for (size_t i = 0; shape && i < shape->n_dim; i++)
        *LIST_PUSH(model->arena, &port.dims) = read_dim(wire, shape->dim[i]);
    arena_rewind(model->scratch, mark);
    return port;
}
