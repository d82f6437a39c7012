/* Reads a ValueInfoProto. */
#include "onnx.pb-c.h"
#include "optimizer/io/reader.h"

#define MAX_TYPE_DEPTH 32

/* protobuf-c recurses without a limit, so it may see a type only after this has. */
static void check_type_depth(struct wire *wire, struct range type, unsigned depth)
{
    if (depth > MAX_TYPE_DEPTH)
        trap_raise(wire->model->trap, STATUS_LIMIT, "a type is nested deeper than the limit of %d",
                   MAX_TYPE_DEPTH);
    for (struct field container; wire_next(wire, &type, &container);) {
        uint32_t kind = field_of_bytes(&container);
        if (kind != TYPE_SEQUENCE && kind != TYPE_MAP && kind != TYPE_OPTIONAL)
            continue;
        for (struct field inner; wire_next(wire, &container.body, &inner);)
            if (field_of_bytes(&inner) == (kind == TYPE_MAP ? TYPE_MAP_VALUE : TYPE_ELEMENT))
                check_type_depth(wire, inner.body, depth + 1);
    }
}

static void copy_dims(struct wire *wire, const Onnx__TensorShapeProto *shape,
                      struct declaration *declaration)
{
    struct declared_dim *dims = NEW(wire->model->arena, struct declared_dim, shape->n_dim);
    for (size_t i = 0; i < shape->n_dim; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[i];
        dims[i].size = -1;
        if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
            dims[i].size = dim->dim_value;
        else if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
                 dim->dim_param.len)
            dims[i].symbol = wire_decoded_name(wire, dim->dim_param);
    }
    declaration->dims = dims;
    declaration->rank = (int)shape->n_dim;
}

void read_declaration(struct reader *reader, struct range message, struct declaration *declaration)
{
    struct wire *wire = &reader->wire;
    struct picked picked = {0};
    uint64_t start = message.at;
    *declaration = (struct declaration){.name = "", .rank = RANK_UNKNOWN};
    for (struct field field; wire_next(wire, &message, &field);) {
        if (field_of_bytes(&field) == DECLARATION_NAME) {
            declaration->name = wire_name(wire, &field);
            continue;
        }
        if (field_of_bytes(&field) == DECLARATION_TYPE) {
            check_type_depth(wire, field.body, 0);
            wire_pick_range(wire, &picked, field.body);
        }
        wire_keep(wire, &declaration->kept, &field);
    }
    const Onnx__TypeProto *type = wire_decode(wire, &picked, &onnx__type_proto__descriptor, start);
    if (type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return;
    declaration->dtype = dtype_from_code(type->tensor_type->elem_type);
    declaration->has_shape = type->tensor_type->shape != NULL;
    if (type->tensor_type->shape)
        copy_dims(wire, type->tensor_type->shape, declaration);
}
